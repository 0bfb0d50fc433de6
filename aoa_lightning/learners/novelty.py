"""Whether a window resembles any that the model was trained on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.features.table import feature_medians

_MAX_REFERENCES = 20_000
_QUANTILE, _MARGIN = 0.95, 1.1


class Novelty:
    """Flags a window that lies further from all training windows than held-out ones do.

    The distance to the nearest, r, is ``|x - r| / sqrt(|x - o| · |r - o|)``. Being relative to the
    origin o, it tells mere noise from a weak track. The limit is 1.1 times its 95th percentile
    over held-out blocks.

    Args:
        origin: The features of white noise.
    """

    def __init__(self, origin: np.ndarray | float = 0.0) -> None:
        self.origin = origin

    def fit(self, x: np.ndarray, folds: Sequence[Fold]) -> Self:
        self.fill_ = feature_medians(x)
        valid, points = ~np.isnan(x).all(1), self._points(x)
        kept = valid & (np.cumsum(valid) % -(-len(x) // _MAX_REFERENCES) == 0)
        distances = [
            _distance(points[test], points[train[kept[train]]])[valid[test]]
            for train, test in folds
            if kept[train].any()
        ]
        known = np.concatenate([[0.0], *distances])
        self.references_, self.limit_ = points[kept], _MARGIN * np.quantile(known, _QUANTILE)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        """True for each window that is unlike the training windows, or has no valid feature."""
        return (_distance(self._points(x), self.references_) > self.limit_) | np.isnan(x).all(1)

    def _points(self, x: np.ndarray) -> np.ndarray:
        return (np.where(np.isnan(x), self.fill_, x) - self.origin).astype(np.float32)


def _distance(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    nearest, distance = pairwise_distances_argmin_min(points, references)
    sizes = np.linalg.norm(points, axis=1) * np.linalg.norm(references[nearest], axis=1)
    return distance / np.sqrt(sizes + 1e-12)
