"""Windowed covariances on the CPU.

With ``w = (1 + j) x``, the real matrix ``Z[i, k] = Σ_t Re x_i Re w_k + Im x_i Im w_k`` is the
sum of the real and imaginary parts of ``X Xᴴ``. Its symmetric half is the one and its
antisymmetric half the other, so a plain real product yields the Hermitian result with no wasted
work. Antennas lie along the registers: data in MATLAB's order is used as it lies, and any other
is transposed a chunk at a time into a buffer that stays in the first-level cache.

Time is cut into segments at every window's start and end. Each segment is multiplied once, and
windows are sums of segments, never differences: a NaN or a burst spoils only its own windows.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from aoa_lightning.doa.cpu import registers as reg
from aoa_lightning.doa.cpu.jit import helper, in_threads, kernel, num_threads
from aoa_lightning.doa.cpu.lanes import stack
from aoa_lightning.doa.segments import batch_offsets, segments

_CHUNK = 128  # snapshots that a tile sums in registers
_GROUP = 1600  # channels that go through time together where time is not the fastest axis
_RUN = 2048  # snapshots summed in the input's precision before they move to float64
_BYTES = reg.REGISTER_BYTES
_COLUMNS = reg.REGISTERS // 4  # of a tile, which is two registers high
_TASK_SAMPLES = 2**18  # the least work that repays a thread
_TASK_ENTRIES = 2**19  # of the sums that a task holds


def windowed_covariance(x: np.ndarray, window: int, hop: int) -> np.ndarray:
    """[..., M, T] with any strides -> [windows, batch, M, M]."""
    size, length = x.shape[-2:]
    offsets = batch_offsets(x)
    order = offsets.argsort()
    addresses = offsets[order] + x.ctypes.data
    out = np.empty(((length - window) // hop + 1, len(offsets), size, size), x.dtype)
    # Where time is not the fastest axis, neighbours in memory go through time together.
    group = 1 if x.strides[-1] == x.itemsize else max(1, _GROUP // size)

    lines = _lines(size, x.itemsize, *x.strides[-2:])

    def run(task: tuple[slice, slice]) -> None:
        windows, batch = task
        part = out[windows]
        spans, ranges = segments(len(part), window, hop)
        starts = addresses[batch] + windows.start * hop * x.strides[-1]
        scratch = _scratch(size, min(group, len(starts)), len(spans), x.dtype)
        _windows(starts, order[batch], *x.strides[-2:], lines, spans, ranges, *scratch, part)

    in_threads(run, _tasks(*out.shape[:3], window, hop, group))
    return out


def _tasks(
    windows: int, batch: int, size: int, window: int, hop: int, group: int
) -> list[tuple[slice, slice]]:
    """Split over the batch where possible: a split in time repeats the overlap."""
    work = batch * size * (window + (windows - 1) * min(hop, window) + windows * size)
    if work < 2 * _TASK_SAMPLES:
        return [(slice(0, windows), slice(0, batch))] if batch else []
    wanted = min(work // _TASK_SAMPLES, 4 * num_threads())
    parts = min(wanted, batch, max(-(-batch // group), num_threads()))
    fitting = _TASK_ENTRIES // (min(group, batch) * size * size)
    step = max(min(fitting, -(-windows // (wanted // parts))), min(8 * (window // hop), 2048), 1)
    return [
        (slice(w, w + step), slice(batch * p // parts, batch * (p + 1) // parts))
        for w in range(0, windows, step)
        for p in range(parts)
    ]


def _scratch(size: int, group: int, spans: int, dtype: Any) -> tuple[np.ndarray, ...]:
    group = max(1, min(group, 2 * _TASK_ENTRIES // (spans * size * size)))
    padded = -(-size // 8) * 8
    rows = _CHUNK + group * padded
    room = np.zeros(rows * padded * dtype.itemsize + 64, np.uint8)
    start = -room.ctypes.data % 64
    table = room[start : start - 64].view(dtype).reshape(rows, padded)
    products = table[_CHUNK:].reshape(group, padded, padded)
    return table[:_CHUNK], products, np.empty((group, spans + 1, size * size))


@functools.lru_cache(maxsize=16)
def _lines(size: int, item: int, across: int, along: int) -> np.ndarray:
    """A chunk's cache lines, spread evenly over the steps of its tiles: [tiles * _CHUNK]."""
    offsets = np.add.outer(np.arange(_CHUNK) * along, np.arange(size) * across)
    lines = offsets[:: 64 // item] if along == item else offsets[:, :: 64 // item]
    steps = _CHUNK * -(-size // _COLUMNS) * -(-size * item // (2 * _BYTES))
    return lines.ravel()[np.arange(steps) * lines.size // steps] + 63


@helper
def _copy(
    like: complex, source: int, across: int, along: int, size: int, count: int, buffer: int,
    pitch: int,
) -> None:  # fmt: skip
    """Fill the buffer with ``count`` snapshots, one to a row."""
    n = reg.width(like)
    item, square = _BYTES // n, stack(reg.zeros(like), 8)
    for m in range(0, size, n):
        start, target, done = source + m * across, buffer + m * item, 0
        while along == item and done + n <= count:
            for i in range(n):
                square[i] = reg.load(like, start + min(i, size - 1 - m) * across + done * item)
            reg.transpose(square)
            for i in range(n):
                reg.store(target + (done + i) * pitch, square[i])
            done += n
        for t in range(done, count):
            if across == item and m + n <= size:
                reg.store(target + t * pitch, reg.load(like, start + t * along))
                continue
            for i in range(min(n, size - m)):
                reg.copy_sample(like, start + t * along + i * across, target + t * pitch + i * item)


@helper
def _tile(
    like: complex, tall: bool, left: int, right: int, step: int, count: int, target: int,
    pitch: int, ahead: int, lines: np.ndarray,
) -> None:  # fmt: skip
    """Add one tile of Z, summed over a chunk in registers, and fetch part of the next chunk."""
    item, sums = _BYTES // reg.width(like), stack(reg.zeros(like), 16)
    for k in range(2 * _COLUMNS):
        sums[k] = reg.zeros(like)
    for t in range(count):
        reg.prefetch(ahead + lines[t])
        upper = reg.turn(reg.load(like, left + t * step))
        lower = reg.turn(reg.load(like, left + t * step + _BYTES)) if tall else upper
        for k in range(_COLUMNS):
            x = reg.repeat(like, right + t * step + k * item)
            sums[k] = reg.multiply_add(upper, x, sums[k])
            sums[_COLUMNS + k] = reg.multiply_add(lower, x, sums[_COLUMNS + k])
    for k in range(_COLUMNS):
        address = target + k * pitch
        reg.store(address, reg.add(reg.load(like, address), sums[k]))
        if tall:
            address += _BYTES
            reg.store(address, reg.add(reg.load(like, address), sums[_COLUMNS + k]))


@helper
def _multiply(
    like: complex, rows: int, step: int, size: int, count: int, target: int, pitch: int,
    ahead: int, lines: np.ndarray,
) -> None:  # fmt: skip
    item, tiles = _BYTES // reg.width(like), 0
    for k in range(0, size, _COLUMNS):
        for i in range(0, size * item, 2 * _BYTES):
            left, right, corner = rows + i, rows + k * item, target + k * pitch + i
            part = lines[tiles * _CHUNK :]
            if i + _BYTES < size * item:
                _tile(like, True, left, right, step, count, corner, pitch, ahead, part)
            else:
                _tile(like, False, left, right, step, count, corner, pitch, ahead, part)
            tiles += 1


@helper
def _drain(products: np.ndarray, sums: np.ndarray, size: int) -> None:
    for k in range(size):
        for i in range(size):
            sums[k * size + i] += products[k, i].real + products[k, i].imag
            products[k, i] = 0


@helper
def _accumulate(total: np.ndarray, term: np.ndarray) -> None:
    for e in range(len(total)):
        total[e] += term[e]


@helper
def _combine(
    sums: np.ndarray, spans: np.ndarray, ranges: np.ndarray, out: np.ndarray, index: int,
) -> None:  # fmt: skip
    """Each window is a suffix sum of older segments plus a running sum of newer ones."""
    size, newer = out.shape[-1], sums[-1]
    boundary = done = 0
    for w in range(len(ranges)):
        first, end = ranges[w, 0], ranges[w, 1]
        if first >= boundary:
            for s in range(end - 1, first, -1):
                _accumulate(sums[s - 1], sums[s])
            for e in range(len(newer)):
                newer[e] = 0
            boundary = done = end
        for s in range(done, end):
            _accumulate(newer, sums[s])
        done, z = end, sums[first]
        _accumulate(z, newer)
        scale, cov = 0.5 / (spans[end - 1, 1] - spans[first, 0]), out[w, index]
        for i in range(size):
            for k in range(size):
                ik, ki = z[i * size + k] * scale, z[k * size + i] * scale
                cov[i, k] = complex(ik + ki, ik - ki)


@kernel
def _windows(
    starts: np.ndarray, indices: np.ndarray, across: int, along: int, lines: np.ndarray,
    spans: np.ndarray, ranges: np.ndarray, table: np.ndarray, products: np.ndarray,
    sums: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    like, size, pitch = table[0, 0], out.shape[-1], table.strides[0]
    buffer, targets = np.intp(table.ctypes.data), np.intp(products.ctypes.data)
    in_place = across == table.itemsize and size == table.shape[1]
    for low in range(0, len(starts), len(products)):
        group = min(len(products), len(starts) - low)
        for s in range(len(spans)):
            begin, end = spans[s, 0], spans[s, 1]
            for g in range(group):
                for e in range(size * size):
                    sums[g, s, e] = 0
            for t in range(begin, end, _CHUNK):
                count = min(_CHUNK, end - t)
                for g in range(group):
                    rows, step = starts[low + g] + t * along, along
                    ahead = starts[low + g + 1] if g + 1 < group else starts[low] + count * along
                    if not in_place:
                        _copy(like, rows, across, along, size, count, buffer, pitch)
                        rows, step = buffer, pitch
                    target = targets + g * products.strides[0]
                    _multiply(
                        like, rows, step, size, count, target, pitch, ahead + t * along, lines
                    )
                    if t + count == end or (t + count - begin) % _RUN == 0:
                        _drain(products[g], sums[g, s], size)
        for g in range(group):
            _combine(sums[g], spans, ranges, out, indices[low + g])
