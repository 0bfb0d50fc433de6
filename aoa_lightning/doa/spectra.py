"""Spectra, for plots and for features. The estimators do not need them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks, forms
from aoa_lightning.doa.arrays import Array, check_array, direction
from aoa_lightning.doa.devices import placed
from aoa_lightning.doa.grid import baselines_of


def spectrum(
    cov: Any,
    array: Array,
    angles_deg: ArrayLike,
    elevation_deg: ArrayLike | None = None,
    *,
    method: str = "music",
    num_sources: int = 1,
    device: str | None = None,
) -> Any:
    """The spectra [..., *G] of covariances [..., M, M], in linear units. Invalid ones are NaN.

    Args:
        angles_deg: Azimuths. They broadcast with ``elevation_deg`` to the shape G.
        method: "music" gives ``1 / ‖Eₙᴴ a‖²``. "bartlett" gives ``aᴴ R a / M²`` and "capon"
            ``1 / aᴴ R⁻¹ a``, which both estimate a source's power.
    """
    form = checks.choice("method", method, forms.FORMS)
    size = check_array(array).num_elements
    count = checks.sources(num_sources, size - 1, size)
    shape, terms = _terms(array, angles_deg, elevation_deg)
    with placed(cov, device) as job:
        checks.covariances(job.data, size)
        backend, xp, table = job.backend, job.xp, job.xp.asarray(terms)

        def run(part: Any) -> Any:
            quadratic = form(backend, part, count)
            sums = xp.where(quadratic.rank[:, None] > 0, quadratic.sums(backend, array), math.nan)
            value = sums.view(float) @ table
            if form is forms.music:
                return 1 / xp.maximum(size - value, 1e-14)
            relative = xp.maximum(value, 0) / size**2 if form is forms.bartlett else -1 / value
            return relative * forms.mean_power(xp, part)[:, None]

        power = backend.in_parts(run, job.data.reshape(-1, size, size))
        return job.restore(power.reshape(job.data.shape[:-2] + shape))


def _terms(
    array: Array, angles_deg: ArrayLike, elevation_deg: ArrayLike | None
) -> tuple[tuple[int, ...], np.ndarray]:
    """The grid's shape, and what [2 (1 + L), G] takes baseline sums to ``aᴴ Q a``."""
    elevation = array.usual_elevation_deg if elevation_deg is None else elevation_deg
    u = direction(angles_deg, elevation)
    baselines, pairs = baselines_of(array)
    i, j, _ = pairs[np.unique(pairs[:, 2], return_index=True)[1]].T
    between = array.positions_wavelengths[j] - array.positions_wavelengths[i]
    phases = 2 * math.pi * between @ u.reshape(-1, 3).T
    terms = 2 * np.stack([np.cos(phases), -np.sin(phases)], axis=1)
    terms[0] /= 2
    return u.shape[:-1], terms.reshape(2 * len(baselines), -1)
