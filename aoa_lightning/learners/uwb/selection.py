"""Choosing among models in inner folds of links.

A campaign has thousands of CIRs but few links, and a rich model memorises links. So candidates
are tried from simple to rich, and one replaces the choice so far only if it is better on held-out
links by about a standard error.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aoa_lightning.evaluate.intervals import group_interval
from aoa_lightning.evaluate.splits import Fold, group_folds
from aoa_lightning.learners.uwb.heads import Columns, Head, take

CODES = ("layer", "network_error_m")
PER_LINK = 32  # more near copies add nothing, and would shrink the uncertainty set
_INNER_FOLDS = 5
_MOST_INNER_ROWS = 1500


class Links(NamedTuple):
    """Each row's link, and whether the network that made the codes trained without that link."""

    names: np.ndarray
    unseen: np.ndarray


def thinned(links: np.ndarray, most: int, seed: int, per_link: float = np.inf) -> np.ndarray:
    """Sorted indices of at most ``most`` rows, taken from the links in turn."""
    order = np.random.default_rng(seed).permutation(len(links))
    grouped = np.argsort(links[order], kind="stable")
    names = links[order][grouped]
    turn = np.empty(len(links), int)
    turn[grouped] = np.arange(len(links)) - np.searchsorted(names, names)
    first = np.argsort(turn, kind="stable")[:most]
    return np.sort(order[first[turn[first] < per_link]])


def select(
    candidates: Mapping[str, Head], columns: Columns, target: np.ndarray, links: Links, seed: int
) -> tuple[str, float]:
    """The chosen candidate's name, and its mean error in the inner folds (NaN with one link)."""
    rows = thinned(links.names, _MOST_INNER_ROWS, seed, PER_LINK)
    names, unseen, inner = links.names[rows], links.unseen[rows], take(columns, rows)
    best, least = next(iter(candidates)), np.full(len(rows), np.nan)
    if len(set(names.tolist())) < 2:
        return best, np.nan
    folds = group_folds(names, _INNER_FOLDS, target[rows] if _is_text(target) else None, seed)
    for index, (name, head) in enumerate(candidates.items()):
        # The codes of a link that trained the network already hold its label.
        usable = _restricted(folds, unseen) if set(CODES) & set(head.names) else folds
        errors = _out_of_fold_errors(head, inner, target[rows], usable)
        if index == 0 or _is_clear(least - errors, names):
            best, least = name, errors
    return best, float(np.nanmean(least))


def _is_text(target: np.ndarray) -> bool:
    return target.dtype.kind == "U"


def _restricted(folds: list[Fold], allowed: np.ndarray) -> list[Fold]:
    """The folds, scoring only the allowed rows."""
    kept = [Fold(train, test[allowed[test]]) for train, test in folds]
    return [fold for fold in kept if len(fold.test)]


def _out_of_fold_errors(
    head: Head, columns: Columns, target: np.ndarray, folds: list[Fold]
) -> np.ndarray:
    """0 or 1 for a label, and the absolute error for a number. NaN where no fold scores a row."""
    errors = np.full(len(target), np.nan)
    for train, test in folds:
        answers = head.fitted(take(columns, train), target[train]).predict(take(columns, test))
        errors[test] = answers != target[test] if _is_text(target) else abs(answers - target[test])
    return errors


def _is_clear(gains: np.ndarray, links: np.ndarray) -> bool:
    """Whether the mean gain is over half of its 95% interval's half-width."""
    known = np.isfinite(gains)
    if not known.any():
        return False
    gain = group_interval(gains[known], links[known])
    return gain.mean > gain.half_width / 2
