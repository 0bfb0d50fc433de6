"""What is special about elements on one line: they see only the sine of one angle."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError

_MAX_LAG = 255
_ALIAS_SLACK = 1.005  # half a wavelength stays legal when it was computed with c = 3e8


@dataclass(frozen=True, eq=False)
class Line:
    """A line array whose element m has phase ``exp(-2jπ · offsets[m] · s)``.

    Here ``s = sin(azimuth - broadside)``. If the elements lie on a lattice, ``offsets`` is
    ``spacing * lags`` and the phases repeat in s with period ``1 / spacing``.
    """

    offsets: np.ndarray
    broadside_deg: float
    sector_deg: tuple[float, float]
    spacing: float | None
    lags: np.ndarray | None

    @cached_property
    def sines(self) -> tuple[float, float]:
        """The sector's edges in s."""
        low, high = (math.sin(math.radians(a - self.broadside_deg)) for a in self.sector_deg)
        return low, high

    @cached_property
    def margin(self) -> float:
        """How far in s noise may push an estimate past the sector: an eighth of a beam."""
        return 0.125 / float(self.offsets.max())

    def azimuth_deg(self, xp: Any, sine: Any) -> Any:
        """Turn s into an azimuth: its alias in the sector, a near edge, or else NaN."""
        low, high = self.sines
        if self.spacing is not None:
            sine = sine - xp.rint((sine - (low + high) / 2) * self.spacing) / self.spacing
        inside = xp.minimum(xp.maximum(sine, low), high)
        inside = xp.where(abs(sine - inside) < self.margin, inside, math.nan)
        return xp.degrees(xp.arcsin(inside)) + self.broadside_deg


def fit_line(
    positions: np.ndarray, sector_deg: tuple[float, float] | None, elevation_deg: float
) -> Line:
    """Describe collinear ``positions`` [M, 3], in wavelengths, for sources at one elevation."""
    centred = positions - positions.mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False)[2][0]
    if math.hypot(axis[0], axis[1]) * math.cos(math.radians(elevation_deg)) < 1e-6:
        raise InputError(
            "A vertical line of elements, or one under its source, cannot measure azimuth: "
            "lay it along y, and read the angle from broadside."
        )
    facing = sum(sector_deg) / 2 if sector_deg else 1e-6
    broadside = math.degrees(math.atan2(axis[1], axis[0])) + 90
    broadside = round(broadside - 180 * round((broadside - facing) / 180), 9)
    sector = sector_deg or (broadside - 90, broadside + 90)
    if max(abs(edge - broadside) for edge in sector) > 90 + 1e-6:
        raise InputError(
            f"A line array is ambiguous between front and back: sector_deg={sector} must lie "
            f"within ({broadside - 90:g}, {broadside + 90:g}) or the opposite half."
        )
    along = np.array([math.sin(math.radians(broadside)), -math.cos(math.radians(broadside)), 0])
    offsets = centred @ along * math.cos(math.radians(elevation_deg))
    offsets -= offsets.min()
    line = Line(offsets, broadside, sector, *_lattice(offsets))
    _refuse_grating_lobes(line)
    return line


def _lattice(offsets: np.ndarray) -> tuple[float | None, np.ndarray | None]:
    """Find the widest spacing of which all offsets are whole multiples."""
    gaps = np.diff(np.sort(offsets))
    nearest = gaps[gaps > 1e-9].min()
    for parts in (1, 2, 3, 4):
        steps = round(parts * offsets.max() / nearest)
        spacing = float(offsets.max() / steps)
        lags = np.rint(offsets / spacing)
        if steps <= _MAX_LAG and np.abs(offsets - lags * spacing).max() < 0.008 * spacing:
            return spacing, lags.astype(np.int64)
    return None, None


def _refuse_grating_lobes(line: Line) -> None:
    low, high = line.sines
    if line.spacing is not None and (high - low) * line.spacing > _ALIAS_SLACK:
        half = math.floor(10 * math.degrees(math.asin(0.5 / line.spacing))) / 10
        raise InputError(
            f"Elements {line.spacing:.3g} wavelengths apart make angles ambiguous (grating lobes) "
            f"between {line.sector_deg[0]:g}° and {line.sector_deg[1]:g}°: give a narrower "
            f"sector_deg=(low, high) that holds your sources, such as "
            f"({line.broadside_deg - half:g}, {line.broadside_deg + half:g})."
        )
