"""Splits that keep near copies on one side: whole groups, or contiguous blocks with a gap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable

_LONG_BLOCK_WINDOWS = 4  # a track is cut twice as finely if its blocks stay this many windows long


class TooFewWindows(InputError):
    """A track is too short to be split with gaps."""


class Fold(NamedTuple):
    """Row indices to fit on and to score on. scikit-learn takes a list of these as ``cv``."""

    train: np.ndarray
    test: np.ndarray


def group_folds(
    groups: ArrayLike, folds: int = 5, labels: ArrayLike | None = None, seed: int = 0
) -> list[Fold]:
    """Cross-validation over whole groups, with at most as many folds as groups.

    Groups are shuffled, ordered by their commonest label and dealt out in turn, so that each
    label is spread over the folds as evenly as its groups allow.

    >>> [fold.test.tolist() for fold in group_folds(["a", "a", "b", "c"], folds=3, seed=1)]
    [[0, 1], [2], [3]]
    """
    index, order = _dealing_order(groups, labels, seed)
    if len(order) < 2 or folds < 2:
        raise InputError(f"Cross-validation needs 2 groups and 2 folds; got {len(order)}, {folds}")
    folds = min(folds, len(order))
    fold_of = np.argsort(order)[index] % folds
    return [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(folds)]


def group_split(
    groups: ArrayLike,
    shares: Sequence[float] = (0.6, 0.2, 0.2),
    labels: ArrayLike | None = None,
    seed: int = 0,
) -> list[np.ndarray]:
    """Row indices of ``len(shares)`` parts, none empty, each with its share of whole groups."""
    index, order = _dealing_order(groups, labels, seed)
    if len(order) < len(shares):
        raise InputError(f"{len(shares)} separate parts need as many groups; got {len(order)}")
    wanted = np.asarray(shares, float) / sum(shares)
    part_of, held = np.empty(len(order), int), np.zeros(len(shares))
    for dealt, group in enumerate(order):
        empty = np.flatnonzero(held == 0)
        last_chance = len(empty) == len(order) - dealt
        part_of[group] = empty[0] if last_chance else np.argmax(wanted * (dealt + 1) - held)
        held[part_of[group]] += 1
    return [np.flatnonzero(part_of[index] == part) for part in range(len(shares))]


def random_split(labels: ArrayLike, test_share: float = 0.2, seed: int = 0) -> Fold:
    """The papers' protocol: rows at random within each label. Neighbours leak across it."""
    names = np.asarray(labels)
    rng = np.random.default_rng(seed)
    held = np.zeros(len(names), bool)
    for name in np.unique(names):
        rows = rng.permutation(np.flatnonzero(names == name))
        held[rows[: min(max(round(test_share * len(rows)), 1), len(rows) - 1)]] = True
    return Fold(np.flatnonzero(~held), np.flatnonzero(held))


def random_folds(labels: ArrayLike, folds: int = 5, seed: int = 0) -> list[Fold]:
    """The papers' cross-validation: every row is its own group. Neighbours leak across it."""
    return group_folds(np.arange(np.size(labels)), folds, labels, seed)


def blocked_split(
    table: FeatureTable, fold: int = 2, folds: int = 5, stagger: bool = False
) -> Fold:
    """Hold out about ``1 / folds`` of each track.

    A track with several groups (by default, recordings) gives up whole groups. Any other track is
    cut into contiguous blocks, and the training windows that lie less than one window length
    from a held-out window are left out of both parts.

    A track's ends are harder than its middle. With ``stagger`` each track starts one block later
    than the one before, so that every fold gets its share of ends. A track so short that
    the gaps around its block would leave nothing to train on gives up its start instead.
    """
    held = np.isin(table.group, _held_groups(table, fold, folds))
    recording = np.unique(table.recording, return_inverse=True)[1]
    time = recording * (table.start.max() + 2 * table.span) + table.start
    for shift, track in enumerate(np.unique(table.track)):
        rows = np.flatnonzero(table.track == track)
        if not held[rows].any():
            rows = rows[np.argsort(time[rows])]
            blocks = _blocks(table.start[rows], table.span, folds)
            wanted = (blocks - shift * stagger) % folds == fold
            for block in (wanted, blocks == 0, rows == rows[0]):
                held[rows] = block
                if block.any() and not _near(time[rows], block, table.span).all():
                    break
    train = ~_near(time, held, table.span)
    for track in np.unique(table.track):
        own = table.track == track
        if not (train[own].any() and held[own].any()):
            raise TooFewWindows(
                f"Track {track} has {own.sum()} windows left at this stage of splitting, too few "
                "for blocks with gaps between them; give it about 15 or more, with longer or more "
                "recordings or a smaller --data.window"
            )
    return Fold(np.flatnonzero(train), np.flatnonzero(held))


def blocked_folds(table: FeatureTable, folds: int = 5) -> list[Fold]:
    """Cross-validation by `blocked_split`. Bar very short tracks, every window is held out."""
    return [blocked_split(table, fold, folds) for fold in range(folds)]


def stretches(table: FeatureTable) -> np.ndarray:
    """Number each track's groups, and the blocks within them: the units of an interval."""
    order = np.lexsort((table.start, table.recording, table.group, table.track))
    recording = table.recording[order]
    broken = (np.diff(table.window[order]) != 1) & (recording[1:] == recording[:-1])
    for column in (table.group[order], table.track[order]):
        broken |= column[1:] != column[:-1]
    return np.concatenate([[0], np.cumsum(broken)])[np.argsort(order)]


def _dealing_order(
    groups: ArrayLike, labels: ArrayLike | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group number, and the groups shuffled, then sorted by their commonest label."""
    names, index = np.unique(np.asarray(groups), return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(names))
    if labels is None:
        return index, order
    classes, label = np.unique(np.asarray(labels), return_inverse=True)
    counts = np.zeros((len(names), len(classes)), int)
    np.add.at(counts, (index, label), 1)
    return index, order[np.argsort(counts.argmax(1)[order], kind="stable")]


def _held_groups(table: FeatureTable, fold: int, folds: int) -> list[str]:
    """Every ``folds``-th group of each track, but never a track's last one.

    A group that spans tracks, such as a day, is held out for all of them or for none.
    """
    owned = [np.unique(table.group[table.track == track]) for track in np.unique(table.track)]
    left = [set(groups) for groups in owned]
    held = []
    for groups, remaining in zip(owned, left, strict=True):
        if len(remaining) < len(groups):
            continue
        step = min(folds, len(groups))
        chosen = groups[fold % step :: step]
        for turn, group in enumerate([*chosen, *groups]):
            if turn >= len(chosen) and len(remaining) < len(groups):
                break  # the others are only for when none of the chosen could be spared
            if all(len(others) > 1 or group not in others for others in left):
                held.append(group)
                for others in left:
                    others.discard(group)
    return held


def _blocks(start: np.ndarray, span: int, folds: int) -> np.ndarray:
    """Block number of each of one track's ordered windows."""
    length = len(start) * min(np.median(np.abs(np.diff(start))), span) if len(start) > 1 else 0
    count = 2 * folds if length >= 2 * folds * _LONG_BLOCK_WINDOWS * span else folds
    return np.arange(len(start)) * count // len(start)


def _near(time: np.ndarray, held: np.ndarray, span: int) -> np.ndarray:
    """The held-out windows, and those with less than one window length between them and one."""
    marks, reach = np.sort(time[held]), 2 * span
    return np.searchsorted(marks, time + reach) > np.searchsorted(marks, time - reach, "right")
