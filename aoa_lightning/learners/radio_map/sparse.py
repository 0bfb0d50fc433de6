"""Compiled sums of a few rows of a matrix: a scan hears few sources, a point has few neighbours."""

from functools import partial
from typing import NamedTuple

import numpy as np

from aoa_lightning.jit import compiled, kernel

LEAST_EXPONENT = -40.0  # keeps float32 clear of subnormal numbers, which are slow
_TILE = 1024  # this many columns of the rows in use stay in the cache from one scan to the next

# No NaN reaches these loops, and they allocate nothing, so they need no reference counts.
_fast_kernel = partial(kernel, fastmath=True, _nrt=False)
_inline = partial(compiled, inline="always")


class Sparse(NamedTuple):
    """Row i holds the float32 ``values[starts[i]:starts[i + 1]]``, in those ``columns``."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of_readings(cls, rss_db: np.ndarray) -> "Sparse":
        """The levels that were heard."""
        cells = np.flatnonzero(np.isfinite(rss_db))
        starts = np.searchsorted(cells, np.arange(len(rss_db) + 1) * rss_db.shape[1])
        return cls(starts, cells % rss_db.shape[1], rss_db.take(cells).astype(np.float32))

    def expanded(self, *terms: np.ndarray) -> "Sparse":
        """With each column split into as many as there are terms, which replace ``values``."""
        count = len(terms)
        columns = (count * self.columns[:, None] + np.arange(count)).ravel()
        return Sparse(count * self.starts, columns, np.stack(terms, 1, dtype=np.float32).ravel())

    def times(self, matrix: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """``self @ matrix`` in float32, added to ``out`` if that is given."""
        if out is None:
            out = np.zeros((len(self.starts) - 1, matrix.shape[1]), np.float32)
        _times(*self, np.ascontiguousarray(matrix, np.float32), out)
        return out

    def exp_sums(
        self, matrix: np.ndarray, bias: np.ndarray, table: np.ndarray, peak: np.ndarray
    ) -> np.ndarray:
        """``exp(z - peak) @ table`` for ``z = self @ matrix + bias``, without storing z.

        A row's ``peak`` is raised to its greatest z where it is lower.
        """
        sums = np.zeros((len(peak), table.shape[1]), np.float32)
        dense = (np.ascontiguousarray(a, np.float32) for a in (matrix, bias, table.T))
        _exp_sums(*self, *dense, peak.astype(np.float32), sums, np.empty(_TILE, np.float32))
        return sums


@_inline
def _add_rows(
    out: np.ndarray, matrix: np.ndarray, left: int, rows: np.ndarray, factors: np.ndarray
) -> None:
    """Four rows a pass, which saves three of four loads and stores of ``out``."""
    whole = len(rows) // 4 * 4
    for k in range(0, whole, 4):
        a, b = matrix[rows[k], left:], matrix[rows[k + 1], left:]
        c, d = matrix[rows[k + 2], left:], matrix[rows[k + 3], left:]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for j in range(len(out)):
            out[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(whole, len(rows)):
        a, p = matrix[rows[k], left:], factors[k]
        for j in range(len(out)):
            out[j] += p * a[j]


@_fast_kernel
def _times(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    for left in range(0, out.shape[1], _TILE):
        for row in range(len(out)):
            first, last = starts[row], starts[row + 1]
            own = out[row, left : left + _TILE]
            _add_rows(own, matrix, left, columns[first:last], values[first:last])


@_inline
def _exp(x: np.float32) -> np.float32:
    """exp(x / 32)³² by Taylor's series: unlike the library's, it is vectorised."""
    one = np.float32(1)
    x = max(x, np.float32(LEAST_EXPONENT)) / np.float32(32)
    y = one
    for power in range(9, 0, -1):
        y = one + y * x * (one / np.float32(power))
    for _ in range(5):
        y *= y
    return y


@_fast_kernel
def _exp_sums(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    table: np.ndarray,
    peak: np.ndarray,
    sums: np.ndarray,
    room: np.ndarray,
) -> None:
    for left in range(0, len(bias), len(room)):
        z, own_bias = room[: len(bias) - left], bias[left:]
        for row in range(len(sums)):
            for j in range(len(z)):
                z[j] = own_bias[j]
            first, last = starts[row], starts[row + 1]
            _add_rows(z, matrix, left, columns[first:last], values[first:last])
            top = peak[row]
            for j in range(len(z)):
                top = max(top, z[j])
            for j in range(len(z)):
                z[j] = _exp(z[j] - top)
            fade, peak[row] = _exp(peak[row] - top), top
            for column in range(len(table)):
                total, entries = np.float32(0), table[column, left:]
                for j in range(len(z)):
                    total += z[j] * entries[j]
                sums[row, column] = sums[row, column] * fade + total
