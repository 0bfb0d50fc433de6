"""Estimators that search a spectrum. Each is one quadratic form ``aᴴ Q a``, largest at a source.

A form maps covariances [B, M, M] to Q's baseline sums [B, 1 + L] (see `grid`), and to the number
of sources [B] that the data can support.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array
from aoa_lightning.doa.devices import Backend
from aoa_lightning.doa.grid import baselines_of, make_grid

LOADING = 1e-5

Form = Callable[[Backend, Any, Array, int], tuple[Any, Any]]


def signal_space(backend: Backend, cov: Any, count: int) -> tuple[Any, Any]:
    """The leading eigenvectors [B, K, M], and how many [B] stand out from the rest.

    Vectors whose eigenvalues do not exceed the mean of the rest by more than rounding error are
    arbitrary, and are set to zero.
    """
    shares, vectors = backend.leading_eigenpairs(cov, count)
    rest, rounding = cov.shape[-1] - count, 1e-6 if cov.itemsize == 8 else 1e-13
    distinct = rest * shares + shares.sum(axis=1, keepdims=True) > 1 + rest * rounding
    vectors *= distinct[..., None]
    return vectors, distinct.sum(axis=1)


def mean_power(xp: Any, cov: Any) -> Any:
    """The mean of the diagonal [B], or NaN where there is no usable covariance."""
    trace = cov.diagonal(0, 1, 2).real.sum(axis=1, dtype=xp.float64)
    usable = (trace > checks.smallest_power(cov)) & xp.isfinite(cov).all(axis=(1, 2))
    return xp.where(usable, trace / cov.shape[-1], math.nan)


def _sums(backend: Backend, form: Any, array: Array, factored: bool) -> Any:
    baselines, pairs = baselines_of(array)
    return backend.baseline_sums(form, pairs, len(baselines), factored)


def music(backend: Backend, cov: Any, array: Array, count: int) -> tuple[Any, Any]:
    """Q projects onto the signal space."""
    vectors, rank = signal_space(backend, cov, count)
    return _sums(backend, vectors, array, factored=True), rank


def bartlett(backend: Backend, cov: Any, array: Array, count: int) -> tuple[Any, Any]:
    """Q is the covariance, at unit power."""
    scale = 1 / mean_power(backend.xp, cov)
    sums = _sums(backend, cov.astype(complex, copy=False), array, factored=False)
    return sums * scale[:, None], count * (scale > 0)


def capon(
    backend: Backend, cov: Any, array: Array, count: int, loading: float = LOADING
) -> tuple[Any, Any]:
    """Q is minus the inverse of the loaded covariance, at unit power."""
    xp, size = backend.xp, cov.shape[-1]
    scale = 1 / mean_power(xp, cov)
    system = xp.empty((len(cov), size, 2 * size), complex)
    system[..., :size] = cov * scale[:, None, None] + loading * xp.eye(size)
    system[..., size:] = -xp.eye(size)
    inverse = backend.solve(system)
    inverse = (inverse + inverse.conj().swapaxes(1, 2)) / 2
    return _sums(backend, inverse, array, factored=False), count * (scale > 0)


FORMS: dict[str, Form] = {"music": music, "bartlett": bartlett, "capon": capon}


def peaks(
    backend: Backend,
    cov: Any,
    array: Array,
    count: int,
    form: Form,
    ratios: tuple[float, ...] = (1.0,),
) -> Any:
    """The angles [B, K, 1 or 2] of the form's highest peaks.

    With several ``ratios`` of the carrier, ``cov`` is [B, S, M, M] and the S forms are added.
    """
    xp, size = backend.xp, cov.shape[-1]
    sums, rank = form(backend, cov.reshape(-1, size, size), array, count)
    weights = xp.where(rank[:, None] > 0, sums[:, 1:], 0)
    grid = make_grid(array, count > 1 or form not in (music, bartlett), ratios)
    u = backend.find_peaks(weights.reshape(len(cov), len(grid.baselines)), grid, count)
    supported = xp.arange(count) < rank.reshape(len(cov), len(ratios)).max(axis=1, keepdims=True)
    return xp.where(supported[..., None], grid.angles_deg(xp, u), math.nan)
