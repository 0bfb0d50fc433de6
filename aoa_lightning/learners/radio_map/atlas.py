"""Radio maps of several periods, and the posterior over all their points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoa_lightning.io.scans import Scans, join, unique_rows
from aoa_lightning.learners.radio_map.kernel import FLOOR_GAP_M, nearest, tally
from aoa_lightning.learners.radio_map.smoothing import Smoother
from aoa_lightning.learners.radio_map.sparse import Sparse
from aoa_lightning.threads import in_threads

_POINTS_PER_PLACE = 12
_MARGIN_SPACINGS, _CORNER_SPACINGS, _CORNERS = 0.3, 3.0, 17
_CELLS_PER_BLOCK = 1 << 21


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
        parts = np.split(places, cuts), np.split(scans.rss_db, cuts)
        periods = [tally(own, rss_db, self.weak_db) for own, rss_db in zip(*parts, strict=True)]
        grid = _points(unique_rows(places)[0], points, rng)
        smoother = Smoother(periods, grid)
        covered = smoother.covered
        weights = np.empty((len(self.access_points), 3, covered.sum()), np.float32)
        block = max(8, _CELLS_PER_BLOCK // (len(periods) * max(len(grid), len(places))))

        def fit(start: int) -> np.ndarray:
            own = slice(start, start + block)
            m, v, p = (field[covered].T for field in smoother.fields(own))
            terms = [np.log(p / (1 - p)) - np.log(v) / 2 - m * m / (2 * v), m / v, -1 / (2 * v)]
            weights[own] = np.stack(terms, axis=1) / temperature
            return (np.log1p(-p).sum(axis=0) / temperature).astype(np.float32)

        self.bias = np.sum(in_threads(fit, range(0, len(weights), block)), axis=0)
        self.weights = weights.reshape(-1, covered.sum())

        grid = grid[np.nonzero(covered)[1]]
        on_floor = np.round(grid[:, 2:] / FLOOR_GAP_M) == np.arange(len(self.floors))
        squares = (grid[:, :2] ** 2).sum(axis=1)
        self.statistics = np.column_stack([grid[:, :2], squares, on_floor]).astype(np.float32)

    def posterior(self, scans: Scans) -> Posterior:
        """Where these scans were made. The time grows with the readings, not the access points."""
        readings = Sparse.of_readings(scans.aligned(self.access_points).rss_db)
        level = readings.values - self.weak_db[readings.columns]
        features = readings.expanded(np.ones_like(level), level, level**2)
        lowest = np.full(len(scans), -1e30)
        sums = features.exp_sums(self.weights, self.bias, self.statistics, lowest)
        means = sums[:, :3].astype(float) / sums[:, 3:].sum(axis=1, keepdims=True)
        spread_m = np.sqrt(np.maximum(means[:, 2] - (means[:, :2] ** 2).sum(axis=1), 0))
        floor = self.floors[sums[:, 3:].argmax(axis=1)]
        return Posterior(means[:, :2] + self.origin_m, floor, spread_m, np.diff(readings.starts))


def _weak_db(rss_db: np.ndarray) -> np.ndarray:
    """The tenth percentile of each access point's readings."""
    _, columns, levels = Sparse.of_readings(rss_db)
    counts = np.bincount(columns, minlength=rss_db.shape[1])
    by_level = np.argsort(levels)
    narrow = columns[by_level].astype(np.min_scalar_type(len(counts)))  # sorts by radix
    return levels[
        by_level[np.argsort(narrow, kind="stable")[counts.cumsum() - counts + counts // 10]]
    ]


def _points(places: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A square lattice over the triangles between neighbouring places, and a margin around them."""
    count = min(most, _POINTS_PER_PLACE * len(places))
    distance, index = nearest(places, places, _CORNERS)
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
