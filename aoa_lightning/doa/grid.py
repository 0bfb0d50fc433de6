"""What the peak search needs to know about an array. It is worked out once and kept.

Every spectrum is a quadratic form ``aᴴ Q a = c_0 + 2 Σ_l Re(c_l exp(2jπ b_l·u))``, where c_l sums
Q over the pairs of elements that lie the baseline b_l apart. A uniform line of M elements has
only M - 1 baselines, and wideband fusion is the same sum over more of them.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aoa_lightning.doa.arrays import Array, direction
from aoa_lightning.doa.line import Line
from aoa_lightning.errors import InputError

BLOCK = 8  # grid points that a kernel scans together
CANDIDATES = 132  # at most: twice the most sources, and a few
_FINE_DEG = {1: 0.05, 2: 1.5}  # by the number of angles
_TABLE_ENTRIES = 2**23
_MOST_POINTS, _MOST_PHASES = 2**22, 2**30
_INSET = 2e-5  # radians: the slope across it vanishes exactly in a flat array's plane


class Mesh(NamedTuple):
    """The grid's points (p, q): azimuth and elevation in radians, or a line's sine and 0."""

    columns: int
    rows: int
    wraps: int
    spherical: int
    p_first: float
    p_step: float
    p_low: float
    p_high: float
    q_first: float
    q_step: float
    q_low: float
    q_high: float
    cell: float


@dataclass(frozen=True, eq=False)
class Grid:
    baselines: np.ndarray  # [L, 3], in wavelengths
    slack: np.ndarray  # [L]: how far a unit term can rise between a grid point and a peak
    elements: np.ndarray  # [S, M, 3], in the wavelengths of each frequency
    points: np.ndarray  # [G, 3], padded to whole blocks
    mesh: Mesh
    line: Line | None
    frame: np.ndarray | None  # rows are the search's axes, where they are not the world's

    @property
    def has_table(self) -> bool:
        return 2 * len(self.baselines) * len(self.points) <= 1.1 * _TABLE_ENTRIES  # with padding

    @functools.cached_property
    def table(self) -> np.ndarray:
        """[G / BLOCK, 2 L, BLOCK]: cos and -sin of each term at each point."""
        phases = math.tau * self.baselines @ self.points.reshape(-1, BLOCK, 3).swapaxes(1, 2)
        return np.stack([np.cos(phases), -np.sin(phases)], axis=2).reshape(len(phases), -1, BLOCK)

    def candidates(self, count: int) -> int:
        """How many of the grid's maxima to refine. In two angles, one ridge gives several."""
        return min(12 * count if count > 1 and self.mesh.rows > 1 else 2 * count + 4, CANDIDATES)

    def angles_deg(self, xp: Any, u: Any) -> Any:
        """Peaks [..., 3] -> [azimuths] or [azimuths, elevations], along a new last axis."""
        if self.line is not None:
            return self.line.azimuth_deg(xp, u[..., :1])
        u = u if self.frame is None else u @ xp.asarray(self.frame)
        centre = self.mesh.p_first + self.mesh.p_step * (self.mesh.columns - 1) / 2
        azimuth = xp.arctan2(u[..., 1], u[..., 0])
        azimuth -= 2 * math.pi * xp.rint((azimuth - centre) / (2 * math.pi))
        elevation = xp.arctan2(u[..., 2], xp.hypot(u[..., 0], u[..., 1]))
        return xp.degrees(xp.stack([azimuth, elevation], axis=-1))


def _elements(array: Array) -> np.ndarray:
    """Positions [M, 3] in wavelengths. A line is turned so that its sine is u's first part."""
    if array.line is None:
        return array.positions_wavelengths
    return np.outer(array.line.offsets, [-1, 0, 0])


@functools.lru_cache(maxsize=32)
def baselines_of(array: Array) -> tuple[np.ndarray, np.ndarray]:
    """The distinct baselines [1 + L, 3], zero first, and rows (i, j, l) with p_j - p_i = b_l."""
    points = _elements(array)
    between = (points[None] - points[:, None]).round(10) + 0.0
    side = between @ [1, math.e / 10, math.pi / 100]
    i, j = np.nonzero(side >= 0)
    _, first, index = np.unique(
        np.column_stack([side[i, j], between[i, j]]), axis=0, return_index=True, return_inverse=True
    )
    return between[i, j][first], np.column_stack([i, j, index.ravel()])


