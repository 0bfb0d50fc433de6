"""Compiled readers of plain numbers: short cuts that repay Numba's import on much text.

A plain number has up to 15 digits, perhaps with a minus and a point, and no exponent. The
readers stop at anything else, which their callers then read the general way.
"""

from functools import partial

import numpy as np

from aoa_lightning.jit import compiled, kernel

_MOST_DIGITS = 15  # up to here, dividing by a power of ten rounds as `float` does
_TENS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_ZERO, _NINE, _MINUS, _POINT, _SPACE, _RETURN, _NEWLINE = b"09-. \r\n"
_ONE = np.uint64(1)  # unsigned indices need no test for wrapping


@partial(compiled, forceinline=True, _nrt=False)
def _number(text: np.ndarray, at: np.uint64, end: np.uint64) -> tuple[float, np.uint64]:
    """The plain number that starts here or else NaN, and where it ends."""
    while at < end and text[at] == _SPACE:
        at += _ONE
    negative = at < end and text[at] == _MINUS
    at += np.uint64(negative)
    whole, digits, point = 0, 0, -1
    while at < end:
        byte = text[at]
        if _ZERO <= byte <= _NINE:
            whole, digits = 10 * whole + (byte - _ZERO), digits + 1
        elif byte == _POINT and point < 0:
            point = digits
        else:
            break
        at += _ONE
    if not 0 < digits <= _MOST_DIGITS:
        return np.nan, at
    value = whole / _TENS[digits - point] if point >= 0 else float(whole)
    return value * (1 - 2 * negative), at


@partial(kernel, _nrt=False)
def scan(text: np.ndarray, separator: int, table: np.ndarray) -> tuple[int, int]:
    """Fill the rows of ``table`` from the lines of ``text`` (bytes), while they are plain.

    A plain line holds one number for each column, and ends in a newline. Returns the number of
    rows filled, and of bytes that they took.
    """
    at, size, (rows, width) = np.uint64(0), np.uint64(len(text)), table.shape
    for row in range(rows):
        start = int(at)
        for column in range(width):
            value, at = _number(text, at, size)
            if at == size or np.isnan(value):
                return row, start
            table[row, column] = value
            if column < width - 1:
                if text[at] != separator:
                    return row, start
                at += _ONE
        while at < size and (text[at] == _RETURN or (width > 2 and text[at] == separator)):
            at += _ONE
        if at == size or text[at] != _NEWLINE:
            return row, start
        at += _ONE
    return rows, int(at)


@partial(kernel, _nrt=False)
def scan_cells(
    text: np.ndarray, edges: np.ndarray, first: np.ndarray, places: np.ndarray, blanks: bool,
    table: np.ndarray,
) -> bool:  # fmt: skip
    """Fill ``table`` from those columns of a `Grid`'s rows, all of which must have them.

    False if a cell is not plain, or would be rounded. With ``blanks``, an empty one gives NaN.
    """
    for row in range(len(first)):
        for column in range(len(places)):
            cell = np.uint64(first[row] + places[column])
            start, end = np.uint64(edges[cell] + 1), np.uint64(edges[cell + _ONE])
            value, at = _number(text, start, end)
            table[row, column] = value
            if (at != end or table[row, column] != value) and not (blanks and start == end):
                return False
    return True
