"""From recordings to a feature table, in one pass over each."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.features import stream
from aoa_lightning.features.covariance import (
    LogCovariance,
    log_covariance,
    log_spectrum,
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
        kinds: Names from `doa.METHODS`, and `POOLED_KINDS` (see `FeatureTable`). By default MUSIC,
            ESPRIT where the geometry allows it, and the pooled ones. An array that measures
            elevation adds ``<method>_elevation``.
        device: ``auto``, ``cpu`` or ``cuda``.
    """

    def __init__(
        self, layout: Layout, kinds: Sequence[str] | None = None, device: str = "auto"
    ) -> None:
        self.layout, self.device, self.array = layout, device, layout.array()
        self.keep = layout.kept_antennas()
        self.arrays = [self.array if row.all() else self.array.subset(row) for row in self.keep]
        esprit = ["esprit"] if all(map(_is_uniform_line, self.arrays)) else []
        self.kinds = list(dict.fromkeys(kinds or ["music", *esprit, *POOLED_KINDS]))
        known = [*doa.METHODS, *POOLED_KINDS]
        if unknown := [kind for kind in self.kinds if kind not in known]:
            raise InputError(f"No features {unknown[0]!r}; choose from {', '.join(known)}")

    def __call__(
        self, recording: Recording, advance: Callable[[int], object] = lambda windows: None
    ) -> Extracted:
        """``advance`` hears of each chunk's windows, for a progress bar."""
        chunks, dead = [], []
        for cov in stream.covariances(recording, self.layout, self.device):
            pooled = doa.pool(cov)
            chunks.append(self._angles(cov) | self._bearing(pooled) | self._logarithms(pooled))
            dead.append(doa.dead_antennas(pooled).reshape(len(cov), -1))
            advance(len(cov))
        features = {
            kind: np.concatenate([chunk[kind] for chunk in chunks], dtype=np.float32)
            for kind in chunks[0]
        }
        notes = [stream.cut_note(recording, self.layout), self._dead_note(np.concatenate(dead))]
        return Extracted(features, [n for n in (*notes, _invalid_note(features)) if n])

    def of_white_noise(self, kind: str, subcarriers: int) -> np.ndarray:
        """The mean ``covariance`` or ``spectrum`` features ``[width]`` of noise alone."""
        rng = np.random.default_rng(0)
        shape = (*self.keep.shape, min(self.layout.window * subcarriers, _MAX_NOISE_SAMPLES), 2)
        cov = [
            doa.covariance((rng.normal(size=shape) @ [1, 1j]).astype("c8"))
            for _ in range(_NOISE_WINDOWS)
        ]
        return self._logarithms(np.stack(cov))[kind].mean(0)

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
        cov = np.where(self.keep[:, :, None] & self.keep[:, None, :], pooled, 0)
        if self.layout.pool_rows is not False:
            cov = doa.pool(cov)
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
        found = np.flatnonzero((dead.mean(0) > 0.5) & self.keep.ravel()).tolist()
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
