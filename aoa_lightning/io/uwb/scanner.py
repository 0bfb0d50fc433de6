"""A compiled reader of lines of plain numbers: a short cut past ``np.loadtxt`` for much text."""

import numpy as np

from aoa_lightning.jit import kernel

_MOST_DIGITS = 15  # up to here, dividing by a power of ten rounds as `float` does
_TENS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_ZERO, _NINE, _MINUS, _POINT, _SPACE, _RETURN, _NEWLINE = b"09-. \r\n"


@kernel
def scan(text: np.ndarray, separator: int, table: np.ndarray) -> tuple[int, int]:
    """Fill the rows of ``table`` from the lines of ``text`` (bytes), while they are plain.

    A plain line holds one decimal without an exponent for each column, and ends in a newline.
    Returns the number of rows filled, and of bytes that they took.
    """
    at, size = np.uint64(0), np.uint64(len(text))  # unsigned indices need no test for wrapping
    one, (rows, width) = np.uint64(1), table.shape
    for row in range(rows):
        start = int(at)
        for column in range(width):
            while at < size and text[at] == _SPACE:
                at += one
            negative = at < size and text[at] == _MINUS
            at += np.uint64(negative)
            whole, digits, point = 0, 0, -1
            while at < size:
                byte = text[at]
                if _ZERO <= byte <= _NINE:
                    whole, digits = 10 * whole + (byte - _ZERO), digits + 1
                elif byte == _POINT and point < 0:
                    point = digits
                else:
                    break
                at += one
            if at == size or not 0 < digits <= _MOST_DIGITS:
                return row, start
            value = whole / _TENS[digits - point if point >= 0 else 0]
            table[row, column] = value * (1 - 2 * negative)
            if column < width - 1:
                if text[at] != separator:
                    return row, start
                at += one
        while at < size and (text[at] == _RETURN or (width > 2 and text[at] == separator)):
            at += one
        if at == size or text[at] != _NEWLINE:
            return row, start
        at += one
    return rows, int(at)