@functools.lru_cache(maxsize=8)
def make_grid(array: Array, fine: bool, ratios: tuple[float, ...], whole_line: bool) -> Grid:
    """A grid for frequencies at ``ratios`` of the carrier.

    One broad peak needs only a few points to a beam. ``fine`` is for peaks that may lie close.
    ``whole_line`` looks all round a uniform line, so that a source outside the sector is found
    where it is, and none of its side lobes passes for a source inside.
    """
    baselines = np.concatenate([ratio * baselines_of(array)[0][1:] for ratio in ratios])
    elements, line, frame = np.multiply.outer(ratios, _elements(array)), array.line, array.frame
    if line is not None and ratios != (1.0,):
        line = replace(line, spacing=None)
    if frame is not None:
        baselines, elements = baselines @ frame.T, elements @ frame.T
    lengths = 2 * math.pi * np.linalg.norm(baselines, axis=1)
    mesh = _affordable_mesh(array, line, fine, whole_line, lengths)
    _refuse_too_many(mesh.rows * mesh.columns, elements.size // 3, lengths.max() / math.tau)
    p = mesh.p_first + mesh.p_step * np.arange(mesh.columns)
    q = mesh.q_first + mesh.q_step * np.arange(mesh.rows)
    u = np.outer(p, [1, 0, 0]) if line else direction(np.degrees(p), np.degrees(q)[:, None])
    points = np.resize(u, (-(-u.size // (3 * BLOCK)) * BLOCK, 3))
    # A peak on a limit has a slope, so the bound is first order there.
    limited = math.isfinite(mesh.p_low) or mesh.rows > 1
    slack = (lengths**2 + lengths) * mesh.cell**2 / 4 + limited * lengths * mesh.cell * 0.71
    return Grid(baselines, slack, elements, points, mesh, line, frame)


def _affordable_mesh(
    array: Array, line: Line | None, fine: bool, whole_line: bool, lengths: np.ndarray
) -> Mesh:
    angles = 1 + array.measures_elevation
    coarse = min(angles * 0.6 / lengths.max(), 0.12)
    step = min(coarse, math.radians(_FINE_DEG[angles])) if fine else coarse
    if array.resolution_deg:
        step = coarse = min(coarse, math.radians(array.resolution_deg))
    while True:
        mesh = _line_mesh(line, step, whole_line) if line else _sphere_mesh(array, step)
        if 2 * len(lengths) * mesh.rows * mesh.columns <= _TABLE_ENTRIES or step >= coarse:
            return mesh
        step = min(1.25 * step, coarse)


def _refuse_too_many(points: int, phases: int, width_wavelengths: float) -> None:
    if points > _MOST_POINTS or points * phases > _MOST_PHASES:
        raise InputError(
            f"{points:,} directions, with {phases:,} phases each, are too many to search (the "
            f"array is {width_wavelengths:.3g} wavelengths wide): check that positions_m is in "
            "metres, narrow sector_deg or elevation_deg, or use fewer subcarriers."
        )


def _axis(low: float, high: float, step: float, wraps: bool, inset: float) -> tuple[Any, ...]:
    """The number of cells, the first centre, the step, and the limits."""
    if low == high:
        return 1, low, 0.0, low, high
    count = max(math.ceil((high - low) / step), 4)
    step = (high - low) / count
    limits = (-math.inf, math.inf) if wraps else (low + inset, high - inset)
    return count, low + step / 2, step, *limits


def _line_mesh(line: Line, step: float, whole: bool) -> Mesh:
    """Look a little past the sector, so that a source outside it does not pass for its edge."""
    low, high = line.sines
    centre, period = (low + high) / 2, 1 / line.spacing if line.spacing else math.inf
    past = 2 if whole and line.spacing else 1.01 * line.margin
    low, high = max(low - past, -1.0), min(high + past, 1.0)
    wraps = high - low > period * (1 - 2e-3)
    if wraps:
        low, high = centre - period / 2, centre + period / 2
    columns, *p = _axis(low, high, step, wraps, 0.0)
    return Mesh._make([columns, 1, int(wraps), 0, *p, 0.0, 0.0, 0.0, 0.0, p[1]])


def _sphere_mesh(array: Array, step: float) -> Mesh:
    sector, elevation = array.sector_deg, array.elevation_deg
    if array.frame is not None:
        sector, elevation = (-180.0, 180.0), (0.0, 90.0)
    wraps = sector[1] - sector[0] >= 360
    columns, *p = _axis(math.radians(sector[0]), math.radians(sector[1]), step, wraps, _INSET)
    rows, *q = _axis(math.radians(elevation[0]), math.radians(elevation[1]), step, False, _INSET)
    if wraps and rows > 1:  # a pole is then no limit
        q[2:] = -math.inf if elevation[0] == -90 else q[2], math.inf if elevation[1] == 90 else q[3]
    return Mesh._make([columns, rows, int(wraps), 1, *p, *q, max(p[1], q[1])])
