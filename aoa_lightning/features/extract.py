"""From recordings to a feature table, in one pass over each."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aoa_lightning import doa
from aoa_lightning.doa.checks import MAX_ELEMENTS
from aoa_lightning.errors import InputError
from aoa_lightning.features import stream
from aoa_lightning.features.covariance import (
    LogCovariance,
    log_covariance,
    log_spectrum,
    panel_spectrum,
    upper_triangle,
)
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.recording import Recording

POOLED_KINDS = ("bearing", "covariance", "spectrum")
_NOISE_WINDOWS, _MAX_NOISE_SAMPLES = 8, 5000


@dataclass
class Extracted:
    """One recording's float32 features ``[windows, width]`` by kind, and what was amiss."""

    features: dict[str, np.ndarray]
    notes: list[str]


class Extractor:
    """Computes features for recordings of one layout.

    Args:
        layout: The array and its windows.
        kinds: Names from `doa.METHODS`, `POOLED_KINDS` and ``panel`` (see `FeatureTable`). By
            default MUSIC, ESPRIT where the geometry allows it, and `POOLED_KINDS`. An array that
            measures elevation adds ``<method>_elevation``.
        device: ``auto``, ``cpu`` or ``cuda``.
        extra: Further kinds.
    """

    def __init__(
        self,
        layout: Layout,
        kinds: Sequence[str] | None = None,
        device: str = "auto",
        extra: Sequence[str] = (),
    ) -> None:
        self.layout, self.device, self.array = layout, device, layout.array()
        self.keep = layout.kept_antennas()
        self.arrays = [self.array if row.all() else self.array.subset(row) for row in self.keep]
        esprit = ["esprit"] if all(map(_is_uniform_line, self.arrays)) else []
        self.kinds = list(dict.fromkeys([*(kinds or ["music", *esprit, *POOLED_KINDS]), *extra]))
        # An array too large for one covariance is cut into equal panels of whole rows.
        self.panels = next(
            count
            for count in range(1, layout.subarrays + 1)
            if layout.subarrays % count == 0 and layout.antennas <= count * MAX_ELEMENTS
        )
        known = [*doa.METHODS, *POOLED_KINDS, "panel"]
        if unknown := [kind for kind in self.kinds if kind not in known]:
            raise InputError(f"No features {unknown[0]!r}; choose from {', '.join(known)}")

    def __call__(
        self, recording: Recording, advance: Callable[[int], object] = lambda windows: None
    ) -> Extracted:
        """``advance`` hears of each chunk's windows, for a progress bar."""
        chunks, dead = [], []
        layout, rows = self.layout, self.layout.subarrays
        for csi in stream.chunks(recording, layout, self.panels if "panel" in self.kinds else rows):
            panel = self._panel(csi, layout) if "panel" in self.kinds else {}
            cov = stream.covariances(csi, layout, rows, self.device)
            del csi
            pooled = doa.pool(cov)
            chunks.append(
                self._angles(cov) | self._bearing(pooled) | self._logarithms(pooled) | panel
            )
            dead.append(doa.dead_antennas(pooled).reshape(len(cov), -1))
            advance(len(cov))
        features = {
            kind: np.concatenate([chunk[kind] for chunk in chunks], dtype=np.float32)
            for kind in chunks[0]
        }
        notes = [stream.cut_note(recording, self.layout), self._dead_note(np.concatenate(dead))]
        return Extracted(features, [n for n in (*notes, _invalid_note(features)) if n])

    def of_white_noise(self, kind: str, subcarriers: int) -> np.ndarray:
        """The mean ``spectrum`` or ``panel`` features ``[width]`` of noise alone."""
        samples = min(self.layout.window * subcarriers, _MAX_NOISE_SAMPLES)
        layout = replace(
            self.layout, window=samples, hop=samples, calibration=None, drop_subcarriers=None
        )
        shape = (layout.antennas, 1, _NOISE_WINDOWS * samples, 2)
        csi = np.random.default_rng(0).standard_normal(shape, np.float32).view("c8")[..., 0]
        if kind == "panel":
            return self._panel(csi, layout)[kind].mean(0)
        cov = stream.covariances(csi, layout, layout.subarrays, self.device)
        return self._logarithms(cov[:, :, 0])[kind].mean(0)

    def _panel(self, csi: np.ndarray, layout: Layout) -> dict[str, np.ndarray]:
        """An antenna that holds NaN counts as silent, so that it does not spoil all the rows."""
        cov = stream.covariances(csi, layout, self.panels, self.device)
        pooled = cov.mean(2)
        if not np.isfinite(pooled).all():
            pooled = np.where(np.isfinite(cov), cov, 0).mean(2)
        parts = [panel_spectrum(pooled[:, panel], self.array) for panel in range(self.panels)]
        return {"panel": np.mean(parts, axis=0)}

    def _angles(self, cov: np.ndarray) -> dict[str, np.ndarray]:
        parts = [(cov, self.array)]
        if not self.keep.all():
            rows = (doa.map_channels(cov[:, row], keep) for row, keep in enumerate(self.keep))
            parts = list(zip(rows, self.arrays, strict=True))
        features = {}
        for kind in (kind for kind in self.kinds if kind in doa.METHODS):
            found = [doa.METHODS[kind](part, array, device=self.device) for part, array in parts]
            features[kind] = np.hstack([f.angles_deg.reshape(len(cov), -1) for f in found])
            if all(f.elevation_deg is not None for f in found):
                elevations = [f.elevation_deg.reshape(len(cov), -1) for f in found]
                features[f"{kind}_elevation"] = np.hstack(elevations)
        return features

    def _bearing(self, pooled: np.ndarray) -> dict[str, np.ndarray]:
        if "bearing" not in self.kinds:
            return {}
        cov = pooled if self.layout.pool_rows is False else doa.pool(pooled)
        found = doa.music(cov, self.array, device=self.device)
        return {"bearing": found.angles_deg.reshape(len(cov), -1)}

    def _logarithms(self, pooled: np.ndarray) -> dict[str, np.ndarray]:
        kinds = [kind for kind in ("covariance", "spectrum") if kind in self.kinds]
        if not kinds:
            return {}
        # Each row takes its own logarithm, so rows need no common phase reference.
        logs = [log_covariance(pooled[:, row], keep) for row, keep in enumerate(self.keep)]
        if self.layout.pools_rows:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # a window with no valid row
                logs = [LogCovariance(*(np.nanmean(part, 0) for part in zip(*logs, strict=True)))]
        make = {"covariance": upper_triangle, "spectrum": lambda log: log_spectrum(log, self.array)}
        return {kind: np.hstack([make[kind](log) for log in logs]) for kind in kinds}

    def _dead_note(self, dead: np.ndarray) -> str | None:
        dead = dead[~dead.all(1)]  # a window with no live antenna is reported as invalid
        found = np.flatnonzero((dead.sum(0) > len(dead) / 2) & self.keep.ravel()).tolist()
        if not found:
            return None
        return f"dead antennas {found}; leave them out with `drop_antennas: {found}` in the layout"


def _invalid_note(features: dict[str, np.ndarray]) -> str | None:
    kind, values = next(iter(features.items()))
    invalid = np.isnan(values)
    if not invalid.any():
        return None
    return (
        f"{invalid.sum()} of {invalid.size} {kind} values are invalid, in {invalid.any(1).sum()} "
        f"of {len(values)} windows (NaN, silence, or a source outside sector_deg); they stay NaN"
    )


def _is_uniform_line(array: doa.Array) -> bool:
    steps = np.diff(array.positions_wavelengths, axis=0)
    return bool(np.allclose(steps, steps[0], atol=1e-6))
