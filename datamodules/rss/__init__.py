"""Surveys of received signal strength, period by period."""

from aoa_lightning.datamodules.rss.base import RSSDataModule
from aoa_lightning.datamodules.rss.simulated import SimulatedRSS
from aoa_lightning.datamodules.rss.table import FingerprintTable
from aoa_lightning.datamodules.rss.uji import UJILongTerm

__all__ = ["FingerprintTable", "RSSDataModule", "SimulatedRSS", "UJILongTerm"]
