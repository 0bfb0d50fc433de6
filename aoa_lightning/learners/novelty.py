"""Whether a window resembles any that the model was trained on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.features.table import feature_medians

_MAX_REFERENCES = 20_000
_QUANTILE, _MARGIN = 0.95, 1.25


class Novelty:
    """Flags a window that lies further from its nearest training window than that track's reach.

    A track's reach is 1.25 times the 95th percentile of the same distance, measured for its own
    windows while their block was held out.
    """

    def fit(self, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> Self:
        self.fill_ = feature_medians(x)
        valid = ~np.isnan(x).all(1)
        x = np.where(np.isnan(x), self.fill_, x)
        kept = valid & (np.arange(len(x)) % -(-len(x) // _MAX_REFERENCES) == 0)
        distance = np.full(len(x), np.nan)
        for train, test in folds:
            if kept[train].any():
                distance[test] = pairwise_distances_argmin_min(x[test], x[train[kept[train]]])[1]
        reach = np.zeros(len(x))
        for track in np.unique(y[kept]):
            known = distance[(y == track) & valid & ~np.isnan(distance)]
            reach[y == track] = _MARGIN * np.quantile(known, _QUANTILE) if len(known) else 0
        self.references_, self.reach_ = x[kept], reach[kept]
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        """True for each window that is unlike the training windows, or has no valid feature."""
        filled = np.where(np.isnan(x), self.fill_, x)
        nearest, distance = pairwise_distances_argmin_min(filled, self.references_)
        return (distance > self.reach_[nearest] + 1e-3) | np.isnan(x).all(1)
