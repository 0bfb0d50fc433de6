"""The kernel behind windowed covariances on the CPU.

With ``w = (1 + j) x``, the real matrix ``Z[i, k] = Σ_t Re x_i Re w_k + Im x_i Im w_k`` is the
sum of the real and imaginary parts of ``X Xᴴ``. Its symmetric half is the one and its
antisymmetric half the other, so a plain real product yields the Hermitian result with no wasted
work. Antennas lie along the registers: data in MATLAB's order is used as it lies, and any other
is transposed a chunk at a time into a buffer that stays in the first-level cache.

Time is cut into segments at every window's start and end. Each segment is multiplied once, and
windows are sums of segments, never differences: a NaN or a burst spoils only its own windows.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu import registers as reg
from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import stack

CHUNK = 128  # snapshots that a tile sums in registers
_RUN = 16  # chunks summed in the input's precision before they move to float64
_BYTES = reg.REGISTER_BYTES
COLUMNS = reg.REGISTERS // 4  # of a tile, which is two registers high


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
    for k in range(2 * COLUMNS):
        sums[k] = reg.zeros(like)
    for t in range(count):
        reg.prefetch(ahead + lines[t])
        upper = reg.turn(reg.load(like, left + t * step))
        lower = reg.turn(reg.load(like, left + t * step + _BYTES)) if tall else upper
        for k in range(COLUMNS):
            x = reg.repeat(like, right + t * step + k * item)
            sums[k] = reg.multiply_add(upper, x, sums[k])
            sums[COLUMNS + k] = reg.multiply_add(lower, x, sums[COLUMNS + k])
    for k in range(COLUMNS):
        address = target + k * pitch
        reg.store(address, reg.add(reg.load(like, address), sums[k]))
        if tall:
            address += _BYTES
            reg.store(address, reg.add(reg.load(like, address), sums[COLUMNS + k]))


@helper
def _multiply(
    like: complex, rows: int, step: int, size: int, count: int, target: int, pitch: int,
    ahead: int, lines: np.ndarray,
) -> None:  # fmt: skip
    item, tiles = _BYTES // reg.width(like), 0
    for k in range(0, size, COLUMNS):
        for i in range(0, size * item, 2 * _BYTES):
            left, right, corner = rows + i, rows + k * item, target + k * pitch + i
            part = lines[tiles * count :]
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
def _clear(total: np.ndarray) -> None:
    for e in range(len(total)):
        total[e] = 0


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
            _clear(newer)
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
def multiply_windows(
    starts: np.ndarray, indices: np.ndarray, across: int, along: int, lines: np.ndarray,
    spans: np.ndarray, ranges: np.ndarray, table: np.ndarray, products: np.ndarray,
    sums: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    like, size, pitch = table[0, 0], out.shape[-1], table.strides[0]
    buffer, targets = np.intp(table.ctypes.data), np.intp(products.ctypes.data)
    in_place = across == table.itemsize and size == table.shape[1]
    for low in range(0, len(starts), len(products)):
        group = min(len(products), len(starts) - low)
        following = starts[min(low + group, len(starts) - 1)]
        for s in range(len(spans)):
            begin, end = spans[s, 0], spans[s, 1]
            chunks = (end - begin + CHUNK - 1) // CHUNK
            length = (end - begin + 8 * chunks - 1) // (8 * chunks) * 8  # even, for the fetch ahead
            after = starts[low] + spans[s + 1, 0] * along if s + 1 < len(spans) else following
            for g in range(group):
                _clear(sums[g, s])
            for chunk in range(chunks):
                t = begin + chunk * length
                count, last = min(length, end - t), chunk == chunks - 1
                for g in range(group):
                    rows, step = starts[low + g] + t * along, along
                    ahead = after if last else starts[low] + (t + count) * along
                    if g + 1 < group:
                        ahead = starts[low + g + 1] + t * along
                    if not in_place:
                        _copy(like, rows, across, along, size, count, buffer, pitch)
                        rows, step = buffer, pitch
                    target = targets + g * products.strides[0]
                    _multiply(like, rows, step, size, count, target, pitch, ahead, lines)
                    if last or chunk % _RUN == _RUN - 1:
                        _drain(products[g], sums[g, s], size)
        for g in range(group):
            _combine(sums[g], spans, ranges, out, indices[low + g])
