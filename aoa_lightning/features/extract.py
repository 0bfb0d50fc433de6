"""From recordings to a feature table, in one pass over each."""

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
_DEAD = "dead"  # the key under which dead antennas travel with the features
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
        self.parts = _panels(layout) if "panel" in self.kinds else layout.subarrays
        known = [*doa.METHODS, *POOLED_KINDS, "panel"]
        if unknown := [kind for kind in self.kinds if kind not in known]:
            raise InputError(f"No features {unknown[0]!r}; choose from {', '.join(known)}")

    def __call__(self, recording: Recording) -> Extracted:
        return self.together([recording])[0]

    def together(
        self, recordings: Sequence[Recording], advance: Callable[[int], object] = lambda _: None
    ) -> list[Extracted]:
        """The features of recordings with the same subcarriers. Short ones share each step.

        ``advance`` hears of the windows that are done, for a progress bar.
        """
        blocks = []
        for cov in stream.covariance_blocks(recordings, self.layout, self.parts, self.device):
            blocks.append(self._features(cov))
            advance(len(cov))
        joined = {kind: np.concatenate([block[kind] for block in blocks]) for kind in blocks[0]}
        found, stop = [], 0
        for recording in recordings:
            start, stop = stop, stop + stream.count_windows(recording, self.layout)
            own = {kind: values[start:stop] for kind, values in joined.items()}
            dead = self._dead_note(own.pop(_DEAD))
            notes = (stream.cut_note(recording, self.layout), dead, _invalid_note(own))
            found.append(Extracted(own, [note for note in notes if note]))
        return found

    def of_white_noise(self, kind: str, subcarriers: int) -> np.ndarray:
        """The mean ``spectrum`` or ``panel`` features ``[width]`` of noise alone."""
        samples = min(self.layout.window * subcarriers, _MAX_NOISE_SAMPLES)
        layout = replace(
            self.layout, window=samples, hop=samples, calibration=None, drop_subcarriers=None
        )
        shape = (layout.antennas, 1, _NOISE_WINDOWS * samples, 2)
        csi = np.random.default_rng(0).standard_normal(shape, np.float32).view("c8")[..., 0]
        alone = Extractor(layout, [kind], self.device)
        return alone._features(stream.covariances(csi, layout, alone.parts))[kind].mean(0)

    def _features(self, cov: np.ndarray) -> dict[str, np.ndarray]:
        """From the covariances ``[W, parts, S, N, N]``, whose diagonal blocks are the rows'."""
        rows = _diagonal_blocks(cov, self.array.num_elements)
        pooled = doa.pool(rows)
        found = self._angles(rows) | self._bearing(pooled) | self._logarithms(pooled)
        found = {kind: x.astype(np.float32) for kind, x in (found | self._panel(cov)).items()}
        return found | {_DEAD: doa.dead_antennas(pooled).reshape(len(cov), -1)}

    def _panel(self, cov: np.ndarray) -> dict[str, np.ndarray]:
        """An antenna that holds NaN counts as silent, so that it does not spoil all the rows."""
        if "panel" not in self.kinds:
            return {}
        pooled = cov.mean(2)
        if not np.isfinite(pooled).all():
            pooled = np.where(np.isfinite(cov), cov, 0).mean(2)
        parts = [panel_spectrum(pooled[:, panel], self.array) for panel in range(self.parts)]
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
            logs = [LogCovariance(*map(_valid_mean, zip(*logs, strict=True)))]
        make = {"covariance": upper_triangle, "spectrum": lambda log: log_spectrum(log, self.array)}
        return {kind: np.hstack([make[kind](log) for log in logs]) for kind in kinds}

    def _dead_note(self, dead: np.ndarray) -> str | None:
        dead = dead[~dead.all(1)]  # a window with no live antenna is reported as invalid
        found = np.flatnonzero((dead.sum(0) > len(dead) / 2) & self.keep.ravel()).tolist()
        if not found:
            return None
        return f"dead antennas {found}; leave them out with `drop_antennas: {found}` in the layout"


@np.errstate(invalid="ignore")
def _valid_mean(rows: Sequence[np.ndarray]) -> np.ndarray:
    """NaN where no row is valid. `np.nanmean` would warn, and threads share warning filters."""
    return np.nansum(rows, 0) / np.sum(~np.isnan(rows), 0, dtype=rows[0].real.dtype)


def _panels(layout: Layout) -> int:
    """An array too large for one covariance is cut into so many equal panels of whole rows."""
    rows = layout.subarrays
    fitting = (n for n in range(1, rows) if rows % n == 0 and layout.antennas <= n * MAX_ELEMENTS)
    return next(fitting, rows)


def _diagonal_blocks(cov: np.ndarray, size: int) -> np.ndarray:
    """``[W, parts, S, n · size, n · size]`` -> ``[W, parts · n, S, size, size]``."""
    windows, parts, subcarriers, count = *cov.shape[:3], cov.shape[3] // size
    blocks = cov.reshape(windows, parts, subcarriers, count, size, count, size)
    own = np.ascontiguousarray(np.einsum("wpsrirj->wprsij", blocks))
    return own.reshape(windows, -1, subcarriers, size, size)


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
