"""The highest peaks of ``f(u) = Σ_l Re(c_l exp(2jπ b_l·u))``, for eight spectra at a time.

A scan finds the local maxima of a grid, and Newton's method moves each off the grid. Peaks are
ranked by their refined height.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.climb import climb
from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES,
    Packs,
    any_lane,
    gather,
    imag,
    pack,
    power,
    real,
    scatter,
    scratch,
    sqrt,
    stack,
    view,
    where,
)
from aoa_lightning.doa.grid import BLOCK, CANDIDATES, Grid, Mesh

_RANKED = 4 * CANDIDATES
_NO_TABLE, _NO_HEIGHTS = np.empty((0, 0, 0)), np.empty((0, 0))


def find_peaks(
    weights: np.ndarray, grid: Grid, count: int, heights: np.ndarray | None = None
) -> np.ndarray:
    """c [B, L] -> u [B, K, 3], highest first. Spare slots are NaN."""
    out = np.empty((len(weights), count, 3))
    rooms = scratch(2 * weights.shape[1]), scratch(len(grid.points))
    scan = (grid.table, _NO_HEIGHTS) if heights is None else (_NO_TABLE, heights)
    rows, candidates = out.reshape(len(out), 3 * count), grid.candidates(count)
    _peaks(weights, grid.baselines, grid.slack, *scan, grid.mesh, candidates, *rooms, rows)
    return out


@helper
def _scan(c: Packs, table: np.ndarray, heights: Packs) -> None:
    sums = stack(pack(0.0), BLOCK)
    for block in range(len(table)):
        for g in range(BLOCK):
            sums[g] = pack(0.0)
        for term in range(table.shape[1]):
            for g in range(BLOCK):
                sums[g] += c[term] * table[block, term, g]
        for g in range(BLOCK):
            heights[block * BLOCK + g] = sums[g]


@helper
def _insert(ranked: Packs, count: int, entry: Packs) -> None:
    """Keep the ``count`` highest entries of (height, three coordinates), in descending order."""
    for slot in range(0, 4 * count, 4):
        higher = entry[0] > ranked[slot]
        for i in range(4):
            held = ranked[slot + i]
            ranked[slot + i] = where(higher, entry[i], held)
            entry[i] = where(higher, held, entry[i])


@helper
def _local_maxima(heights: Packs, mesh: Mesh, ranked: Packs, count: int) -> None:
    entry, last = stack(pack(0.0), 4), mesh.columns - 1
    for row in range(mesh.rows):
        start = row * mesh.columns
        for column in range(mesh.columns):
            left = column - 1 if column else last * mesh.wraps
            right = column + 1 if column < last else last * (1 - mesh.wraps)
            height = heights[start + column]
            peak = (height >= heights[start + left]) & (height >= heights[start + right])
            if not any_lane(peak & (height > ranked[4 * count - 4])):
                continue
            for r in range(max(row - 1, 0), min(row + 2, mesh.rows)):
                for c in (left, column, right):
                    peak &= height >= heights[r * mesh.columns + c]
            entry[0], entry[3] = where(peak, height, -np.inf), pack(0.0)
            entry[1] = pack(mesh.p_first + column * mesh.p_step)
            entry[2] = pack(mesh.q_first + row * mesh.q_step)
            _insert(ranked, count, entry)


@helper
def _drop_if_known(entry: Packs, found: Packs, count: int, mesh: Mesh) -> None:
    for slot in range(0, 4 * count, 4):
        distance = pack(0.0)
        for i in range(1, 4):
            distance += abs(entry[i] - found[slot + i])
        entry[0] = where(distance < 0.25 * mesh.cell, -np.inf, entry[0])


@kernel
def _peaks(
    weights: np.ndarray, baselines: np.ndarray, slack: np.ndarray, table: np.ndarray,
    given: np.ndarray, mesh: Mesh, candidates: int, weight_room: np.ndarray,
    height_room: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    zero, count = pack(0.0), out.shape[1] // 3
    c, heights, entry = view(zero, weight_room), view(zero, height_room), stack(zero, 4)
    ranked, found = stack(zero, _RANKED), stack(zero, _RANKED)
    for first in range(0, len(weights), LANES):
        total = rise = zero
        for n in range(len(baselines)):
            weight = gather(weights, first, n)
            c[2 * n], c[2 * n + 1], size = real(weight), imag(weight), sqrt(power(weight))
            total, rise = total + size, rise + size * slack[n]
        for i in range(4 * candidates):
            ranked[i] = found[i] = pack(np.nan if i & 3 else -np.inf)
        _scan(c, table, heights)
        for point in range(given.shape[1]):
            heights[point] = gather(given, first, point)
        _local_maxima(heights, mesh, ranked, candidates)
        for slot in range(0, 4 * candidates, 4):
            hopeful = (ranked[slot] + rise > found[4 * count - 4]) & (total > 1e-12)
            if not any_lane(hopeful):
                break
            entry[0] = where(hopeful, ranked[slot], -np.inf)
            entry[1], entry[2] = ranked[slot + 1], ranked[slot + 2]
            climb(c, baselines, mesh, 1e-13 * total, entry)
            _drop_if_known(entry, found, count, mesh)
            _insert(found, count, entry)
        for k in range(count):
            for i in range(3):
                scatter(out, first, 3 * k + i, found[4 * k + 1 + i])
