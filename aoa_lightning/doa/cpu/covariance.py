"""Windowed covariances on the CPU: dividing the work among threads."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from aoa_lightning.doa.cpu.products import CHUNK, COLUMNS, multiply_windows
from aoa_lightning.doa.cpu.registers import REGISTER_BYTES
from aoa_lightning.doa.segments import batch_offsets, segments
from aoa_lightning.threads import in_threads, num_threads

_GROUP = 1600  # channels that go through time together where time is not the fastest axis
_TASK_SAMPLES = 2**18  # the least work that repays a thread
_TASK_ENTRIES = 2**19  # of the sums that a task holds


def windowed_covariance(x: np.ndarray, window: int, hop: int) -> np.ndarray:
    """[..., M, T] with any strides -> [windows, batch, M, M]."""
    (size, length), (across, along) = x.shape[-2:], x.strides[-2:]
    offsets, address = batch_offsets(x), x.ctypes.data
    order = offsets.argsort()
    out = np.empty(((length - window) // hop + 1, len(offsets), size, size), x.dtype)
    group = 1 if along == x.itemsize else max(1, _GROUP // size)
    lines = _lines(size, x.itemsize, across, along)

    def run(task: tuple[slice, slice]) -> None:
        windows, indices = task[0], order[task[1]]
        part = out[windows]
        spans, ranges = segments(len(part), window, hop)
        starts = offsets[indices] + (address + windows.start * hop * along)
        scratch = _scratch(size, min(group, len(starts)), len(spans), x.dtype)
        multiply_windows(starts, indices, across, along, lines, spans, ranges, *scratch, part)

    in_threads(run, _tasks(len(out), len(offsets), size, window, hop, group))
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
    rows = CHUNK + group * padded
    room = np.zeros(rows * padded * dtype.itemsize + 64, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % 64
    table = room[start : start - 64].view(dtype).reshape(rows, padded)
    products = table[CHUNK:].reshape(group, padded, padded)
    return table[:CHUNK], products, np.empty((group, spans + 1, size * size))


@functools.lru_cache(maxsize=16)
def _lines(size: int, item: int, across: int, along: int) -> np.ndarray:
    """A chunk's cache lines, spread evenly over the steps of its tiles: [tiles * CHUNK]."""
    offsets = np.add.outer(np.arange(CHUNK) * along, np.arange(size) * across)
    lines = offsets[:: 64 // item] if along == item else offsets[:, :: 64 // item]
    steps = CHUNK * -(-size // COLUMNS) * -(-size * item // (2 * REGISTER_BYTES))
    return lines.ravel()[np.arange(steps) * lines.size // steps] + 63
