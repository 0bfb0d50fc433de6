"""Radio maps of several periods, and the posterior over all their points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from aoa_lightning.io.scans import Scans, join
from aoa_lightning.learners.radio_map.kernel import FLOOR_GAP_M, tally
from aoa_lightning.learners.radio_map.smoothing import fit_fields

_POINTS_PER_PLACE = 12
_MARGIN_SPACINGS, _CORNER_SPACINGS, _CORNERS = 0.3, 3.0, 17
_CELLS_PER_BLOCK = 1 << 18
_LEAST_LOG_WEIGHT = -40.0  # keeps float32 clear of subnormal numbers, which are slow


class Posterior(NamedTuple):
    """Mean [scans, 2], likeliest floor, root-mean-square distance from the mean, known readings."""

    position_m: np.ndarray
    floor: np.ndarray
    spread_m: np.ndarray
    heard: np.ndarray


class Atlas:
    """One hypothesis for each map and point. A scan need not say which period it is from.

    Access points are independent given the hypothesis. One is heard with chance p, and then at a
    level r ~ N(m, v). So the log-likelihood is linear in (1, r, r²) of those that are heard:

        Σ_all log(1 − p) + Σ_heard [logit p − ½ log v − (r − m)² / 2v]

    Args:
        surveys: The scans behind each map.
        temperature: Divides the log-likelihood, since access points are not truly independent.
        points: About the most points in a map.
        rng: Outlines the area that the points cover.
    """

    def __init__(
        self, surveys: Sequence[Scans], temperature: float, points: int, rng: np.random.Generator
    ) -> None:
        scans = join(surveys)
        self.access_points, self.origin_m = scans.access_points, scans.position_m.mean(axis=0)
        self.floors, floor = np.unique(scans.floor, return_inverse=True)
        self.weak_db = _weak_db(scans.rss_db)
        places = np.column_stack([scans.position_m - self.origin_m, floor * FLOOR_GAP_M])
        cuts = np.cumsum([len(survey) for survey in surveys])[:-1]
        parts = np.split(places, cuts), np.split(scans.rss_db - self.weak_db, cuts)
        periods = list(map(tally, *parts))
        grid = _points(np.unique(places, axis=0), points, rng)

        weights, self.bias = [], np.float32(0)
        block = max(8, _CELLS_PER_BLOCK * 8 // (len(periods) * max(len(grid), len(places))))
        for start in range(0, len(self.access_points), block):
            own = slice(start, start + block)
            some = [
                p._replace(hits=p.hits[:, own], sums=p.sums[:, own], squares=p.squares[:, own])
                for p in periods
            ]
            *fields, covered = fit_fields(some, grid)
            m, v, p = (field[covered].T for field in fields)
            terms = [np.log(p / (1 - p)) - np.log(v) / 2 - m * m / (2 * v), m / v, -1 / (2 * v)]
            weights.append((np.stack(terms, axis=1) / temperature).astype(np.float32))
            self.bias += (np.log1p(-p).sum(axis=0) / temperature).astype(np.float32)
        self.weights = np.ascontiguousarray(np.concatenate(weights).reshape(-1, covered.sum()))

        grid = grid[np.nonzero(covered)[1]]
        on_floor = np.round(grid[:, 2:] / FLOOR_GAP_M) == np.arange(len(self.floors))
        squares = (grid[:, :2] ** 2).sum(axis=1)
        self.statistics = np.column_stack([grid[:, :2], squares, on_floor]).astype(np.float32)

    def posterior(self, scans: Scans) -> Posterior:
        """Where these scans were made. The time grows with the readings, not the access points."""
        level = scans.aligned(self.access_points).rss_db - self.weak_db
        block = max(1, _CELLS_PER_BLOCK // len(self.statistics))
        starts = range(0, max(len(level), 1), block)
        sums = np.concatenate([self._sums(level[start : start + block]) for start in starts])
        means = sums[:, :3].astype(float) / sums[:, 3:].sum(axis=1, keepdims=True)
        spread_m = np.sqrt(np.maximum(means[:, 2] - (means[:, :2] ** 2).sum(axis=1), 0))
        floor = self.floors[sums[:, 3:].argmax(axis=1)]
        heard = (~np.isnan(level)).sum(axis=1)
        return Posterior(means[:, :2] + self.origin_m, floor, spread_m, heard)

    def _sums(self, level: np.ndarray) -> np.ndarray:
        """Each scan's ``statistics``, summed over the hypotheses with their weights."""
        heard = ~np.isnan(level)
        readings = level[heard]
        powers = np.column_stack([np.ones_like(readings), readings, readings**2]).ravel()
        columns = (3 * np.nonzero(heard)[1][:, None] + np.arange(3)).ravel()
        starts = np.concatenate([[0], 3 * heard.sum(axis=1).cumsum()])
        features = sparse.csr_array((powers, columns, starts), (len(level), len(self.weights)))
        weight = features @ self.weights
        weight += self.bias
        weight -= weight.max(axis=1, keepdims=True)
        np.exp(np.maximum(weight, _LEAST_LOG_WEIGHT, out=weight), out=weight)
        return weight @ self.statistics


def _weak_db(rss_db: np.ndarray) -> np.ndarray:
    """The tenth percentile of each access point's readings."""
    readings = (~np.isnan(rss_db)).sum(axis=0)
    return np.take_along_axis(np.sort(rss_db, axis=0), readings[None] // 10, axis=0)[0]


def _points(places: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A square lattice over the triangles between neighbouring places, and a margin around them."""
    count = min(most, _POINTS_PER_PLACE * len(places))
    distance, index = KDTree(places).query(places, k=range(1, _CORNERS + 1))
    spacing = np.where(distance < FLOOR_GAP_M / 2, distance, 0)[:, :5].max(axis=1)
    usual_m = max(float(np.median(spacing)), 1e-3)
    index = np.where(distance < _CORNER_SPACINGS * usual_m, index, index[:, :1])
    start = np.resize(rng.permutation(len(places)), 8 * count)
    neighbours = rng.integers(_CORNERS, size=(len(start), 3)) * (0, 1, 1)
    corners = places[index[start[:, None], neighbours]]
    shares = rng.dirichlet([0.5, 0.5, 0.5], len(start))
    cloud = np.einsum("nc,ncd->dn", shares, corners[..., :2])
    cloud += _MARGIN_SPACINGS * usual_m * rng.uniform(-1, 1, cloud.shape)
    step = usual_m / 4
    for _ in range(4):  # the step settles where the lattice has about `count` points
        cells = pd.DataFrame(
            np.vstack([np.round(cloud / step), places[start, 2]]).T
        ).drop_duplicates()
        grid = cells.to_numpy() * (step, step, 1)
        step = max(step * np.sqrt(len(grid) / count), 1e-4)
    return grid
