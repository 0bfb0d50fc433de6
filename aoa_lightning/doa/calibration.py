"""The gain and phase of each receiver chain, fitted on sources in known places."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import UNIT_CARRIER_HZ, Array, check_array
from aoa_lightning.doa.devices import placed
from aoa_lightning.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Calibration:
    """Channel m records ``gains[..., m]`` times what an ideal element would.

    Leading axes, such as rows or subcarriers, broadcast against the data's batch axes.
    """

    gains: np.ndarray

    def __post_init__(self) -> None:
        gains = np.array(self.gains, np.complex128)
        if gains.ndim < 1 or not (np.isfinite(gains) & (gains != 0)).all():
            raise InputError("gains must be finite and non-zero, [..., M]: mask dead antennas.")
        object.__setattr__(self, "gains", gains)

    def apply(self, cov: Any) -> Any:
        """Correct covariances [..., M, M]. This is much less work than correcting samples."""
        return self._divide(cov, "cov", self.gains[..., None] * self.gains[..., None, :].conj())

    def apply_to_samples(self, x: Any) -> Any:
        """Correct samples [..., M, T]."""
        return self._divide(x, "x", self.gains[..., None])

    def _divide(self, x: Any, name: str, gains: np.ndarray) -> Any:
        with placed(x) as job:
            checks.complex_valued(name, job.data)
            shape = tuple(job.data.shape)
            sizes = zip(gains.shape[::-1], shape[::-1], strict=False)
            if len(shape) < gains.ndim or any(ours not in (1, theirs) for ours, theirs in sizes):
                raise InputError(
                    f"A calibration with gains of shape {self.gains.shape} does not fit {name} of "
                    f"shape {shape}: use the one made for this array, before masking antennas."
                )
            return job.restore(job.data * job.xp.asarray((1 / gains).astype(job.data.dtype)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON text, atomically."""
        path, gains = Path(path), self.gains
        content = {"format_version": FORMAT_VERSION, "real": gains.real, "imag": gains.imag}
        text = json.dumps(content, default=np.ndarray.tolist) + "\n"
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file, such as gains.json.")
        partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write the calibration {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Calibration:
        try:
            content = json.loads(Path(path).read_text(encoding="utf-8"))
            if (version := content["format_version"]) <= FORMAT_VERSION:
                return cls(np.array(content["real"]) + 1j * np.array(content["imag"]))
        except OSError as error:
            raise InputError(f"Cannot read the calibration {path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, or was not written by Calibration.save."
            ) from error
        raise InputError(f"{path} has format {version}: upgrade aoa-lightning to read it.")


def calibrate(
    cov: Any,
    array: Array,
    angles_deg: ArrayLike | None = None,
    elevation_deg: ArrayLike | None = None,
    *,
    positions_m: ArrayLike | None = None,
) -> Calibration:
    """Fit gains from N recordings, each of one source at a known angle or position.

    Dividing a covariance by its source's ``a aᴴ`` leaves ``g gᴴ`` plus noise, so g is the leading
    eigenvector of their mean. Gains have a mean power of 1, and the first has phase 0.

    Args:
        cov: [M, M], or [N, ..., M, M]. Axes after the first get gains of their own.
        angles_deg: The azimuths [N], with ``elevation_deg`` if the sources are not level.
        positions_m: Instead of angles, [N, 3] in the array's frame. Wavefronts are then spherical.
    """
    expected = _expected(check_array(array), angles_deg, elevation_deg, positions_m)
    with placed(cov, "cpu") as job:
        checks.covariances(job.data, array.num_elements)
        data = (job.data[None] if job.data.ndim == 2 else job.data).astype(np.complex128)
    if len(expected) not in (1, len(data)) or not data.size:
        raise InputError(
            f"Give one known source for each recording: got {len(expected)} for cov of shape "
            f"{data.shape}."
        )
    power = data.diagonal(0, -2, -1).real
    bad = ~(np.isfinite(data).all(axis=(-1, -2)) & (power.sum(axis=-1) > 0))
    if bad.any():
        raise InputError(
            f"Recording {np.argwhere(bad)[0, 0]} is silent or not finite: leave it out of cov."
        )
    a = np.expand_dims(expected, tuple(range(1, data.ndim - 2)))
    aligned = data / (a[..., None] * a[..., None, :].conj()) / power.sum(axis=-1)[..., None, None]
    gains = np.linalg.eigh(aligned.mean(axis=0))[1][..., -1] * np.sqrt(array.num_elements)
    if (deaf := np.abs(gains) < 0.01).any():
        raise InputError(
            f"Antenna {np.argwhere(deaf)[0, -1]} does not hear the source: take it out with "
            "doa.mask_antennas, then calibrate."
        )
    return Calibration(gains * np.exp(-1j * np.angle(gains[..., :1])))


def _expected(array: Array, angles_deg: Any, elevation_deg: Any, positions_m: Any) -> np.ndarray:
    """What ideal elements would record, [N, M]."""
    if (angles_deg is None) == (positions_m is None):
        raise InputError("Give either angles_deg or positions_m, to say where the sources are.")
    if positions_m is None:
        return array.steering(angles_deg, elevation_deg).reshape(-1, array.num_elements)
    if array.carrier_hz == UNIT_CARRIER_HZ:
        raise InputError("Calibration from positions needs the array's size: give it carrier_hz.")
    sources = np.atleast_2d(checks.numbers("positions_m", positions_m))
    sources = checks.positions("positions_m", sources)
    range_m = np.linalg.norm(sources[:, None] - array.positions_m, axis=-1)
    if not range_m.all():
        raise InputError("A source lies exactly on an element: check positions_m.")
    spreading = range_m.mean(axis=1, keepdims=True) / range_m
    return spreading * np.exp(-2j * np.pi * range_m / array.wavelength_m)
