"""Recordings of antenna arrays, as tables of features."""

from aoa_lightning.datamodules.array.base import ArrayDataModule, Split
from aoa_lightning.datamodules.array.files import ArrayFiles
from aoa_lightning.datamodules.array.measured import KULeuvenCSI, NokiaCSI, PowderIQ
from aoa_lightning.datamodules.array.simulated import SimulatedCampus

__all__ = [
    "ArrayDataModule",
    "ArrayFiles",
    "KULeuvenCSI",
    "NokiaCSI",
    "PowderIQ",
    "SimulatedCampus",
    "Split",
]
