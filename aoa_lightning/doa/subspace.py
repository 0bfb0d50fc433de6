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
    degree: int

    def azimuth_deg(self, xp: Any, z: Any) -> Any:
        """From ``z = exp(2jπ · spacing · sin θ)`` [B, K] to [B, K, 1]."""
        return self.line.azimuth_deg(xp, xp.angle(z)[..., None] / (2 * math.pi * self.spacing))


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
    return Lattice(line, line.spacing, np.column_stack([i, j, lags[i, j]]), shifted, lags.max())


def esprit(backend: Backend, cov: Any, array: Array, count: int, total: bool) -> Any:
    """Angles [B, K, 1] from the eigenvalues of Ψ in ``E₁ Ψ = E₂``."""
    lattice, xp = lattice_of(array), backend.xp
    if not lattice.shifted.size:
        raise InputError("ESPRIT needs elements that are one spacing apart: use doa.music.")
    checks.sources(count, lattice.shifted.shape[1], array.num_elements)
    vectors, rank = signal_space(backend, cov, count)
    z = _rotation(backend, vectors, lattice, total)
    if (rank < count).any():
        z = xp.where(rank[:, None] < count, math.nan, z)
        for fewer in set(rank.tolist()) - {0, count}:
            items = xp.flatnonzero(rank == fewer)
            z[items, :fewer] = _rotation(backend, vectors[items, :fewer], lattice, total)
    return lattice.azimuth_deg(xp, xp.where(abs(z) > 1e-9, z, math.nan))


def _rotation(backend: Backend, vectors: Any, lattice: Lattice, total: bool) -> Any:
    """The conjugated eigenvalues [B, K] of Ψ."""
    xp, count = backend.xp, vectors.shape[1]
    first, second = (vectors.take(xp.asarray(index), axis=2) for index in lattice.shifted)
    if count == 1:  # both solvers give the phase of E₂ᴴ E₁
        return (first * second.conj()).sum(axis=2)
    both = xp.concatenate([first, second], axis=1)
    gram = xp.ascontiguousarray(xp.einsum("bip,bjp->bij", both if total else first, both.conj()))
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
    return lattice.azimuth_deg(xp, xp.where(found, z, math.nan))
