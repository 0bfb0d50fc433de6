"""The estimators: covariances [..., M, M] in, angles [..., K] out.

All assume ``x(t) = Σ_k a(θ_k) s_k(t) + n(t)`` with white noise, where a is the array's steering
vector. ``device`` is None (where the data lies), "auto", "cpu" or "cuda".
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks, forms, subspace
from aoa_lightning.doa.arrays import UNIT_CARRIER_HZ, Array, check_array
from aoa_lightning.doa.devices import Placed, placed
from aoa_lightning.errors import InputError


@dataclass(frozen=True, eq=False)
class Estimate:
    """Angles [..., K] in ascending azimuth. An invalid slot comes last, as NaN and False.

    ``elevation_deg`` is None where the array measures azimuth alone.
    """

    angles_deg: Any
    valid: Any
    elevation_deg: Any = None


def music(cov: Any, array: Array, num_sources: int = 1, *, device: str | None = None) -> Estimate:
    """The highest peaks of ``1 / ‖Eₙᴴ a‖²``, refined off the grid, for any array.

    Eₙ holds the eigenvectors of the M - K smallest eigenvalues.

    >>> from aoa_lightning import doa
    >>> array = doa.ULA(8)
    >>> x = array.steering([-12.34, 40.0]).T @ [[1, 1, -1], [1, -1, 1]]
    >>> music(doa.covariance(x), array, num_sources=2).angles_deg.round(2)
    array([-12.34,  40.  ])
    """
    return _narrowband(forms.peaks, cov, array, num_sources, device, forms.music)


def bartlett(
    cov: Any, array: Array, num_sources: int = 1, *, device: str | None = None
) -> Estimate:
    """The highest peaks of the beam's power ``aᴴ R a``. Sources within a beam width merge."""
    return _narrowband(forms.peaks, cov, array, num_sources, device, forms.bartlett)


def capon(
    cov: Any,
    array: Array,
    num_sources: int = 1,
    *,
    loading: float = forms.LOADING,
    device: str | None = None,
) -> Estimate:
    """The highest peaks of ``1 / aᴴ (R + δ I)⁻¹ a``.

    δ is ``loading`` times the mean power. It keeps the result finite with fewer snapshots than
    elements.
    """
    form = functools.partial(forms.capon, loading=checks.positive("loading", loading))
    return _narrowband(forms.peaks, cov, array, num_sources, device, form)


def esprit(
    cov: Any,
    array: Array,
    num_sources: int = 1,
    *,
    solver: str = "tls",
    weighted: bool = False,
    device: str | None = None,
) -> Estimate:
    """Angles from the rotation between a uniform line's signal space and its shifted copy.

    ``solver`` is "tls" (total least squares) or "ls". For one source they are the same.
    Plain ESPRIT's error for one source is ``sqrt(M (M + 1) / 6 (M - 1))`` times the Cramér-Rao
    bound. ``weighted`` counts the pair of elements m - 1 and m by ``m (M - m)``, which attains it.
    """
    total = checks.choice("solver", solver, {"tls": True, "ls": False})
    return _narrowband(subspace.esprit, cov, array, num_sources, device, total, weighted)


def root_music(
    cov: Any, array: Array, num_sources: int = 1, *, device: str | None = None
) -> Estimate:
    """MUSIC for a uniform line, from the roots of ``aᴴ Eₙ Eₙᴴ a`` nearest to the unit circle."""
    return _narrowband(subspace.root_music, cov, array, num_sources, device)


METHODS: dict[str, Callable[..., Estimate]] = {
    "music": music,
    "esprit": esprit,
    "esprit_ls": functools.partial(esprit, solver="ls"),
    "esprit_weighted": functools.partial(esprit, weighted=True),
    "root_music": root_music,
    "bartlett": bartlett,
    "capon": capon,
}


def wideband(
    cov: Any,
    array: Array,
    frequencies_hz: ArrayLike,
    num_sources: int = 1,
    *,
    method: str = "music",
    mask: ArrayLike | None = None,
    device: str | None = None,
) -> Estimate:
    """One estimate from S subcarriers' covariances [..., S, M, M], each at its own wavelength.

    The subcarriers' quadratic forms are added with equal weight: for MUSIC, this minimises
    ``Σ_s ‖Eₙ(s)ᴴ a(θ, f_s)‖²``. Invalid covariances add nothing; if all are, so is the estimate.

    Args:
        frequencies_hz: [S] radio frequencies, not offsets from the carrier.
        method: "music", "bartlett" or "capon".
        mask: The subcarriers to use, as booleans or indices.
    """
    form = checks.choice("method", method, forms.FORMS)
    if check_array(array).carrier_hz == UNIT_CARRIER_HZ:
        raise InputError("Wideband fusion needs the array's true size: give it carrier_hz.")
    ratios = checks.numbers("frequencies_hz", frequencies_hz) / array.carrier_hz
    near = ratios.ndim == 1 and np.all((ratios > 0.01) & (ratios < 100))
    with placed(cov, device) as job:
        data = job.data
        checks.covariances(data, array.num_elements)
        if not ratios.size or ratios.shape != data.shape[-3:-2] or not near:
            raise InputError(
                f"frequencies_hz must hold one radio frequency near {array.carrier_hz:g} Hz (not "
                f"an offset) for each S of cov [..., S, M, M]; got shapes {ratios.shape} and "
                f"{tuple(data.shape)}."
            )
        if mask is not None:
            kept = checks.selection("mask", mask, len(ratios))
            data, ratios = data.take(job.xp.asarray(kept), axis=-3), ratios[kept]
        return _estimate(job, forms.peaks, data, 3, array, num_sources, form, tuple(ratios))


def _narrowband(
    locate: Callable[..., Any], cov: Any, array: Array, count: int, device: str | None, *extra: Any
) -> Estimate:
    with placed(cov, device) as job:
        checks.covariances(job.data, check_array(array).num_elements)
        return _estimate(job, locate, job.data, 2, array, count, *extra)


def _estimate(
    job: Placed, locate: Callable[..., Any], cov: Any, axes: int, array: Array, count: int,
    *extra: Any,
) -> Estimate:  # fmt: skip
    """Run ``locate`` over the batch, whose items are the last ``axes`` axes of ``cov``."""
    count = checks.sources(count, array.num_elements - 1, array.num_elements)
    backend, xp = job.backend, job.xp

    def run(part: Any) -> Any:
        angles = locate(backend, part, array, count, *extra)
        if angles.shape[-1] == 1:
            return angles if count == 1 else xp.sort(angles, axis=1)  # NaN goes last
        order = xp.argsort(xp.where(xp.isnan(angles[..., 0]), math.inf, angles[..., 0]), axis=1)
        return angles[xp.arange(len(angles))[:, None], order]

    shape = (*cov.shape[:-axes], count)
    angles = backend.in_parts(run, cov.reshape(-1, *cov.shape[-axes:]))
    azimuth = xp.ascontiguousarray(angles[..., 0]).reshape(shape)
    elevation = None
    if array.measures_elevation:
        elevation = job.restore(xp.ascontiguousarray(angles[..., 1]).reshape(shape))
    return Estimate(job.restore(azimuth), job.restore(xp.isfinite(azimuth)), elevation)
