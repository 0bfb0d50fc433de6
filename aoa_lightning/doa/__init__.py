"""Batched direction finding for any array, on the CPU or a CUDA GPU.

NumPy, CuPy and torch arrays go in, and the same kind comes out on the same device.
docs/direction-finding.md is the manual.
"""

from aoa_lightning.doa.antennas import dead_antennas, map_channels, mask_antennas
from aoa_lightning.doa.arrays import UCA, ULA, URA, Array, direction
from aoa_lightning.doa.calibration import Calibration, calibrate
from aoa_lightning.doa.estimators import (
    METHODS,
    Estimate,
    bartlett,
    capon,
    esprit,
    music,
    root_music,
    wideband,
)
from aoa_lightning.doa.selfcheck import self_check
from aoa_lightning.doa.smoothing import smooth
from aoa_lightning.doa.spectra import spectrum
from aoa_lightning.doa.statistics import count_sources, cramer_rao_deg
from aoa_lightning.doa.windows import (
    aoa_features,
    covariance,
    pool,
    row_covariances,
    windowed_covariance,
)

__all__ = [
    "METHODS", "UCA", "ULA", "URA", "Array", "Calibration", "Estimate", "aoa_features", "bartlett",
    "calibrate", "capon", "count_sources", "covariance", "cramer_rao_deg", "dead_antennas",
    "direction", "esprit", "map_channels", "mask_antennas", "music", "pool", "root_music",
    "row_covariances", "self_check", "smooth", "spectrum", "wideband", "windowed_covariance",
]  # fmt: skip
