"""Estimators that need no search, for lines whose elements lie on a lattice."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array
from aoa_lightning.doa.devices import Backend
from aoa_lightning.doa.forms import signal_space
from aoa_lightning.doa.line import Line
from aoa_lightning.errors import InputError


class Lattice(NamedTuple):
    line: Line
    spacing: float
    pairs: np.ndarray  # rows (i, j, lag of i minus lag of j), for lags from 0 up
    shifted: np.ndarray  # [2, P]: elements, and their neighbours one step on
    taper: np.ndarray  # [P]: the square roots of weighted ESPRIT's weights
    degree: int

    def azimuth_deg(self, xp: Any, z: Any, found: Any) -> Any:
        """From ``z = exp(2jπ · spacing · sin θ)`` [B, K] to [B, K, 1]."""
        sine = xp.where(found, xp.arctan2(z.imag, z.real), math.nan) / (math.tau * self.spacing)
        return self.line.azimuth_deg(xp, sine[..., None])


@functools.lru_cache(maxsize=32)
def lattice_of(array: Array) -> Lattice:
    line = array.line
    if line is None or line.lags is None or line.spacing is None:
        raise InputError(
            "ESPRIT and root-MUSIC need evenly spaced elements on one line, which this array "
            "lacks: use doa.music, or pick one row with doa.mask_antennas."
        )
    lags = line.lags[:, None] - line.lags
    i, j = np.nonzero(lags >= 0)
    shifted = np.array(np.nonzero(lags.T == 1))
    degree, behind = int(lags.max()), line.lags[shifted[0]]
    taper = np.sqrt((behind + 1) * (degree - behind)) / degree
    return Lattice(line, line.spacing, np.column_stack([i, j, lags[i, j]]), shifted, taper, degree)


def esprit(
    backend: Backend, cov: Any, array: Array, count: int, total: bool, weighted: bool = False
) -> Any:
    """Angles [B, K, 1] from the eigenvalues of Ψ in ``E₁ Ψ = E₂``."""
    lattice, xp = lattice_of(array), backend.xp
    if not lattice.shifted.size:
        raise InputError("ESPRIT needs elements that are one spacing apart: use doa.music.")
    checks.sources(count, lattice.shifted.shape[1], array.num_elements)
    vectors, rank = signal_space(backend, cov, count)
    halves = vectors.take(xp.asarray(lattice.shifted), axis=2)
    if weighted:
        halves *= xp.asarray(lattice.taper)
    z = _rotation(backend, halves, total)
    if count > 1 and xp.count_nonzero(rank < count):
        z = xp.where(rank[:, None] < count, math.nan, z)
        for fewer in set(rank.tolist()) - {0, count}:
            items = xp.flatnonzero(rank == fewer)
            z[items, :fewer] = _rotation(backend, halves[items, :fewer], total)
    # A source's eigenvalue lies near the unit circle. One at 0 or infinity has no angle.
    return lattice.azimuth_deg(xp, z, abs(xp.log(abs(z))) < 9)


def _rotation(backend: Backend, halves: Any, total: bool) -> Any:
    """E₁ and E₂ as [B, K, 2, P] -> the conjugated eigenvalues [B, K] of Ψ."""
    xp, (batch, count, _, pairs) = backend.xp, halves.shape
    if count == 1:  # both solvers give the phase of E₂ᴴ E₁
        return (halves[:, :, 0] * halves[:, :, 1].conj()).sum(axis=2)
    both = halves.swapaxes(1, 2).reshape(batch, 2 * count, pairs)
    gram = xp.ascontiguousarray((both if total else both[:, :count]) @ both.conj().swapaxes(1, 2))
    system = backend.leading_eigenpairs(gram, count)[1].conj() if total else gram
    return backend.eigenvalues(backend.solve(system))


def root_music(backend: Backend, cov: Any, array: Array, count: int) -> Any:
    """Angles [B, K, 1] from the roots of MUSIC's null spectrum nearest to the unit circle."""
    lattice, xp = lattice_of(array), backend.xp
    checks.sources(count, lattice.degree, array.num_elements)
    vectors, rank = signal_space(backend, cov, count)
    coefficients = backend.baseline_sums(vectors, lattice.pairs, lattice.degree + 1, True)
    coefficients[:, 0] = coefficients[:, 0].real - array.num_elements
    roots = backend.inner_roots(coefficients)
    z = xp.take_along_axis(roots, xp.argsort(-abs(roots), axis=1)[:, :count], axis=1)
    found = (xp.arange(count) < rank[:, None]) & (abs(z) > 1e-3)
    return lattice.azimuth_deg(xp, z, found)
