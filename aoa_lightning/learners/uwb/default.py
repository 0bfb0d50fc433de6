"""The default method: the simplest model that inner folds over links cannot fault."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import HuberRegressor
from sklearn.svm import SVR

from aoa_lightning.features.cir import TEXTBOOK
from aoa_lightning.learners.mrc import CMRC
from aoa_lightning.learners.uwb.heads import Columns, Head, SightFirst, Trimmed, take
from aoa_lightning.learners.uwb.selection import CODES, PER_LINK, Links, select, thinned

POWER = ("energy_db", "noise_db", "spreading_db")
PHYSICAL = (
    *(name for name in TEXTBOOK if name not in ("rss_dbm", "arrival_ns")),
    *("noise_db", "first_path_db", "first_path_share_db", "early_share_db", "late_share_db"),
    *("spreading_db", "energy_at_1_m_db", "first_path_at_1_m_db", "missed_m"),
)
_KERNEL_WIDTH = 7.0  # about twice the usual width, which is narrow enough to memorise links


class Choice(NamedTuple):
    """The chosen candidate's name, its fit on all links, and its mean error in the inner folds."""

    name: str
    head: Head
    inner_error: float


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


def _choose(
    candidates: dict[str, Head], columns: Columns, target: np.ndarray, links: Links, seed: int
) -> Choice:
    name, inner_error = select(candidates, columns, target, links, seed)
    rows = thinned(links.names, len(target), seed, PER_LINK)
    head = candidates[name].fitted(take(columns, rows), target[rows], rangeless=True)
    return Choice(name, head, inner_error)
