"""Minimax risk classifiers (Mazuelas et al.), written from their mathematics."""

from aoa_lightning.learners.mrc.estimators import CMRC, MRC

__all__ = ["CMRC", "MRC"]
