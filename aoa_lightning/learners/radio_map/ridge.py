"""A second opinion for the radio maps: kernel ridge regression from levels to position."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from aoa_lightning.io.scans import Scans
from aoa_lightning.learners.radio_map.atlas import Atlas, Posterior

_MOST_CENTRES = 1024
_SHARPNESS, _RIDGE, _NOT_HEARD_BELOW_DB = 2.0, 0.1, 7.0
_FOLDS = 4
_COMPARABLE_RATIO, _LEAST_WEIGHT = 10.0, 0.03
_SCANS_PER_BLOCK = 1024


class KernelRidge:
    """position = Σ_c α_c exp(−γ ‖r − r_c‖²), which sees how access points vary together.

    Its centres are remembered scans, so it stores no others.

    Args:
        scans: What it is fitted on.
        centres: Remembered scans.
        rng: Picks the centres if there are too many, and the folds.

    Attributes:
        squared_error_m2: Its mean squared error at held-out places.
    """

    def __init__(self, scans: Scans, centres: Scans, rng: np.random.Generator) -> None:
        self.access_points, self.origin_m = scans.access_points, scans.position_m.mean(axis=0)
        self.zero_db = float(np.nanmin(scans.rss_db)) - _NOT_HEARD_BELOW_DB
        points = self._features(centres[rng.permutation(len(centres))[:_MOST_CENTRES]])
        self.centres, self.norms = np.ascontiguousarray(points.T), (points**2).sum(axis=1)
        self.gamma = _SHARPNESS / max(float(np.median(self._distances(points))), 1e-3)
        penalty = _RIDGE * self._kernel(points) + 1e-3 * np.eye(len(points))

        places, target = scans.places(), scans.position_m - self.origin_m
        fold = rng.permutation(places.max() + 1)[places] % _FOLDS
        parts = [self._products(scans[fold == own], target[fold == own]) for own in np.unique(fold)]
        gram = penalty + sum(own for own, _ in parts)
        moment = np.sum([own for _, own in parts], axis=0)
        self.alpha = _solve(gram, moment).astype(np.float32)
        total = np.sum(target**2)
        for held_gram, held_moment in parts:  # ‖Xα − y‖² = αᵀXᵀXα − 2αᵀXᵀy + ‖y‖²
            alpha = _solve(gram - held_gram, moment - held_moment)
            total += np.sum(alpha * (held_gram @ alpha - 2 * held_moment))
        self.squared_error_m2 = max(float(total) / len(scans), 1e-12)

    def position_m(self, scans: Scans) -> np.ndarray:
        """[scans, 2]."""
        return np.concatenate([x @ self.alpha for _, x in self._design(scans)]) + self.origin_m

    def _design(self, scans: Scans) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows of the [scans, centres] kernel matrix X, a block at a time."""
        for start in range(0, max(len(scans), 1), _SCANS_PER_BLOCK):
            rows = slice(start, start + _SCANS_PER_BLOCK)
            yield rows, self._kernel(self._features(scans[rows]))

    def _products(self, scans: Scans, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """XᵀX and Xᵀy."""
        gram, moment = np.zeros([len(self.norms)] * 2), np.zeros((len(self.norms), 2))
        for rows, block in self._design(scans):
            x = block.astype(float)
            gram += x.T @ x
            moment += x.T @ target[rows]
        return gram, moment

    def _features(self, scans: Scans) -> np.ndarray:
        return np.fmax(scans.aligned(self.access_points).rss_db - self.zero_db, 0)

    def _distances(self, features: np.ndarray) -> np.ndarray:
        used = features.any(axis=0)
        products = features[:, used] @ self.centres[used]
        return (features**2).sum(axis=1, keepdims=True) + self.norms - 2 * products

    def _kernel(self, features: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(self.gamma * self._distances(features), 40))


class Blend:
    """The radio maps' posterior mean, moved up to halfway towards the kernel ridge's answer.

    The ridge's weight falls to zero once its held-out squared error is over about ten times the
    maps' posterior variance. So it helps with noisy Wi-Fi, and stays out where levels are precise.
    """

    def __init__(self, atlas: Atlas, scans: Scans, kept: Scans, rng: np.random.Generator) -> None:
        self.atlas, self.weight = atlas, 0.0
        self.ridge: KernelRidge | None = None
        if len(kept) > 1:
            ridge = KernelRidge(scans, kept, rng)
            variance_m2 = np.mean(atlas.posterior(kept[:: len(kept) // 256 + 1]).spread_m ** 2)
            ratio = ridge.squared_error_m2 / max(float(variance_m2), 1e-12)
            if (weight := 0.5 / (1 + (ratio / _COMPARABLE_RATIO) ** 4)) > _LEAST_WEIGHT:
                self.ridge, self.weight = ridge, weight

    def posterior(self, scans: Scans) -> Posterior:
        """The maps' posterior, with the blended position."""
        scans = scans.aligned(self.atlas.access_points)
        found = self.atlas.posterior(scans)
        if self.ridge is None:
            return found
        shift_m = self.weight * (self.ridge.position_m(scans) - found.position_m)
        return found._replace(position_m=found.position_m + shift_m)


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    return linalg.lu_solve(linalg.lu_factor(matrix, check_finite=False), right, check_finite=False)
