"""Array geometry, and the directions in which to look.

An element at p has phase ``exp(+2jπ u·p / λ)``, where ``u = (cos el cos az, cos el sin az,
sin el)`` points at the source.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.line import Line, fit_line
from aoa_lightning.doa.plane import aliases
from aoa_lightning.errors import InputError

SPEED_OF_LIGHT_M_S = 299_792_458.0
UNIT_CARRIER_HZ = SPEED_OF_LIGHT_M_S  # a wavelength of 1 m, where only ratios matter
_LEAST_WAVELENGTHS = 1e-4

Span = tuple[float, float]


def direction(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> np.ndarray:
    """Unit vectors [..., 3] that point at the given angles."""
    az, el = map(np.radians, checks.broadcast(angles_deg=azimuth_deg, elevation_deg=elevation_deg))
    return np.stack([np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)], axis=-1)


class Array:
    """Elements at any positions.

    A line measures azimuth alone, in the half plane that faces +x (or +y). Any other array
    measures azimuth and elevation. A flat one cannot tell its two sides apart, so it looks at
    the side that faces +z (or else +x, or +y), unless the sector lies on the other side.

    Args:
        positions_m: [M, 3] or [M, 2] (z = 0), in the order of the data's channels.
        carrier_hz: The frequency that sets the wavelength.
        sector_deg: The (low, high) azimuths where the sources are.
        elevation_deg: The (low, high) elevations to search, or one known elevation, to estimate
            azimuth alone.
        resolution_deg: The step of the scan that finds peaks, before they are refined. Peaks
            under two steps apart merge. The default follows aperture and number of sources.
    """

    def __init__(
        self,
        positions_m: ArrayLike,
        carrier_hz: float,
        sector_deg: Span | None = None,
        elevation_deg: Span | float | None = None,
        resolution_deg: float | None = None,
    ) -> None:
        self.positions_m = checks.positions("positions_m", positions_m)
        checks.elements(len(self.positions_m))
        self.positions_m.flags.writeable = False
        self.carrier_hz = checks.positive("carrier_hz", carrier_hz)
        self.resolution_deg = resolution_deg and checks.positive("resolution_deg", resolution_deg)
        sector = None if sector_deg is None else checks.span("sector_deg", sector_deg, 360, 360)
        elevation = _elevation_span(elevation_deg)
        self._view: dict[str, Any] = {
            "sector_deg": sector, "elevation_deg": elevation, "resolution_deg": resolution_deg,
        }  # fmt: skip
        self.line: Line | None = None
        self.frame: np.ndarray | None = None  # a tilted flat array's own axes, the normal last
        self._choose_view(sector, elevation)
        view = (self.sector_deg, self.elevation_deg, self.frame is None, self.resolution_deg)
        self._key = (self.positions_m.tobytes(), self.carrier_hz, *view)

    def _choose_view(self, sector: Span | None, elevation: Span | None) -> None:
        positions = self.positions_wavelengths
        _, extents, axes = np.linalg.svd(positions - positions.mean(axis=0))
        if extents[0] < _LEAST_WAVELENGTHS:
            raise InputError(
                f"All elements are at one point, next to a wavelength of {self.wavelength_m:.3g} "
                "m: check that positions_m is in metres, and carrier_hz in Hz, not MHz or GHz."
            )
        rank = int((extents > 1e-4 * extents[0]).sum())
        fixed = elevation is not None and elevation[0] == elevation[1]
        if rank == 1:
            if elevation and not fixed:
                raise InputError(
                    "A line array cannot measure both azimuth and elevation: give elevation_deg "
                    "one value, or leave it out."
                )
            self.elevation_deg: Span = elevation or (0.0, 0.0)
            self.line = fit_line(positions, sector, self.elevation_deg[0])
            self.sector_deg: Span = self.line.sector_deg
            return
        self.sector_deg = sector or (-180.0, 180.0)
        self.elevation_deg = elevation or (-90.0, 90.0)
        if rank == 2:
            self._face_one_side(axes, sector, elevation)
            self._refuse_grating_lobes()

    def _face_one_side(self, axes: np.ndarray, sector: Span | None, elevation: Span | None) -> None:
        """Limit a flat array's view to one side of its plane, whose normal is ``axes[2]``."""
        normal = axes[2] if axes[2] @ [1e-3, 1e-6, 1] > 0 else -axes[2]
        if abs(normal[2]) > 1 - 1e-8:
            self.elevation_deg = elevation or (0.0, 90.0)
            both_sides = self.elevation_deg[0] < 0 < self.elevation_deg[1]
        elif abs(normal[2]) < 1e-4:
            facing = round(math.degrees(math.atan2(normal[1], normal[0])), 9)
            self.sector_deg = sector or (facing - 90, facing + 90)
            facing += 180 * round((sum(self.sector_deg) / 2 - facing) / 180)
            both_sides = max(abs(edge - facing) for edge in self.sector_deg) > 90 + 1e-6
        else:
            self.frame = None if sector or elevation else np.stack([*axes[:2], normal])
            both_sides = False
        if both_sides:
            raise InputError(
                "A flat array is ambiguous between its two sides: keep sector_deg and "
                f"elevation_deg to one of them, not {self.sector_deg} and {self.elevation_deg}."
            )

    def _refuse_grating_lobes(self) -> None:
        """Raise if two directions in view give the same phases on a flat lattice."""
        positions = self.positions_wavelengths
        az, el = np.linspace(*self.sector_deg, 181), np.linspace(*self.elevation_deg, 46)
        u = direction(az, el[:, None]).reshape(-1, 3)
        for twin in aliases(positions, u):
            if self._sees(twin).any():
                raise InputError(
                    "Elements more than half a wavelength apart make directions ambiguous (grating "
                    f"lobes) in {self}: narrow sector_deg or elevation_deg to hold only your "
                    "sources, and check that positions_m is in metres."
                )

    def _sees(self, u: np.ndarray) -> np.ndarray:
        az, el = (
            np.degrees(np.arctan2(u[:, 1], u[:, 0])),
            np.degrees(np.arcsin(u[:, 2].clip(-1, 1))),
        )
        low, high = self.sector_deg
        level = np.abs(el - el.clip(*self.elevation_deg)) < 1e-3
        return level & ((az - low) % 360 <= high - low)

    @property
    def num_elements(self) -> int:
        return len(self.positions_m)

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / self.carrier_hz

    @property
    def positions_wavelengths(self) -> np.ndarray:
        return self.positions_m / self.wavelength_m

    @property
    def measures_elevation(self) -> bool:
        return self.elevation_deg[0] < self.elevation_deg[1]

    @property
    def usual_elevation_deg(self) -> float:
        """The elevation that is meant where none is given."""
        return 0.0 if self.measures_elevation else self.elevation_deg[0]

    def steering(
        self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike | None = None
    ) -> np.ndarray:
        """The phases [..., M] of plane waves from the given angles [...]."""
        if elevation_deg is None:
            elevation_deg = self.usual_elevation_deg
        towards = direction(azimuth_deg, elevation_deg)
        return np.exp(2j * np.pi * towards @ self.positions_wavelengths.T)

    def subset(self, elements: ArrayLike) -> Array:
        """The array of some of the elements, given as a boolean mask or as indices."""
        kept = checks.selection("elements", elements, self.num_elements)
        return Array(self.positions_m[kept], self.carrier_hz, **self._view)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.num_elements} elements, sector_deg={self.sector_deg}, "
            f"elevation_deg={self.elevation_deg})"
        )


