"""Propagation paths in an industrial hall, with up to four walls around a jammer.

Mirror images give the paths with up to two reflections, and fixed scatterers add one path each.
A path loses `WALL_LOSS_DB` at every wall that it passes through.
"""

import math
from collections.abc import Iterator
from itertools import pairwise, permutations
from typing import Any, NamedTuple

import numpy as np

JAMMER_M = np.array([0.0, 0.0, 1.0])
GRID_CENTRES_M = 2.5 * np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
HALL_M = np.array([[-38.0, -8.0, 0.0], [7.0, 22.0, 9.0]])
HALL_REFLECTIONS = (-0.7, -0.7, -0.05)  # metal sides; floor and roof scatter most of it away
WALL_DISTANCE_M, WALL_WIDTH_M, WALL_HEIGHT_M = 0.9, 1.3, 3.5
WALL_REFLECTION, WALL_LOSS_DB = -0.25, 35.0
SCATTERERS, CROSS_SECTION_M2 = 16, 1.0


class Surface(NamedTuple):
    """The plane ``normal · x = offset_m``. A wall is a vertical rectangle in it."""

    normal: np.ndarray
    offset_m: float
    reflection: float
    is_wall: bool = False

    def mirror(self, point_m: np.ndarray) -> np.ndarray:
        return point_m - 2 * (point_m @ self.normal - self.offset_m) * self.normal

    def hit(self, start_m: np.ndarray, end_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where segments meet the plane, ``[N, 3]``, and whether they cross the surface."""
        before, after = (point @ self.normal - self.offset_m for point in (start_m, end_m))
        crosses = before * after < -1e-9
        share = before / np.where(crosses, before - after, 1.0)
        # Coordinates first: NumPy is slow along an axis of three.
        starts_m, ends_m = np.atleast_2d(start_m).T, np.atleast_2d(end_m).T
        point_m = (starts_m + share * np.subtract(ends_m, starts_m, order="C")).T
        if self.is_wall:
            along_m = point_m[..., 0] * self.normal[1] - point_m[..., 1] * self.normal[0]
            crosses = (
                crosses & (np.abs(along_m) < WALL_WIDTH_M / 2) & (point_m[..., 2] < WALL_HEIGHT_M)
            )
        return point_m, crosses


class Paths(NamedTuple):
    """Path p has length ``lead_m[p] + |sources_m[p] − x|`` to a point x near receiver n."""

    sources_m: np.ndarray  # [P, 3]
    lead_m: np.ndarray  # [P]
    gains: np.ndarray  # [N, P], amplitude; the first path is the direct one
    los: np.ndarray  # [N]


def walls(count: int) -> list[Surface]:
    """Wall k stands across the line from the jammer to grid k."""
    toward = np.c_[GRID_CENTRES_M / np.hypot(*GRID_CENTRES_M.T)[:, None], np.zeros(4)]
    return [Surface(normal, WALL_DISTANCE_M, WALL_REFLECTION, True) for normal in toward[:count]]


def place_scatterers(rng: np.random.Generator) -> np.ndarray:
    """Machines and shelves, ``[SCATTERERS, 3]``, clear of the measured volume."""
    points_m = rng.uniform(HALL_M[0], HALL_M[1], size=(8 * SCATTERERS, 3))
    return points_m[np.abs(points_m[:, :2]).max(1) > 6][:SCATTERERS]


def trace(receivers_m: np.ndarray, wall_count: int, scatterers_m: np.ndarray) -> Paths:
    """All paths that reach any of ``receivers_m [N, 3]``."""
    blockers = walls(wall_count)
    found = [*_specular(receivers_m, blockers), *_scattered(receivers_m, blockers, scatterers_m)]
    sources_m, lead_m, gains = zip(*(path for path in found if path[2].any()), strict=True)
    los = _passage(JAMMER_M, receivers_m, blockers) == 1
    return Paths(np.array(sources_m), np.array(lead_m), np.stack(gains, 1), los)


_Path = tuple[np.ndarray, float, np.ndarray]


def _specular(receivers_m: np.ndarray, blockers: list[Surface]) -> Iterator[_Path]:
    surfaces = blockers + [
        Surface(np.eye(3)[axis], corner[axis], HALL_REFLECTIONS[axis])
        for corner in HALL_M
        for axis in range(3)
    ]
    for bounces in (order for count in range(3) for order in permutations(surfaces, count)):
        images_m = [JAMMER_M]
        for surface in bounces:
            images_m.append(surface.mirror(images_m[-1]))
        reached, corners_m = np.arange(len(receivers_m)), [receivers_m]
        for surface, image_m in zip(bounces[::-1], images_m[:0:-1], strict=True):
            point_m, crosses = surface.hit(image_m, corners_m[-1])
            reached = reached[crosses]
            corners_m = [corner_m.compress(crosses, 0) for corner_m in (*corners_m, point_m)]
        legs = pairwise([*corners_m, JAMMER_M])
        passages = (_passage(start, end, blockers) for end, start in legs)
        factors: list[Any] = [*(surface.reflection for surface in bounces), *passages]
        gain = np.zeros(len(receivers_m))
        gain[reached] = math.prod(factors) / np.linalg.norm(corners_m[0] - images_m[-1], axis=1)
        yield images_m[-1], 0.0, gain


def _scattered(
    receivers_m: np.ndarray, blockers: list[Surface], scatterers_m: np.ndarray
) -> Iterator[_Path]:
    for point_m in scatterers_m:
        lead_m = float(np.linalg.norm(point_m - JAMMER_M))
        lit = _passage(JAMMER_M, point_m, blockers) * np.sqrt(CROSS_SECTION_M2 / (4 * np.pi))
        spread = lead_m * np.linalg.norm(receivers_m - point_m, axis=1)
        yield point_m, lead_m, lit * _passage(point_m, receivers_m, blockers) / spread


def _passage(start_m: np.ndarray, end_m: np.ndarray, blockers: list[Surface]) -> np.ndarray:
    crossings = sum(wall.hit(start_m, end_m)[1] for wall in blockers)
    return (10 ** (-WALL_LOSS_DB * np.arange(len(blockers) + 1) / 20))[crossings]
