"""A layout's calibration, from a recording of one source in a known direction."""

from dataclasses import replace

import numpy as np

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.features.layout import Layout
from aoa_lightning.features.spectra import sampled_covariances
from aoa_lightning.io.recording import Recording

_WINDOWS = 100


def fit_calibration(
    recording: Recording, layout: Layout, azimuth_deg: float, elevation_deg: float | None = None
) -> doa.Calibration:
    """Gains ``[antennas]``, in place of any that the layout has. Dropped antennas get 1."""
    cov = sampled_covariances(recording, replace(layout, calibration=None), _WINDOWS)[1]
    keep = layout.kept_antennas()
    gains = np.ones(keep.shape, complex)
    for row, kept in enumerate(keep):
        part, array = doa.mask_antennas(cov[:, row], layout.array(), kept)
        try:
            gains[row, kept] = doa.calibrate(
                doa.pool(part), array, azimuth_deg, elevation_deg
            ).gains
        except InputError as error:
            raise InputError(
                f"{recording.name} cannot calibrate row {row}; list any dead antennas in "
                f"drop_antennas ({error})"
            ) from error
    return doa.Calibration(gains.ravel())
