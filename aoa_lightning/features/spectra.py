"""MUSIC spectra of a recording, for people to look at."""

from typing import NamedTuple

import numpy as np

from aoa_lightning import doa
from aoa_lightning.features import stream
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.recording import Recording


class Spectra(NamedTuple):
    """``level_db`` is ``[windows, azimuths]``, 0 at each window's peak, NaN where invalid."""

    window: np.ndarray
    azimuth_deg: np.ndarray
    level_db: np.ndarray


def sampled_covariances(
    recording: Recording, layout: Layout, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``count`` evenly spaced windows: their indices, and ``[n, sub-arrays, M, M]``."""
    total = stream.count_windows(recording, layout)
    windows = np.unique(((np.arange(count) + 0.5) * total / count).astype(int))

    def one(start: int) -> np.ndarray:
        csi = stream.read(recording, layout, start, start + layout.window)
        return doa.pool(stream.covariances(csi, layout, layout.subarrays, "cpu"))

    try:
        return windows, np.concatenate([one(int(window) * layout.step) for window in windows])
    finally:
        recording.close()


def music_spectra(recording: Recording, layout: Layout, count: int) -> Spectra:
    """One source's spectrum, averaged in decibels over the sub-arrays; at its best elevation."""
    windows, cov = sampled_covariances(recording, layout, count)
    array, keep = layout.array(), layout.kept_antennas()
    azimuth_deg = np.linspace(*array.sector_deg, 361)
    elevations = np.linspace(*array.elevation_deg, 19 if array.measures_elevation else 1)
    rows = []
    for row, kept in enumerate(keep):
        part, subset = doa.mask_antennas(cov[:, row], array, kept)
        cuts = [doa.spectrum(part, subset, azimuth_deg, elevation) for elevation in elevations]
        rows.append(10 * np.log10(np.max(cuts, axis=0)))
    level_db = np.ma.masked_invalid(rows).mean(0).filled(np.nan)
    return Spectra(windows, azimuth_deg, level_db - level_db.max(1, keepdims=True))
