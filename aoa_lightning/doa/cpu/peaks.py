"""The highest peaks of ``f(u) = Σ_l Re(c_l exp(2jπ b_l·u))``, for eight spectra at a time.

A scan finds the local maxima of a grid, and Newton's method moves each off the grid. Peaks are
ranked by their refined height.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.checks import MAX_ELEMENTS
from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES, Packs, any_lane, gather, imag, maximum, minimum, pack, pair, power, real, rint, scatter,
    scratch, sqrt, stack, view, where,
)  # fmt: skip
from aoa_lightning.doa.grid import BLOCK, Grid, Mesh

_TAU = 2 * np.pi
_RANKED = 4 * (2 * MAX_ELEMENTS + 4)


def find_peaks(weights: np.ndarray, grid: Grid, count: int) -> np.ndarray:
    """c [B, L] -> u [B, K, 3], highest first. Spare slots are NaN."""
    out = np.empty((len(weights), count, 3))
    rooms = scratch(2 * weights.shape[1]), scratch(len(grid.table) * BLOCK)
    table = out.reshape(len(out), 3 * count)
    _peaks(weights, grid.baselines, grid.slack, grid.table, grid.mesh, *rooms, table)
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
def _cis(radians: Packs) -> Packs:
    """``exp(j x)``: a Taylor series for an eighth of the reduced angle, squared three times."""
    x = (radians - _TAU * rint(radians * (1 / _TAU))) * 0.125
    cosine, sine, square = pack(1.0), pack(1.0), x * x
    for n in range(12, 0, -2):
        cosine = 1.0 - square * (1 / (n * (n - 1))) * cosine
        sine = 1.0 - square * (1 / (n * (n + 1))) * sine
    z = pair(cosine, sine * x)
    for _ in range(3):
        z *= z
    return z


@helper
def _taylor(c: Packs, baselines: np.ndarray, spherical: int, p: Packs, q: Packs) -> tuple:
    """f, its slopes along p and q, and its three second derivatives with their signs changed."""
    az, el = _cis(p), _cis(q)
    f = fp = fq = pp = pq = qq = pack(0.0)
    for n in range(len(baselines)):
        x, y, z = _TAU * baselines[n, 0], _TAU * baselines[n, 1], _TAU * baselines[n, 2]
        out, side = x * real(az) + y * imag(az), y * real(az) - x * imag(az)
        phase = out * real(el) + z * imag(el) if spherical else x * p
        term = pair(c[2 * n], c[2 * n + 1]) * _cis(phase)
        re, im = real(term), imag(term)
        dp = side * real(el) if spherical else pack(x)
        f, fp, pp = f + re, fp - im * dp, pp + re * dp * dp
        if spherical:
            dq = z * real(el) - out * imag(el)
            fq -= im * dq
            pp -= im * out * real(el)
            pq += re * dp * dq - im * side * imag(el)
            qq += re * dq * dq - im * phase
    return f, fp, fq, pp, pq, qq, real(el)


@helper
def _newton_step(taylor: tuple, p: Packs, q: Packs, mesh: Mesh) -> tuple[Packs, Packs]:
    """Uphill, at most one cell long, and along any limit that blocks the way."""
    _, fp, fq, pp, pq, qq, arc = taylor
    p_held = ((p <= mesh.p_low) & (fp <= 0.0)) | ((p >= mesh.p_high) & (fp >= 0.0))
    q_held = ((q <= mesh.q_low) & (fq <= 0.0)) | ((q >= mesh.q_high) & (fq >= 0.0))
    fp, pp = where(p_held, 0.0, fp / arc), where(p_held, 1.0, pp / (arc * arc))
    fq, qq = where(q_held, 0.0, fq), where(q_held, 1.0, qq)
    pq = where(p_held | q_held, 0.0, pq / arc)
    least = 0.5 * (pp + qq - sqrt((pp - qq) * (pp - qq) + 4.0 * pq * pq))
    lift = maximum(-2.0 * least, 0.0) + 1e-14 * (abs(pp) + abs(qq))
    pp, qq = pp + lift, qq + lift
    dp, dq = qq * fp - pq * fq, pp * fq - pq * fp
    scale = 1.0 / maximum(pp * qq - pq * pq, sqrt(dp * dp + dq * dq) / mesh.cell + 1e-300)
    return minimum(maximum(dp * scale / arc, -0.5), 0.5), dq * scale


@helper
def _climb(c: Packs, baselines: np.ndarray, mesh: Mesh, noise: Packs, entry: Packs) -> None:
    """Turn an entry (height, p, q) into the nearby peak's (height, u)."""
    p, q, best = entry[1], entry[2], pack(-np.inf)
    moving, dp, dq = entry[0] > -np.inf, pack(0.0), pack(0.0)
    for _ in range(60):
        p_new = minimum(maximum(p + dp, mesh.p_low), mesh.p_high)
        q_new = minimum(maximum(q + dq, mesh.q_low), mesh.q_high)
        if not any_lane(moving):
            break
        taylor = _taylor(c, baselines, mesh.spherical, p_new, q_new)
        better = moving & (taylor[0] >= best - noise)
        p, q, best = where(better, p_new, p), where(better, q_new, q), where(better, taylor[0], best)
        p_step, q_step = _newton_step(taylor, p, q, mesh)
        shrink = where(moving, 0.3, 1.0)
        dp, dq = where(better, p_step, dp * shrink), where(better, q_step, dq * shrink)
        moving &= abs(dp) + abs(dq) > 1e-6
    entry[0], entry[1], entry[2], entry[3] = best, p_new, pack(0.0), pack(0.0)
    if mesh.spherical:
        az, el = _cis(p_new), _cis(q_new)
        entry[1], entry[2], entry[3] = real(el) * real(az), real(el) * imag(az), imag(el)


