"""The primitives on the CPU. `aoa_lightning.doa.devices.Backend` describes them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as xp

from aoa_lightning.doa.cpu.covariance import windowed_covariance
from aoa_lightning.doa.cpu.eigen import leading_eigenpairs
from aoa_lightning.doa.cpu.elimination import solve
from aoa_lightning.doa.cpu.peaks import find_peaks
from aoa_lightning.doa.cpu.qr import eigenvalues
from aoa_lightning.doa.cpu.roots import inner_roots
from aoa_lightning.doa.cpu.sums import baseline_sums
from aoa_lightning.threads import in_threads, num_threads

__all__ = [
    "baseline_sums", "eigenvalues", "find_peaks", "in_parts", "inner_roots", "leading_eigenpairs",
    "solve", "windowed_covariance", "xp",
]  # fmt: skip

_PART_ENTRIES = 2**18  # keeps a part's temporaries in the cache
_LEAST_PART = 128


def in_parts(function: Callable[[xp.ndarray], xp.ndarray], batch: xp.ndarray) -> xp.ndarray:
    def run(part: xp.ndarray) -> xp.ndarray:
        return function(part if part.flags.carray else part.copy())

    parts = min(-(-batch.size // _PART_ENTRIES), -(-len(batch) // 8))
    if parts < 2 and len(batch) < 2 * _LEAST_PART:
        return run(batch)
    threads = num_threads()
    parts = min(-(-parts // threads) * threads, max(parts, len(batch) // _LEAST_PART))
    return xp.concatenate(in_threads(xp.errstate(all="ignore")(run), xp.array_split(batch, parts)))
