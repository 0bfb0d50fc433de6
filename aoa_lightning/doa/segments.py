"""Cutting time so that overlapping windows share their work."""

from __future__ import annotations

import functools

import numpy as np


@functools.lru_cache(maxsize=16)
def segments(windows: int, window: int, hop: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut at the start and end of every window.

    Returns:
        The (start, end) snapshots of each segment, [segments, 2], and the (first, end) segments
        of each window, [windows, 2].
    """
    bounds = np.add.outer(np.arange(windows) * hop, [0, window])
    if hop >= window:
        return bounds, np.add.outer(np.arange(windows), [0, 1])
    cuts = np.unique(bounds)
    return np.column_stack([cuts[:-1], cuts[1:]]), np.searchsorted(cuts, bounds)
