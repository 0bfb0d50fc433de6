"""Where a covariance kernel reads: overlapping windows are cut into segments that they share."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np


@functools.lru_cache(maxsize=16)
def segments(
    windows: int, window: int, hop: int, longest: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Cut at the start and end of every window, and at least every ``longest`` snapshots.

    Returns:
        The (start, end) snapshots of each segment that a window uses, [segments, 2], and the
        (first, end) segments of each window, [windows, 2].
    """
    bounds = np.add.outer(np.arange(windows) * hop, [0, window])
    cuts = np.unique(bounds)
    if longest and min(hop, window) > longest:
        cuts = np.union1d(cuts, np.arange(0, cuts[-1], longest))
    spans = np.column_stack([cuts[:-1], cuts[1:]])
    spans = spans[spans[:, 0] % hop < window]
    return spans, np.searchsorted(spans[:, 0], bounds)


def batch_offsets(x: Any) -> np.ndarray:
    """The bytes from the start of x [..., M, T] to each of its matrices, in C order."""
    offsets = np.zeros(1, np.int64)
    for extent, stride in zip(x.shape[:-2], x.strides[:-2], strict=True):
        offsets = np.add.outer(offsets, np.arange(extent) * stride).ravel()
    return offsets
