"""Plain numbers, read from many spans of a text at once and rounded as `float` rounds them."""

from typing import NamedTuple

import numpy as np

POINT, COMMA = b".,"
_SPACE, _MINUS, _PLUS, _ZERO = b" -+0"
_LONGEST, _MOST_DIGITS, _MOST_DECIMALS = 28, 19, 21
_TENS, _FIVES = (base ** np.arange(_MOST_DECIMALS + 1) for base in (10.0, 5))


class Decimals(NamedTuple):
    """One entry for each span.

    Attributes:
        values: NaN if it is no plain number, or has too many digits for this way of reading.
        mark: The byte of its decimal mark, or 0.
        doubtful: Whether that could be a thousands mark, as in ``1,234``.
    """

    values: np.ndarray
    mark: np.ndarray
    doubtful: np.ndarray


class _Digits(NamedTuple):
    valid: np.ndarray
    negative: np.ndarray
    whole: np.ndarray  # the digits without their mark
    decimals: np.ndarray
    mark: np.ndarray


def read_decimals(codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Decimals:
    """Read spans such as ``-60``, `` 1,5`` and ``2.5e-3`` of a uint8 text that has room after."""
    lengths = np.minimum(lengths, _LONGEST + 1).astype(np.uint8)
    for _ in range(8):
        if not (space := (codes.take(starts) == _SPACE) & (lengths > 0)).any():
            break
        starts, lengths = starts + space, lengths - (space & (lengths <= _LONGEST))
    chars = _characters(codes, starts, lengths)
    number = _digits(chars, lengths)
    values, doubtful = _scaled(number, number.decimals), number.decimals == 3
    if doubtful.any():
        signed = (chars[0] == _MINUS) | (chars[0] == _PLUS)
        doubtful &= (number.whole >= 1000) & (lengths - signed <= 7)
        doubtful &= np.where(signed, chars[1], chars[0]) != _ZERO
    if not number.valid.all() and (letter := (chars | 32) == ord("e")).any():
        own = np.flatnonzero(letter.any(axis=0) & (lengths <= _LONGEST))
        before = letter[:, own].argmax(axis=0).astype(np.uint8)
        after = lengths[own] - before - 1
        base = _digits(_characters(codes, starts[own], before), before)
        power = _digits(_characters(codes, starts[own] + before + 1, after), after)
        base.valid[~power.valid | (power.mark > 0) | (power.whole > 99)] = False
        values[own] = _scaled(base, base.decimals - power.whole.astype(int) * _sign(power))
        number.mark[own], doubtful[own] = base.mark, False
    return Decimals(values, number.mark, doubtful)


def _characters(codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[longest, spans] bytes, with 0 beyond a span's end."""
    chars = np.empty((np.clip(lengths.max(initial=0), 1, _LONGEST), len(starts)), np.uint8)
    for offset, row in enumerate(chars):
        codes[offset:].take(starts, out=row, mode="clip")
    chars *= np.arange(len(chars), dtype=np.uint8)[:, None] < lengths
    return chars


def _digits(chars: np.ndarray, lengths: np.ndarray) -> _Digits:
    def total(values: np.ndarray) -> np.ndarray:
        return values.view(np.uint8).sum(axis=0, dtype=np.uint8)

    digits = chars - _ZERO
    is_digit, is_mark = digits < 10, (chars == POINT) | (chars == COMMA)
    count, marks, negative = total(is_digit), total(is_mark), chars[0] == _MINUS
    valid = (count + marks + (negative | (chars[0] == _PLUS)) == lengths) & (marks <= 1)
    valid &= (count > 0) & (count <= _MOST_DIGITS)
    whole = _joined(digits * is_digit, 1 + 9 * is_digit.view(np.uint8))
    mark_ends = total(is_mark * np.arange(1, len(chars) + 1, dtype=np.uint8)[:, None])
    return _Digits(valid, negative, whole, (lengths - mark_ends) * marks, total(is_mark * chars))


def _joined(digits: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Horner's rule down the rows, by pairs, so that most of it is done in narrow integers."""
    for kind in (np.uint8, np.uint16, np.uint32, np.uint64, np.uint64):
        if len(digits) > 1:
            half = len(digits) // 2
            pairs: np.ndarray = digits[::2].astype(kind)
            scales: np.ndarray = factors[::2].astype(kind)
            pairs[:half] *= factors[1::2]
            pairs[:half] += digits[1::2]
            scales[:half] *= factors[1::2]
            digits, factors = pairs, scales
    return digits[0]


def _sign(number: _Digits) -> np.ndarray:
    return 1 - 2 * number.negative.view(np.int8)


def _scaled(number: _Digits, decimals: np.ndarray) -> np.ndarray:
    """±whole / 10^decimals. One division of two exact floats rounds correctly."""
    values = number.whole.astype(float)
    valid = number.valid & (decimals >= 0) & (decimals <= _MOST_DECIMALS)
    if decimals.any():
        values /= _TENS.take(decimals, mode="clip")
    if number.whole.itemsize == 8:
        long = np.flatnonzero(valid & (number.whole >= 2**53))
        values[long] = _long_quotient(number.whole[long], decimals[long].astype(int))
    values *= _sign(number)
    values[~valid] = np.nan
    return values


def _long_quotient(whole: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    """whole / 5^decimals / 2^decimals, as a 53-bit estimate corrected by its exact remainder.

    The remainder is small, so it survives the overflow of the two products that it is made of.
    """
    divisor = _FIVES[decimals]
    fraction, exponent = np.frexp(whole / divisor)
    estimate, shift = fraction * 2.0**53, 53 - exponent
    remainder = (whole.view(np.int64) << shift) - estimate.astype(np.int64) * divisor
    return np.where(shift >= 0, np.ldexp(estimate + remainder / divisor, -shift - decimals), np.nan)
