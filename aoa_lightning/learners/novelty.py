"""Whether a window resembles any that the model was trained on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.features.table import feature_medians

_MAX_REFERENCES = 20_000
_ROUNDING = 1e-3  # of a float32 distance; noiseless windows differ by no more
_QUANTILE, _MARGIN = 0.9, 1.1


class Novelty:
    """Flags a window that lies further from all training windows than held-out ones do.

    The distance to the nearest, r, is ``|x - r| / sqrt(|x - o| · |r - o|)``. Being relative to the
    origin o, it tells mere noise from a weak track. Tracks differ in how fast they change, so it is
    divided by the median of that distance over the held-out blocks of r's track. The limit is 1.1
    times the 90th percentile of the result over all held-out blocks.

    Args:
        origin: The features of white noise.
    """

    def __init__(self, origin: np.ndarray | float = 0.0) -> None:
        self.origin = origin

    def fit(self, x: np.ndarray, tracks: np.ndarray, folds: Sequence[Fold]) -> Self:
        self.fill_ = feature_medians(x)
        valid, points = ~np.isnan(x).all(1), self._points(x)
        kept = valid & (np.cumsum(valid) % -(-len(x) // _MAX_REFERENCES) == 0)
        found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        for train, test in ((train[kept[train]], test[valid[test]]) for train, test in folds):
            if len(train) and len(test):
                nearest, distance = _nearest(points[test], points[train])
                found.append((test, train[nearest], distance))
        held, nearest, distance = map(np.concatenate, zip(*found, strict=True))
        usual = np.ones(len(x))
        for track in np.unique(tracks[held]):
            usual[tracks == track] = np.median(distance[tracks[held] == track]) + _ROUNDING
        limit = _MARGIN * np.quantile([0, *distance / usual[nearest]], _QUANTILE)
        self.references_, self.limits_ = points[kept], limit * usual[kept] + _ROUNDING
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        """True for each window that is unlike the training windows, or has no valid feature."""
        nearest, distance = _nearest(self._points(x), self.references_)
        return (distance > self.limits_[nearest]) | np.isnan(x).all(1)

    def _points(self, x: np.ndarray) -> np.ndarray:
        return (np.where(np.isnan(x), self.fill_, x) - self.origin).astype(np.float32)


def _nearest(points: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, distance = pairwise_distances_argmin_min(points, references)
    sizes = np.linalg.norm(points, axis=1) * np.linalg.norm(references[nearest], axis=1)
    return nearest, distance / np.sqrt(sizes + 1e-12)
