"""Grating lobes of flat arrays whose elements lie on a lattice."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

_LONGEST_SHIFT = 1.99  # lobes 2 apart touch only opposite horizons, as at half a wavelength


def aliases(positions: np.ndarray, u: np.ndarray) -> Iterator[np.ndarray]:
    """Yield other directions [n, 3] with the same phases as some of ``u`` [N, 3].

    They differ from u, within the plane, by a vector g for which every ``g·(p - p_0)`` is whole.
    ``positions`` are [M, 3], in wavelengths. A fixed elevation is only spot-checked.
    """
    between = (positions[:, None] - positions).reshape(-1, 3)
    between = between[np.argsort(np.linalg.norm(between, axis=1))]
    first = between[np.linalg.norm(between, axis=1) > 1e-9][0]
    areas = np.linalg.norm(np.cross(first, between), axis=1)
    second = between[areas > 1e-2 * areas.max()][0]
    normal = np.cross(first, second)
    normal /= np.linalg.norm(normal)
    reciprocal = np.linalg.pinv(np.stack([first, second]))
    for steps in itertools.product(range(-2, 3), repeat=2):
        shift = reciprocal @ steps
        cycles = between @ shift
        if 0 < np.linalg.norm(shift) < _LONGEST_SHIFT and np.ptp(cycles - cycles.round()) < 0.02:
            flat = u - np.outer(u @ normal, normal) + shift
            flat = flat[(flat**2).sum(axis=1) < 1]
            height = np.outer(np.sqrt(1 - (flat**2).sum(axis=1)), normal)
            yield np.concatenate([flat + height, flat - height])
