"""Which channel is which element, and which of them work."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array


def map_channels(cov: Any, channels: ArrayLike) -> Any:
    """Put covariances [..., C, C] in element order: element m is wired to ``channels[m]``."""
    order = checks.selection("channels", channels, cov.shape[-1]).tolist()
    return cov[..., order, :][..., order]


def mask_antennas(cov: Any, array: Array, keep: ArrayLike) -> tuple[Any, Array]:
    """Keep some antennas, given as booleans or indices, in both covariances and array."""
    return map_channels(cov, keep), array.subset(keep)


def dead_antennas(cov: Any, below_db: float = 20.0) -> Any:
    import numpy as np

    power = np.nan_to_num(np.einsum("...ii->...i", cov).real, posinf=0)
    return power <= np.median(power, axis=-1, keepdims=True) * 10 ** (-below_db / 10)
