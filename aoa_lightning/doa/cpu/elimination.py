"""Linear systems by Gauss-Jordan elimination with row exchanges, eight at a time."""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES,
    Packs,
    any_lane,
    gather,
    pack,
    power,
    scatter,
    scratch,
    view,
    where,
)


def solve(system: np.ndarray) -> np.ndarray:
    """[A | B] of shape [batch, N, 2 N] -> A⁻¹ B."""
    batch, size = system.shape[:2]
    out = np.empty((batch, size * size), np.complex128)
    table = np.ascontiguousarray(system).reshape(batch, 2 * size * size)
    _eliminate(table, size, scratch(2 * size * (2 * size + 1)), out)
    return out.reshape(batch, size, size)


@helper
def _raise_pivot(a: Packs, k: int, size: int, pitch: int) -> None:
    """Exchange rows until the pivot is at least half of every entry below it."""
    for i in range(k + 1, size):
        swap = power(a[i * pitch + k]) > 4.0 * power(a[k * pitch + k])
        if any_lane(swap):
            for j in range(k, 2 * size):
                upper, lower = a[k * pitch + j], a[i * pitch + j]
                a[k * pitch + j] = where(swap, lower, upper)
                a[i * pitch + j] = where(swap, upper, lower)


@kernel
def _eliminate(systems: np.ndarray, size: int, room: np.ndarray, out: np.ndarray) -> None:
    a, width, pitch = view(pack(0j), room), 2 * size, 2 * size + 1
    for first in range(0, len(systems), LANES):
        for i in range(size):
            for j in range(width):
                a[i * pitch + j] = gather(systems, first, i * width + j)
        for k in range(size):
            _raise_pivot(a, k, size, pitch)
            scale = 1.0 / a[k * pitch + k]
            for j in range(k + 1, width):
                a[k * pitch + j] *= scale
            for i in range(size):
                factor = a[i * pitch + k]
                if i != k:
                    for j in range(k + 1, width):
                        a[i * pitch + j] -= factor * a[k * pitch + j]
        for i in range(size):
            for j in range(size):
                scatter(out, first, i * size + j, a[i * pitch + size + j])
