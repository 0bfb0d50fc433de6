"""A first look at an array whose axes nobody has named yet."""

import math
from typing import NamedTuple

import numpy as np

from aoa_lightning.io.stored import Stored

_SLAB_VALUES = 4 << 20
_SILENT = 0.01  # of the median power


class Survey(NamedTuple):
    """``silent`` has the parts that lie 20 dB below the rest, written as in ``[3, :, :]``."""

    dtype: np.dtype
    not_finite: int
    silent: list[str]


def survey(stored: Stored) -> Survey | None:
    """Read it in slabs along its longest axis. None unless it holds numbers."""
    shape = stored.shape
    if not shape or 0 in shape:
        return None
    longest = int(np.argmax(shape))
    step = max(1, _SLAB_VALUES * shape[longest] // math.prod(shape))
    not_finite, power = 0, np.zeros(())
    for start in range(0, shape[longest], step):
        values = stored[(*[slice(None)] * longest, slice(start, start + step))]
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "iufc":
            return None
        bad = ~np.isfinite(values)
        not_finite += int(bad.sum())
        energy = np.square(np.abs(np.where(bad, 0, values)), dtype=float)
        power = power + energy.sum(longest, keepdims=True)
    stored.close()
    return Survey(values.dtype, not_finite, _silent_parts(power <= _SILENT * np.median(power)))


def _silent_parts(silent: np.ndarray) -> list[str]:
    """Whole silent slices first, then the single places that those leave."""
    places, left = [], silent.copy()
    for axis in (axis for axis, length in enumerate(silent.shape) if length > 1):
        others = tuple(a for a in range(silent.ndim) if a != axis)
        for index in np.flatnonzero(silent.all(others)):
            places.append([str(index) if a == axis else ":" for a in range(silent.ndim)])
            np.moveaxis(left, axis, 0)[index] = False
    for place in np.argwhere(left):
        places.append([str(i) if n > 1 else ":" for i, n in zip(place, silent.shape, strict=True)])
    return [f"[{', '.join(place)}]" for place in places]
