"""Scans summed by place, and local weighted sums over those places."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

FLOOR_GAP_M = 1e9
"""The third coordinate is a floor's number times this, so that floors are never neighbours."""

_NEIGHBOURS = 32
_FAINTEST = 18.0  # keeps float32 clear of subnormal numbers, which are slow
_REACH_SPACINGS, _LEAST_SPACING_M = 3.0, 1e-3


class Tally(NamedTuple):
    """A period's scans, summed by place.

    Attributes:
        tree: The places, [places, 3].
        reach_m: Points further than this from every place were not surveyed.
        scans: [places, 1] counts.
        hits: [places, A] counts of readings; ``sums`` and ``squares`` are those of their levels.
    """

    tree: KDTree
    reach_m: float
    scans: np.ndarray
    hits: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.tree.data

    def squared_error(self, level: np.ndarray) -> np.ndarray:
        """[places, A] sums of squared differences between the readings and ``level``."""
        level = level.astype(float)
        return np.maximum(self.squares - 2 * level * self.sums + level**2 * self.hits, 0)


def tally(points: np.ndarray, level: np.ndarray) -> Tally:
    """Sum [scans, A] levels (NaN is not heard) over the scans that share a point."""
    places, index = np.unique(points, axis=0, return_inverse=True)
    tree = KDTree(places)
    spacing = tree.query(places, k=[2, 3, 4, 5])[0]
    spacing = np.where(spacing < FLOOR_GAP_M / 2, spacing, 0).max(axis=1)
    member = sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index)))))
    heard = ~np.isnan(level)
    values = np.where(heard, level, 0).astype(float)
    ones = np.ones((len(index), 1))
    scans, hits, sums = ((member @ v).astype(np.float32) for v in (ones, heard, values))
    reach_m = _REACH_SPACINGS * max(float(np.median(spacing)), _LEAST_SPACING_M)
    return Tally(tree, reach_m, scans, hits, sums, member @ values**2)


class Kernel:
    """Gaussian weights from a period's nearest places to some points.

    With ``blind``, a place at the point itself has no weight, which gives leave-one-out fits.
    """

    def __init__(self, period: Tally, points: np.ndarray, *, blind: bool = False) -> None:
        count = min(_NEIGHBOURS, len(period.points))
        distance, self._index = period.tree.query(points, k=range(1, count + 1))
        self.period, self.covered = period, distance[:, 0] <= period.reach_m
        self._used = (distance < FLOOR_GAP_M / 2) & self.covered[:, None]
        if blind:
            self._used &= distance > 0
        near = np.where(self._used & (self._used.cumsum(axis=1) <= 4), distance, 0)
        scale = np.maximum(near.max(axis=1), 1e-9)[:, None, None]
        offset = (period.points[self._index, :2] - points[:, None, :2]) / scale
        self._x, self._y = (
            (offset * self._used[..., None]).T.astype(np.float32).swapaxes(1, 2).copy()
        )

    def sum(self, width: float, values: np.ndarray) -> np.ndarray:
        """[points, A] weighted sums of [places, A] values."""
        return self._matrix(self._weight(width)[None]) @ values

    def moments(self, width: float, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[9, points, A]: Σ w·(1, x, y, x², xy, y²) over the readings, then Σ w·level·(1, x, y)."""
        x, y = self._x, self._y
        terms = self._weight(width) * np.stack([np.ones_like(x), x, y, x * x, x * y, y * y])
        hits = self._matrix(terms) @ self.period.hits[:, columns]
        sums = self._matrix(terms[:3]) @ self.period.sums[:, columns]
        return np.concatenate([hits, sums]).reshape(9, len(x), hits.shape[1])

    def _weight(self, width: float) -> np.ndarray:
        return (
            np.exp(-np.minimum((self._x**2 + self._y**2) / (2 * width**2), _FAINTEST)) * self._used
        )

    def _matrix(self, weights: np.ndarray) -> sparse.csr_array:
        terms, points, neighbours = weights.shape
        starts = np.arange(terms * points + 1) * neighbours
        return sparse.csr_array(
            (weights.ravel(), np.tile(self._index.ravel(), terms), starts),
            shape=(terms * points, len(self.period.points)),
        )