@helper
def _drop_if_known(entry: Packs, found: Packs, count: int, mesh: Mesh) -> None:
    for slot in range(0, 4 * count, 4):
        distance = pack(0.0)
        for i in range(1, 4):
            distance += abs(entry[i] - found[slot + i])
        entry[0] = where(distance < 0.25 * mesh.cell, -np.inf, entry[0])


@kernel
def _peaks(
    weights: np.ndarray, baselines: np.ndarray, slack: np.ndarray, table: np.ndarray, mesh: Mesh,
    weight_room: np.ndarray, height_room: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    zero, count = pack(0.0), out.shape[1] // 3
    c, heights, entry = view(zero, weight_room), view(zero, height_room), stack(zero, 4)
    ranked, found = stack(zero, _RANKED), stack(zero, _RANKED)
    candidates = 2 * count + 4
    for first in range(0, len(weights), LANES):
        total = rise = zero
        for n in range(len(baselines)):
            weight = gather(weights, first, n)
            c[2 * n], c[2 * n + 1], size = real(weight), imag(weight), sqrt(power(weight))
            total, rise = total + size, rise + size * slack[n]
        for i in range(4 * candidates):
            ranked[i] = found[i] = pack(np.nan if i & 3 else -np.inf)
        _scan(c, table, heights)
        _local_maxima(heights, mesh, ranked, candidates)
        for slot in range(0, 4 * candidates, 4):
            hopeful = (ranked[slot] + rise > found[4 * count - 4]) & (total > 1e-12)
            if not any_lane(hopeful):
                break
            entry[0] = where(hopeful, ranked[slot], -np.inf)
            entry[1], entry[2] = ranked[slot + 1], ranked[slot + 2]
            _climb(c, baselines, mesh, 1e-13 * total, entry)
            _drop_if_known(entry, found, count, mesh)
            _insert(found, count, entry)
        for k in range(count):
            for i in range(3):
                scatter(out, first, 3 * k + i, found[4 * k + 1 + i])
