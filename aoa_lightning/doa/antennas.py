"""Which channel is which element, and which of them work."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array, check_array
from aoa_lightning.doa.devices import placed


def map_channels(cov: Any, channels: ArrayLike) -> Any:
    """Put covariances [..., C, C] in element order: element m is wired to ``channels[m]``."""
    return _take(cov, "channels", channels, None)


def mask_antennas(cov: Any, array: Array, keep: ArrayLike) -> tuple[Any, Array]:
    """Keep some antennas, given as booleans or indices, in both covariances and array."""
    return _take(cov, "keep", keep, check_array(array).num_elements), array.subset(keep)


def dead_antennas(cov: Any, below_db: float = 15.0) -> Any:
    """Flag [..., M] the antennas whose power is not finite, or ``below_db`` under the median.

    The median is that of the antennas with any power.
    """
    with placed(cov) as job:
        checks.covariances(job.data)
        xp, power = job.xp, job.data.diagonal(0, -2, -1).real
        power = xp.where(xp.isfinite(power), power, 0)
        middle = power.shape[-1] - ((power > 0).sum(axis=-1, keepdims=True) + 1) // 2
        middle = xp.minimum(middle, power.shape[-1] - 1)
        median = xp.take_along_axis(xp.sort(power, axis=-1), middle, axis=-1)
        return job.restore(power <= median * 10 ** (-checks.positive("below_db", below_db) / 10))


def _take(cov: Any, name: str, chosen: ArrayLike, size: int | None) -> Any:
    with placed(cov) as job:
        checks.covariances(job.data, size)
        index = job.xp.asarray(checks.selection(name, chosen, job.data.shape[-1]))
        return job.restore(job.data.take(index, axis=-2).take(index, axis=-1))
