"""Everything needed to turn files into features: storage, geometry, masks, calibration, windows."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from aoa_lightning import doa
from aoa_lightning.doa.arrays import SPEED_OF_LIGHT_M_S
from aoa_lightning.errors import InputError
from aoa_lightning.io.storage import Storage
from aoa_lightning.io.yamls import read_checked

MAX_ANTENNAS, MAX_COUNT = 65_536, 10**12
_MAX_SEPARATE_FEATURES = 256


@dataclass(frozen=True, kw_only=True)
class Layout(Storage):
    """The content of an array's YAML file. Antennas and subcarriers count from 0.

    Args:
        geometry: A line, circle or list of positions is repeated ``rows`` times, and each row
            gives its own angle. A rectangle is one array, and gives elevation too.
        rows: Row r holds the antennas from ``r * elements`` on.
        elements: Antennas in a row.
        spacing_wavelengths: Between neighbours of a line or rectangle.
        spacing_m: The same in metres; needs ``carrier_hz``.
        radius_wavelengths: Of a circle.
        radius_m: The same in metres; needs ``carrier_hz``.
        positions_m: x, y and optionally z of each element; needs ``carrier_hz``.
        carrier_hz: Sets the wavelength.
        sector_deg: The azimuths to search. Spacing above half a wavelength needs it.
        elevation_deg: The elevations to search, or one known elevation.
        channels: For each antenna, its channel in the file.
        subcarriers: How many the files have. By default, any number.
        cut: Cut a file with more antennas or subcarriers to size, instead of refusing it.
        drop_antennas: Antennas to leave out, such as dead ones.
        drop_subcarriers: Subcarriers to leave out, such as guards.
        calibration: A file that `doa.Calibration` saved, or gains as [real, imaginary] pairs.
        pool_rows: Average covariance features over the rows. By default, if they would
            otherwise number over 256. Set it to false for rows that stand apart.
        window: Snapshots in a window.
        hop: Snapshots from one window to the next. By default, half a window.
    """

    geometry: Literal["line", "rectangle", "circle", "positions"] = "line"
    rows: int = 1
    elements: int | None = None
    spacing_wavelengths: float | None = None
    spacing_m: float | None = None
    radius_wavelengths: float | None = None
    radius_m: float | None = None
    positions_m: list[list[float]] | None = None
    carrier_hz: float | None = None
    sector_deg: list[float] | None = None
    elevation_deg: float | list[float] | None = None
    channels: list[int] | None = None
    subcarriers: int | None = None
    cut: bool = False
    drop_antennas: list[int] | None = None
    drop_subcarriers: list[int] | None = None
    calibration: str | list[Any] | None = None
    pool_rows: bool | None = None
    window: int = 256
    hop: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("rows", "elements", "subcarriers", "window", "hop"):
            if (value := getattr(self, name)) is not None and not 1 <= value <= MAX_COUNT:
                raise InputError(f"{name} must be at least 1, and at most 10¹²; got {value}")
        if self.antennas > MAX_ANTENNAS:
            raise InputError(f"rows × elements must be at most {MAX_ANTENNAS}; got {self.antennas}")

    @property
    def step(self) -> int:
        """The hop in force."""
        return self.hop or max(self.window // 2, 1)

    @property
    def subarrays(self) -> int:
        """How many arrays give an angle each."""
        return 1 if self.geometry == "rectangle" else self.rows

    @property
    def antennas(self) -> int:
        return self.rows * (self.elements or len(self.positions_m or ()))

    @property
    def pools_rows(self) -> bool:
        if self.pool_rows is None:
            return self.antennas**2 > _MAX_SEPARATE_FEATURES * self.subarrays
        return self.pool_rows

    def array(self) -> doa.Array:
        """The geometry of one sub-array, before any antenna is dropped."""
        view: dict[str, Any] = {"sector_deg": self.sector_deg, "elevation_deg": self.elevation_deg}
        if self.carrier_hz is not None:
            view["carrier_hz"] = self.carrier_hz
        if self.geometry == "positions":
            if (
                not self.positions_m
                or not self.carrier_hz
                or self.elements not in (None, len(self.positions_m))
            ):
                raise InputError(
                    "geometry: positions needs carrier_hz, and positions_m for each element"
                )
            return doa.Array(self.positions_m, **view)
        if self.elements is None or self.positions_m:
            raise InputError(f"geometry: {self.geometry} needs elements, and takes no positions_m")
        if self.geometry == "circle":
            return doa.UCA(self.elements, self._wavelengths("radius"), **view)
        if self.geometry == "rectangle":
            return doa.URA(self.rows, self.elements, self._wavelengths("spacing"), **view)
        return doa.ULA(self.elements, self._wavelengths("spacing"), **view)

    def kept_antennas(self) -> np.ndarray:
        """Booleans ``[sub-arrays, M]``."""
        keep = _kept("drop_antennas", self.drop_antennas, self.antennas).reshape(self.subarrays, -1)
        if keep.sum(1).min() < 2:
            raise InputError(
                f"drop_antennas leaves row {keep.sum(1).argmin()} with fewer than two; to drop a "
                "whole row, lower rows and list the others' antennas in channels"
            )
        return keep

    def kept_subcarriers(self, subcarriers: int) -> np.ndarray:
        """Booleans ``[subcarriers]``."""
        return _kept("drop_subcarriers", self.drop_subcarriers, subcarriers)

    def gains(self) -> np.ndarray | None:
        """The calibration's complex gains."""
        if self.calibration is None:
            return None
        if isinstance(self.calibration, str):
            return np.asarray(doa.Calibration.load(Path(self.calibration)).gains)
        try:
            return np.array(self.calibration, float) @ [1, 1j]
        except (TypeError, ValueError):
            raise InputError("calibration must be a file, or [real, imaginary] pairs") from None

    def changed(self, **options: Any) -> "Layout":
        """A copy with the options that are not None."""
        return replace(self, **{k: v for k, v in options.items() if v is not None})

    def differences(self, other: Mapping[str, Any]) -> list[str]:
        """The options, of those that change features, whose values differ in ``other``."""
        free = {"hop", *asdict(Storage())}
        return [k for k, v in asdict(self).items() if k not in free and other.get(k) != v]

    def windowed(self, window: int | None = None, hop: int | None = None) -> "Layout":
        """A copy with other windows. Unless ``hop`` is given, they overlap by the same share."""
        if window is not None and hop is None and self.hop is not None:
            hop = max(1, self.hop * window // self.window)
        return self.changed(window=window, hop=hop)

    def _wavelengths(self, name: str) -> float:
        wavelengths, metres = getattr(self, f"{name}_wavelengths"), getattr(self, f"{name}_m")
        if metres is None and wavelengths is not None:
            return wavelengths
        if metres is None or wavelengths is not None or self.carrier_hz is None:
            raise InputError(
                f"a {self.geometry} needs either {name}_wavelengths, or {name}_m and carrier_hz"
            )
        return metres * self.carrier_hz / SPEED_OF_LIGHT_M_S


def _kept(name: str, dropped: list[int] | None, size: int) -> np.ndarray:
    """Booleans ``[size]``, False at the ``dropped`` indices."""
    keep = ~np.isin(np.arange(size), dropped or [])
    if not keep.any() or size - keep.sum() != len(set(dropped or ())):
        raise InputError(f"{name} {dropped} must lie in 0 to {size - 1}, and leave some")
    return keep


def read_layout(path: Path, base: Layout | None = None) -> Layout:
    """A YAML file's options over those of ``base``. A calibration file is read in at once."""
    from jsonargparse import ArgumentError, ArgumentParser

    if not path.is_file():
        raise InputError(f"{path} does not exist; `aoa inspect FILE` prints one to start from")
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Layout)
    try:
        text = read_checked(path).decode("utf-8-sig")
        given = parser.parse_string(text, defaults=False).as_dict() if text.strip() else {}
        layout = Layout(**asdict(base or Layout()) | given)
        if isinstance(layout.calibration, str):
            gains = np.asarray(
                replace(layout, calibration=str(path.parent / layout.calibration)).gains()
            )
            layout = replace(layout, calibration=np.stack([gains.real, gains.imag], -1).tolist())
        layout.array()
        layout.kept_antennas()
    except (ArgumentError, ValueError, TypeError, OverflowError) as error:
        cause = textwrap.shorten(str(error).removeprefix(str(path)), 400)
        raise InputError(f"{path}: {cause}") from error
    return layout


NOKIA = Layout(
    key="Hd_all", axes=["antenna", "subcarrier", "time"], rows=4, elements=16,
    spacing_wavelengths=0.5, subcarriers=50, cut=True, window=2000,
)  # fmt: skip
POWDER = Layout(
    key="output_samples_frame_*", axes=["row", "antenna", "time"], rows=6, elements=4,
    spacing_wavelengths=79.35 / 84.45, sector_deg=[-32.1, 32.1], window=128, hop=128,
)  # fmt: skip
# A sample is one snapshot, so its 100 subcarriers stand in for time. Each run of eight antennas
# is a line in all three arrays, and is short enough for the user to be in its far field.
KULEUVEN = Layout(
    axes=["antenna", "time"], rows=8, elements=8, spacing_m=0.07, carrier_hz=2.61e9,
    sector_deg=[-55, 55], pool_rows=False, window=100, hop=100,
)  # fmt: skip
