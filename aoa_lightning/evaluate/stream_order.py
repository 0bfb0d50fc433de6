"""The order in which windows reach a learner. It must not give the label away."""

import numpy as np

from aoa_lightning.features.table import FeatureTable


def disjoint_windows(table: FeatureTable) -> np.ndarray:
    """Rows that share no snapshot, in time order. Overlapping ones would be near copies."""
    kept = []
    free_from: dict[tuple[str, str], int] = {}
    for row, (recording, start) in enumerate(zip(table.recording, table.start, strict=True)):
        key = (table.track[row], recording)
        if start >= free_from.get(key, 0):
            kept.append(row)
            free_from[key] = start + table.span
    return np.array(kept, int)


def interleave(labels: np.ndarray, seed: int) -> np.ndarray:
    """A random order of the rows that keeps each label's own rows in their order.

    It is what a base station sees when users drive all the tracks at once.

    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> order = interleave(labels, seed=3)
    >>> order[labels[order] == 1].tolist()
    [3, 4, 5]
    """
    turns = np.random.default_rng(seed).permutation(labels)
    order = np.empty(len(labels), int)
    order[np.argsort(turns, kind="stable")] = np.argsort(labels, kind="stable")
    return order


def progress_along(labels: np.ndarray) -> np.ndarray:
    """For each row, the share of its label's rows that come before it."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(index, kind="stable"))
    return (rank - (np.cumsum(counts) - counts)[index]) / counts[index]
