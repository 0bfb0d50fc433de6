"""From a quadratic form ``aᴴ Q a`` to its peaks.

The kernels scan the grid with a table of its baselines' phases. A large irregular array has far
more baselines than elements, and a wide band multiplies them, so those are scanned here instead,
with steering vectors that are made as they are needed.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from aoa_lightning.doa.arrays import Array
from aoa_lightning.doa.devices import Backend
from aoa_lightning.doa.grid import Grid, baselines_of

_HEIGHTS = 2**23  # held at once
_PRODUCTS = {True: 2**17, False: 2**24}  # made at once, on the CPU and on a GPU


class Quadratic(NamedTuple):
    q: Any  # Q [B, M, M], or if factored, vectors [B, K, M] with Q = Σ v vᴴ
    factored: bool
    rank: Any  # [B]: the sources that the data can support

    def sums(self, backend: Backend, array: Array) -> Any:
        """Q's baseline sums [B, 1 + L] (see `grid`)."""
        baselines, pairs = baselines_of(array)
        return backend.baseline_sums(self.q, pairs, len(baselines), self.factored)


def search(backend: Backend, form: Quadratic, array: Array, grid: Grid, count: int) -> Any:
    """The peaks [B, K, 3] of B sums of forms, with one form for each of the grid's frequencies."""
    xp, (bands, size, _) = backend.xp, grid.elements.shape
    sums, usable = form.sums(backend, array), form.rank[:, None] > 0
    weights = xp.where(usable, sums[:, 1:], 0).reshape(-1, len(grid.baselines))
    is_shorter = form.factored and 8 * bands * size * count < len(grid.baselines)
    if grid.has_table and not is_shorter:
        return backend.find_peaks(weights, grid, count)
    q = xp.where(usable[..., None], form.q, 0).reshape(-1, bands, *form.q.shape[1:])
    level = xp.where(usable, sums[:, :1].real, 0).reshape(-1, bands).sum(axis=1, keepdims=True)
    peaks, step = xp.empty((len(q), count, 3)), max(_HEIGHTS // len(grid.points), 1)
    for first in range(0, len(q), step):
        part = slice(first, first + step)
        heights = (_scan(xp, q[part], form.factored, grid) - level[part]) / 2
        peaks[part] = backend.find_peaks(weights[part], grid, count, heights)
    return peaks


def _scan(xp: Any, q: Any, factored: bool, grid: Grid) -> Any:
    """``Σ_s aᴴ Q a`` [B, G] of forms [B, S, M or K, M]."""
    batch, bands, rows, size = q.shape
    points, elements = xp.asarray(grid.points), xp.asarray(grid.elements)
    total = xp.zeros((batch, len(points)))
    step = max(_PRODUCTS[xp is np] // max(batch * rows, size), 64)
    for band in range(bands):
        left = (q[:, band].conj() if factored else q[:, band]).reshape(-1, size)
        for first in range(0, len(points), step):
            a = _steering(xp, elements[band] @ points[first : first + step].T)
            right = (left @ a).reshape(batch, rows, -1)
            terms = right * (right if factored else a).conj()
            total[:, first : first + step] += terms.real.sum(axis=1)
    return total


def _steering(xp: Any, cycles: Any) -> Any:
    """Single precision is several times faster, and peaks are refined in double."""
    radians = (math.tau * (cycles - xp.rint(cycles))).astype(np.float32)
    return (xp.cos(radians) + 1j * xp.sin(radians)).astype(complex)
