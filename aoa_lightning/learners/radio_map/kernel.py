"""Scans summed by place, and local weighted sums over those places."""

from typing import NamedTuple

import numpy as np

from aoa_lightning.io.scans import unique_rows
from aoa_lightning.learners.radio_map.sparse import Sparse

FLOOR_GAP_M = 1e9
"""The third coordinate is a floor's number times this, so that floors are never neighbours."""

_NEIGHBOURS = 32
_FAINTEST = 18.0  # keeps float32 clear of subnormal numbers, which are slow
_REACH_SPACINGS, _LEAST_SPACING_M = 3.0, 1e-3


class Tally(NamedTuple):
    """A period's scans, summed by place.

    Attributes:
        points: The places, [places, 3].
        reach_m: Points further than this from every place were not surveyed.
        scans: [places, 1] counts.
        hits: [places, A] counts of readings; ``sums`` and ``squares`` are those of their levels.
    """

    points: np.ndarray
    reach_m: float
    scans: np.ndarray
    hits: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    def only(self, own: slice) -> "Tally":
        """Some of the access points."""
        hits, sums, squares = (a[:, own].copy() for a in (self.hits, self.sums, self.squares))
        return self._replace(hits=hits, sums=sums, squares=squares)

    def squared_error(self, level: np.ndarray) -> np.ndarray:
        """[places, A] sums of squared differences between the readings and ``level``."""
        level = level.astype(float)
        return np.maximum(self.squares - 2 * level * self.sums + level**2 * self.hits, 0)


def nearest(places: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, [points, count], of each point's nearest places."""
    from scipy.spatial import KDTree  # slow to import, and locating needs none

    return KDTree(places).query(points, k=range(1, count + 1))


def tally(points: np.ndarray, rss_db: np.ndarray, zero_db: np.ndarray) -> Tally:
    """Sum [scans, A] levels above ``zero_db`` [A] over the scans that share a point."""
    places, index = unique_rows(points)
    spacing = nearest(places, places, 5)[0]
    spacing = np.where(spacing < FLOOR_GAP_M / 2, spacing, 0).max(axis=1)
    reach_m = _REACH_SPACINGS * max(float(np.median(spacing)), _LEAST_SPACING_M)
    starts, columns, values = Sparse.of_readings(rss_db)
    level = (values - zero_db[columns]).astype(float)
    shape = len(places), len(zero_db)
    cells = index.repeat(np.diff(starts)) * shape[1] + columns

    def total(weights: np.ndarray | None, dtype: type = np.float32) -> np.ndarray:
        return (
            np.bincount(cells, weights, shape[0] * shape[1])
            .reshape(shape)
            .astype(dtype, copy=False)
        )

    scans = np.bincount(index).astype(np.float32)[:, None]
    return Tally(places, reach_m, scans, total(None), total(level), total(level**2, float))


class Kernel:
    """Gaussian weights from a period's nearest places to some points.

    With ``blind``, a place at the point itself has no weight, which gives leave-one-out fits.
    """

    def __init__(self, period: Tally, points: np.ndarray, *, blind: bool = False) -> None:
        distance, index = nearest(period.points, points, min(_NEIGHBOURS, len(period.points)))
        self.covered = distance[:, 0] <= period.reach_m
        used = (distance < FLOOR_GAP_M / 2) & self.covered[:, None]
        if blind:
            used &= distance > 0
        near = np.where(used & (used.cumsum(axis=1) <= 4), distance, 0)
        scale, counts = np.maximum(near.max(axis=1), 1e-9)[:, None], used.sum(axis=1)
        self._starts, self._index = np.append(0, counts.cumsum()), index[used]
        self._x, self._y = (
            ((period.points[:, axis][index] - points[:, [axis]]) / scale)[used].astype(np.float32)
            for axis in (0, 1)
        )

    def sum(self, width: float, values: np.ndarray) -> np.ndarray:
        """[points, A] weighted sums of [places, A] values."""
        return self._sparse(self._weight(width)).times(values)

    def moments(self, width: float, hits: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """[9, points, A]: Σ w·(1, x, y, x², xy, y²) over the readings, then Σ w·level·(1, x, y)."""
        w, x, y = self._weight(width), self._x, self._y
        terms = [w, w * x, w * y, w * (x * x), w * (x * y), w * (y * y)]
        out = np.zeros((9, len(self.covered), hits.shape[1]), np.float32)
        for own, weights, values in zip(
            out, terms + terms[:3], [hits] * 6 + [sums] * 3, strict=True
        ):
            self._sparse(weights).times(values, own)
        return out

    def _weight(self, width: float) -> np.ndarray:
        return np.exp(-np.minimum((self._x**2 + self._y**2) / (2 * width**2), _FAINTEST))

    def _sparse(self, weights: np.ndarray) -> Sparse:
        return Sparse(self._starts, self._index, weights)
