"""Batched direction finding."""

from aoa_lightning.doa._plain import *  # noqa: F403
from aoa_lightning.doa.antennas import dead_antennas, map_channels, mask_antennas
from aoa_lightning.doa.arrays import UCA, ULA, URA, Array, direction
