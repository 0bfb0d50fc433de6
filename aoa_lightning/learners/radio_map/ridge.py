"""A second opinion for the radio maps: kernel ridge regression from levels to position."""

import numpy as np

from aoa_lightning.io.scans import Scans
from aoa_lightning.learners.radio_map.atlas import Atlas, Posterior
from aoa_lightning.learners.radio_map.sparse import LEAST_EXPONENT, Sparse
from aoa_lightning.threads import in_threads

_MOST_CENTRES = 1024
_SHARPNESS, _RIDGE, _NOT_HEARD_BELOW_DB = 2.0, 0.1, 7.0
_FOLDS = 4
_COMPARABLE_RATIO, _LEAST_WEIGHT = 10.0, 0.03
_SCANS_PER_BLOCK, _ROWS_PER_PRODUCT = 512, 4096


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
        centres = centres[rng.permutation(len(centres))[:_MOST_CENTRES]].aligned(self.access_points)
        points = np.fmax(centres.rss_db - self.zero_db, 0)
        self.centres, self.norms = np.ascontiguousarray(points.T), (points**2).sum(axis=1)
        self.gamma = _SHARPNESS / max(float(np.median(self._distances(centres))), 1e-3)
        penalty = _RIDGE * self._kernel(centres) + 1e-3 * np.eye(len(points))

        places, target = scans.places(), scans.position_m - self.origin_m
        fold = rng.permutation(places.max() + 1)[places] % _FOLDS
        parts = [self._products(scans, target, fold == own) for own in np.unique(fold)]
        gram = penalty + sum(own for own, _ in parts)
        moment = np.sum([own for _, own in parts], axis=0)
        self.alpha = np.linalg.solve(gram, moment).astype(np.float32)
        total = np.sum(target**2)
        for held_gram, held_moment in parts:  # ‖Xα − y‖² = αᵀXᵀXα − 2αᵀXᵀy + ‖y‖²
            alpha = np.linalg.solve(gram - held_gram, moment - held_moment)
            total += np.sum(alpha * (held_gram @ alpha - 2 * held_moment))
        self.squared_error_m2 = max(float(total) / len(scans), 1e-12)

    def position_m(self, scans: Scans) -> np.ndarray:
        """[scans, 2]."""
        features, squares = self._features(scans)
        scaled = features._replace(values=2 * self.gamma * features.values)
        bias, peak = -self.gamma * self.norms, self.gamma * squares
        return scaled.exp_sums(self.centres, bias, self.alpha, peak) + self.origin_m

    def _products(
        self, scans: Scans, target: np.ndarray, chosen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """XᵀX and Xᵀy over the chosen rows of the [scans, centres] kernel matrix X."""
        gram, moment = np.zeros([len(self.norms)] * 2), np.zeros((len(self.norms), 2))
        for rows in np.array_split(np.flatnonzero(chosen), chosen.sum() // _ROWS_PER_PRODUCT + 1):
            x = self._kernel(scans[rows]).astype(float)
            gram += x.T @ x
            moment += x.T @ target[rows]
        return gram, moment

    def _features(self, scans: Scans) -> tuple[Sparse, np.ndarray]:
        """Levels above ``zero_db``, and each scan's sum of their squares."""
        starts, columns, rss_db = Sparse.of_readings(scans.aligned(self.access_points).rss_db)
        level = np.maximum(rss_db - self.zero_db, 0)
        squares = np.diff(np.append(0, np.cumsum(level**2, dtype=float))[starts])
        return Sparse(starts, columns, level), squares.astype(np.float32)

    def _distances(self, scans: Scans) -> np.ndarray:
        features, squares = self._features(scans)
        return features._replace(values=-2 * features.values).times(
            self.centres, squares[:, None] + self.norms
        )

    def _kernel(self, scans: Scans) -> np.ndarray:
        z = self._distances(scans)
        z *= -self.gamma
        return np.exp(np.maximum(z, LEAST_EXPONENT, out=z), out=z)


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
        starts = range(0, max(len(scans), 1), _SCANS_PER_BLOCK)
        parts = in_threads(self._block, [scans[s : s + _SCANS_PER_BLOCK] for s in starts])
        return Posterior(*map(np.concatenate, zip(*parts, strict=True)))

    def _block(self, scans: Scans) -> Posterior:
        scans = scans.aligned(self.atlas.access_points)
        found = self.atlas.posterior(scans)
        if self.ridge is None:
            return found
        shift_m = self.weight * (self.ridge.position_m(scans) - found.position_m)
        return found._replace(position_m=found.position_m + shift_m)
