"""A first look at an array whose axes nobody has named yet."""

import math
from typing import NamedTuple

import numpy as np

from aoa_lightning.io.stored import Stored

_SLAB_VALUES = 4 << 20
_MAX_CHANNELS = 256
_SILENT = 0.01  # of the median power along an axis


class Survey(NamedTuple):
    """``silent`` lists, for each short axis that has any, the indices 20 dB below the others."""

    dtype: np.dtype
    not_finite: int
    silent: dict[int, list[int]]


def survey(stored: Stored) -> Survey | None:
    """Read it in slabs along its longest axis. None unless it holds numbers."""
    shape = stored.shape
    if not shape or 0 in shape:
        return None
    longest = int(np.argmax(shape))
    step = max(1, _SLAB_VALUES * shape[longest] // math.prod(shape))
    power = {a: np.zeros(n) for a, n in enumerate(shape) if a != longest and n <= _MAX_CHANNELS}
    not_finite = 0
    for start in range(0, shape[longest], step):
        values = stored[(*[slice(None)] * longest, slice(start, start + step))]
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "iufc":
            return None
        bad = ~np.isfinite(values)
        not_finite += int(bad.sum())
        energy = np.square(np.abs(np.where(bad, 0, values)), dtype=float)
        for axis, total in power.items():
            total += energy.sum(tuple(a for a in range(len(shape)) if a != axis))
    stored.close()
    silent = {a: np.flatnonzero(p <= _SILENT * np.median(p)).tolist() for a, p in power.items()}
    return Survey(
        values.dtype, not_finite, {axis: found for axis, found in silent.items() if found}
    )
