"""The primitives on a CUDA GPU. `aoa_lightning.doa.devices.Backend` describes them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cupy as xp
import numpy as np

from aoa_lightning.doa.checks import smallest_power
from aoa_lightning.doa.cuda.launch import for_each, kernel, launch
from aoa_lightning.doa.grid import Grid
from aoa_lightning.doa.segments import batch_offsets, segments

_LONGEST_SEGMENT = 4096  # keeps float32 sums accurate, and spreads one long window over the GPU
_PART_ENTRIES = 2**24
_SCAN_ENTRIES = 2**25


def windowed_covariance(x: Any, window: int, hop: int) -> Any:
    size, length = x.shape[-2:]
    windows, offsets = (length - window) // hop + 1, batch_offsets(x) // x.itemsize
    spans, ranges = segments(windows, window, hop, _LONGEST_SEGMENT)
    side = -(-size // 4)
    tiles = side * (side + 1) // 2
    slices = min(2 ** ((256 // tiles).bit_length() - 1), 64)
    compiled = functools.partial(kernel, "covariance.cu", REAL=_real(x), SIZE=size, SLICES=slices)

    batch, entries = len(offsets), len(offsets) * size * size
    sums = xp.empty((len(spans), entries), x.dtype)
    across, along = (stride // x.itemsize for stride in x.strides[-2:])
    launch(
        compiled("segment_sums"), len(spans) * batch, tiles * slices,
        x, xp.asarray(offsets), across, along, xp.asarray(spans.ravel()), batch, sums,
    )  # fmt: skip
    out, run = xp.empty((windows, batch, size, size), x.dtype), -(-window // hop)
    threads = -(-windows // run) * entries
    launch(
        compiled("window_means"), -(-threads // 256), 256,
        sums, xp.asarray(ranges.ravel()), windows, run, entries, np.float64(1 / window), out,
    )  # fmt: skip
    return out


def leading_eigenpairs(cov: Any, count: int, with_vectors: bool = True) -> tuple[Any, Any]:
    batch, size, wanted = len(cov), cov.shape[1], count * with_vectors
    values, vectors = xp.empty((batch, count)), xp.empty((batch, wanted, size), complex)
    complex_room = xp.empty((size * (size + 1) // 2 + 3 * size, batch), complex)
    real_room = xp.empty(((2 + wanted) * size, batch))
    for_each(
        kernel("eigen.cu", "eigenpairs", REAL=_real(cov)), batch, xp.ascontiguousarray(cov), size,
        count, wanted, np.float64(smallest_power(cov)), complex_room, real_room, values, vectors,
    )  # fmt: skip
    return values, vectors


def baseline_sums(form: Any, pairs: np.ndarray, count: int, factored: bool) -> Any:
    out = xp.zeros((count, len(form)), complex)
    for_each(
        kernel("small.cu", "baseline_sums"), len(form), _batch_last(form), *form.shape[1:],
        xp.asarray(pairs.ravel()), len(pairs), factored, out,
    )  # fmt: skip
    return out.T.copy()


def find_peaks(weights: Any, grid: Grid, count: int, heights: Any = None) -> Any:
    baselines, slack, mesh, *table = _resident(grid, heights is None, weights.device.id)
    out, step = xp.empty((len(weights), count, 3)), max(_SCAN_ENTRIES // len(grid.points), 1)
    candidates = grid.candidates(count)
    for first in range(0, len(weights), step):
        part = xp.ascontiguousarray(weights[first : first + step])
        scan = table[0] @ part.view(float).T if table else heights[first : first + step].T
        room = xp.empty((count + candidates, len(part), 4))
        for_each(
            kernel("peaks.cu", "peaks"), len(part), part, len(slack), baselines, slack, mesh,
            xp.ascontiguousarray(scan), count, candidates, room, out[first:],
        )  # fmt: skip
    return out


def inner_roots(coefficients: Any) -> Any:
    batch, degree = len(coefficients), coefficients.shape[1] - 1
    out = xp.empty((degree, batch), complex)
    for_each(kernel("roots.cu", "inner_roots"), batch, _batch_last(coefficients), degree, out)
    return out.T.copy()


def solve(system: Any) -> Any:
    work, size = _batch_last(system), system.shape[1]
    for_each(kernel("small.cu", "eliminate"), len(system), work, size)
    return xp.moveaxis(work[:, size:], -1, 0).copy()


def eigenvalues(matrices: Any) -> Any:
    work, batch, size = _batch_last(matrices), len(matrices), matrices.shape[1]
    room = xp.empty((2 * size, batch), complex)
    for_each(kernel("small.cu", "triangularise"), batch, work, size, room)
    return work.diagonal(0, 0, 1)


def in_parts(function: Callable[[Any], Any], batch: Any) -> Any:
    parts = xp.array_split(batch, max(min(-(-batch.size // _PART_ENTRIES), len(batch)), 1))
    return xp.concatenate([function(xp.ascontiguousarray(part)) for part in parts])


def _real(x: Any) -> str:
    return "float" if x.itemsize == 8 else "double"


def _batch_last(x: Any) -> Any:
    return xp.moveaxis(x, 0, -1).copy(order="C")


@functools.lru_cache(maxsize=8)
def _resident(grid: Grid, with_table: bool, device: int) -> list[Any]:
    """The grid on the current GPU, ready for any stream."""
    parts: list[Any] = [grid.baselines, grid.slack, grid.mesh]
    if with_table:
        parts.append(grid.table.swapaxes(1, 2).reshape(len(grid.points), -1))
    resident = [xp.asarray(np.ascontiguousarray(part, float)) for part in parts]
    xp.cuda.get_current_stream().synchronize()
    return resident
