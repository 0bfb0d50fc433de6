"""Estimators that search a spectrum. Each is one quadratic form ``aᴴ Q a``, largest at a source.

A form maps covariances [B, M, M] to their `Quadratic`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array
from aoa_lightning.doa.devices import Backend
from aoa_lightning.doa.grid import make_grid
from aoa_lightning.doa.search import Quadratic, search

LOADING = 1e-5

Form = Callable[[Backend, Any, int], Quadratic]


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
    skew = abs(cov[:, 0] - cov[:, :, 0].conj()).sum(
        axis=1
    )  # one row tells samples from covariances
    usable = (trace > checks.smallest_power(cov)) & (skew < 0.01 * trace)
    usable &= xp.isfinite(cov).all(axis=(1, 2))
    return xp.where(usable, trace / cov.shape[-1], math.nan)


def music(backend: Backend, cov: Any, count: int) -> Quadratic:
    """Q projects onto the signal space."""
    vectors, rank = signal_space(backend, cov, count)
    return Quadratic(vectors, True, rank)


def bartlett(backend: Backend, cov: Any, count: int) -> Quadratic:
    """Q is the covariance, at unit power."""
    scale = 1 / mean_power(backend.xp, cov)
    return Quadratic(cov * scale[:, None, None], False, count * (scale > 0))


def capon(backend: Backend, cov: Any, count: int, loading: float = LOADING) -> Quadratic:
    """Q is minus the inverse of the loaded covariance, at unit power."""
    xp, size = backend.xp, cov.shape[-1]
    scale = 1 / mean_power(xp, cov)
    system = xp.empty((len(cov), size, 2 * size), complex)
    system[..., :size] = cov * scale[:, None, None] + loading * xp.eye(size)
    system[..., size:] = -xp.eye(size)
    inverse = backend.solve(system)
    return Quadratic((inverse + inverse.conj().swapaxes(1, 2)) / 2, False, count * (scale > 0))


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
    quadratic = form(backend, cov.reshape(-1, size, size), count)
    grid = make_grid(array, count > 1 or form not in (music, bartlett), ratios, form is music)
    u = search(backend, quadratic, array, grid, count)
    rank = quadratic.rank.reshape(len(cov), len(ratios)).max(axis=1, keepdims=True)
    return xp.where((xp.arange(count) < rank)[..., None], grid.angles_deg(xp, u), math.nan)