def check_array(array: Any) -> Array:
    if not isinstance(array, Array):
        raise InputError(
            f"array must be a doa.Array, such as doa.ULA(8), not {type(array).__name__}."
        )
    return array


def _elevation_span(elevation_deg: Any) -> Span | None:
    if elevation_deg is None:
        return None
    pair = (elevation_deg, elevation_deg) if np.ndim(elevation_deg) == 0 else elevation_deg
    return checks.span("elevation_deg", pair, 90, 180, may_be_empty=True)


class ULA(Array):
    """A uniform line along -y: element m has phase ``exp(-2jπ · spacing · m · sin θ)``.

    θ is the azimuth from broadside. A spacing above half a wavelength needs ``sector_deg``.
    ``carrier_hz`` matters only for wideband fusion and for calibration from positions.

    >>> ULA(4).steering(30.0).round(3) + 0
    array([ 1.+0.j,  0.-1.j, -1.+0.j,  0.+1.j])
    """

    def __init__(
        self,
        num_elements: int,
        spacing_wavelengths: float = 0.5,
        sector_deg: Span | None = None,
        *,
        carrier_hz: float = UNIT_CARRIER_HZ,
        **view: Any,
    ) -> None:
        step_m = _metres("spacing_wavelengths", spacing_wavelengths, carrier_hz)
        index = np.arange(checks.elements(num_elements))
        super().__init__(np.outer(index, [0, -step_m, 0]), carrier_hz, sector_deg, **view)


class URA(Array):
    """A rectangle of ``rows`` lines, each laid like a :class:`ULA`, numbered row by row.

    Rows are stacked along +z in ``plane="yz"`` (a wall panel that faces +x), or along +x in
    ``plane="xy"`` (lying flat). ``spacing_wavelengths`` is one number, or (between rows,
    between columns). Other keywords are :class:`Array`'s.
    """

    def __init__(
        self,
        rows: int,
        columns: int,
        spacing_wavelengths: float | Span = 0.5,
        *,
        plane: str = "yz",
        carrier_hz: float = UNIT_CARRIER_HZ,
        **view: Any,
    ) -> None:
        checks.elements(checks.count("rows", rows) * checks.count("columns", columns))
        stack = checks.choice("plane", plane, {"yz": [0, 0, 1], "xy": [1, 0, 0]})
        spacings = np.ravel(spacing_wavelengths)
        if len(spacings) not in (1, 2):
            raise InputError(f"spacing_wavelengths must be one or two numbers, not {spacings}.")
        row_m, column_m = (_metres("spacing_wavelengths", s, carrier_hz) for s in spacings[[0, -1]])
        row, column = np.divmod(np.arange(rows * columns), columns)
        positions = np.outer(row * row_m, stack) + np.outer(column * column_m, [0, -1, 0])
        super().__init__(positions, carrier_hz, **view)


class UCA(Array):
    """A level circle, with element m at azimuth ``360° · m / M``.

    Give ``elevation_deg=0`` to estimate azimuth alone. Other keywords are :class:`Array`'s.
    """

    def __init__(
        self,
        num_elements: int,
        radius_wavelengths: float,
        *,
        carrier_hz: float = UNIT_CARRIER_HZ,
        **view: Any,
    ) -> None:
        radius_m = _metres("radius_wavelengths", radius_wavelengths, carrier_hz)
        around_deg = 360 * np.arange(checks.elements(num_elements)) / num_elements
        super().__init__(radius_m * direction(around_deg), carrier_hz, **view)


def _metres(name: str, wavelengths: float, carrier_hz: float) -> float:
    wavelength_m = SPEED_OF_LIGHT_M_S / checks.positive("carrier_hz", carrier_hz)
    return checks.positive(name, wavelengths) * wavelength_m
