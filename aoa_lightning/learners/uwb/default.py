"""The default method: the simplest model that inner folds over links cannot fault.

A campaign has thousands of CIRs but few links, and a rich model memorises links. So candidates
are tried from simple to rich, and one replaces the choice so far only if it is better on held-out
links by about a standard error.
"""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import HuberRegressor
from sklearn.svm import SVR

from aoa_lightning.evaluate.intervals import group_interval
from aoa_lightning.evaluate.splits import Fold, group_folds
from aoa_lightning.features.cir import TEXTBOOK
from aoa_lightning.learners.mrc import CMRC
from aoa_lightning.learners.uwb.heads import Columns, Head, SightFirst, Trimmed, take

POWER = ("energy_db", "noise_db", "spreading_db")
PHYSICAL = (
    *(name for name in TEXTBOOK if name not in ("rss_dbm", "arrival_ns")),
    *("noise_db", "first_path_db", "first_path_share_db", "early_share_db", "late_share_db"),
    *("spreading_db", "energy_at_1_m_db", "first_path_at_1_m_db", "missed_m"),
)
CODES = ("layer", "network_error_m")
_INNER_FOLDS = 5
PER_LINK = 32  # more near copies add nothing, and would shrink the uncertainty set
_MOST_INNER_ROWS = 1500
_KERNEL_WIDTH = 7.0  # about twice the usual width, which is narrow enough to memorise links


class Choice(NamedTuple):
    """The chosen candidate's name, its fit on all links, and its mean error in the inner folds."""

    name: str
    head: Head
    inner_error: float


class Links(NamedTuple):
    """Each row's link, and whether the network that made the codes trained without that link."""

    names: np.ndarray
    unseen: np.ndarray


def fit_classifier(columns: Columns, labels: np.ndarray, links: Links, seed: int) -> Choice:
    """Two-stage log-loss CMRCs, compared by their error rates."""
    linear = CMRC("log", tol=1e-3)
    fourier = CMRC("log", "fourier", n_components=300, sigma=_KERNEL_WIDTH, random_state=seed)
    candidates = {
        "power": Head(POWER, SightFirst(linear, Trimmed(linear))),
        "physical": Head(PHYSICAL, SightFirst(linear, linear)),
        "physical, Fourier": Head(PHYSICAL, SightFirst(fourier, fourier)),
        "physical + codes, Fourier": Head([*PHYSICAL, *CODES], SightFirst(fourier, fourier)),
    }
    return _choose(candidates, columns, labels, links, seed)


def fit_corrector(columns: Columns, error_m: np.ndarray, links: Links, seed: int) -> Choice:
    """Robust regressions of what the search-back leaves of the range error, compared by MAE."""
    kernel = SVR(C=0.1, epsilon=0.03)
    candidates = {
        "power": Head(POWER, HuberRegressor(), "missed_m"),
        "physical": Head(PHYSICAL, kernel, "missed_m"),
        "physical + codes": Head([*PHYSICAL, *CODES], kernel, "missed_m"),
    }
    return _choose(candidates, columns, error_m, links, seed)


def thinned(links: np.ndarray, most: int, seed: int, per_link: float = np.inf) -> np.ndarray:
    """Sorted indices of at most ``most`` rows, taken from the links in turn."""
    order = np.random.default_rng(seed).permutation(len(links))
    grouped = np.argsort(links[order], kind="stable")
    names = links[order][grouped]
    turn = np.empty(len(links), int)
    turn[grouped] = np.arange(len(links)) - np.searchsorted(names, names)
    first = np.argsort(turn, kind="stable")[:most]
    return np.sort(order[first[turn[first] < per_link]])


def _choose(
    candidates: dict[str, Head], columns: Columns, target: np.ndarray, links: Links, seed: int
) -> Choice:
    rows = thinned(links.names, _MOST_INNER_ROWS, seed, PER_LINK)
    names, unseen, inner = links.names[rows], links.unseen[rows], take(columns, rows)
    best, least = next(iter(candidates)), np.full(len(rows), np.nan)
    if len(set(names.tolist())) > 1:
        folds = group_folds(names, _INNER_FOLDS, target[rows] if _is_text(target) else None, seed)
        for index, (name, head) in enumerate(candidates.items()):
            # The codes of a link that trained the network already hold its label.
            usable = _restricted(folds, unseen) if set(CODES) & set(head.names) else folds
            errors = _out_of_fold_errors(head, inner, target[rows], usable)
            if index == 0 or _is_clear(least - errors, names):
                best, least = name, errors
    rows = thinned(links.names, len(target), seed, PER_LINK)
    head = candidates[best].fitted(take(columns, rows), target[rows], rangeless=True)
    return Choice(best, head, float(np.nanmean(least)) if np.isfinite(least).any() else np.nan)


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
