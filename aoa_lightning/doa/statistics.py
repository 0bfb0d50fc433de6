"""How many sources there are, and how well any estimator could place them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import Array, check_array, direction
from aoa_lightning.doa.devices import placed
from aoa_lightning.errors import InputError


def count_sources(
    cov: Any, snapshots: int, criterion: str = "mdl", *, device: str | None = None
) -> Any:
    """The number of sources [...] in covariances [..., M, M], or -1 where one is invalid.

    It minimises ``T (M - k) log(a_k / g_k) + k (2 M - k) p`` (Wax and Kailath, 1985), where a_k
    and g_k are the arithmetic and geometric means of the M - k smallest eigenvalues. The penalty p
    is ``log(T) / 2`` for "mdl", and 1 for "aic", which finds weaker sources but overcounts.
    With fewer snapshots than elements, only T eigenvalues exist, and M and T change places.
    """
    snapshots = checks.count("snapshots", snapshots)
    with placed(cov, device) as job:
        checks.covariances(job.data)
        backend, xp, size = job.backend, job.xp, job.data.shape[-1]
        rank, samples = sorted([size, snapshots])
        penalty = checks.choice("criterion", criterion, {"mdl": math.log(samples) / 2, "aic": 1.0})
        k = xp.arange(rank)

        def tail_means(values: Any) -> Any:
            return xp.cumsum(values[:, ::-1], axis=1)[:, ::-1] / (rank - k)

        def run(part: Any) -> Any:
            shares = backend.leading_eigenpairs(part, rank, False)[0]
            shares = xp.maximum(shares, 2e-7 if part.itemsize == 8 else 1e-14)  # rounding error
            misfit = xp.log(tail_means(shares)) - tail_means(xp.log(shares))
            cost = samples * (rank - k) * misfit + k * (2 * rank - k) * penalty
            return xp.where(xp.isnan(shares[:, 0]), -1, cost.argmin(axis=1))

        counts = backend.in_parts(run, job.data.reshape(-1, size, size))
        return job.restore(counts.reshape(job.data.shape[:-2]))


def cramer_rao_deg(
    array: Array,
    angles_deg: ArrayLike,
    snr_db: ArrayLike,
    snapshots: int,
    elevation_deg: ArrayLike | None = None,
) -> np.ndarray:
    """The least RMSE of an unbiased estimator, for uncorrelated Gaussian sources in white noise.

    This is the stochastic bound ``Re[(Dᴴ P⊥ D) ∘ (S Aᴴ R⁻¹ A S)ᵀ]⁻¹ / 2 T`` (Stoica and Nehorai,
    1990), for source powers S over unit noise, and the derivatives D of the steering vectors A.

    Args:
        angles_deg: The sources' azimuths [..., K].
        snr_db: Each source's power over one element's noise. It broadcasts to [..., K].
        elevation_deg: The sources' elevations, which are then unknown too.

    Returns:
        Degrees [..., K], or with ``elevation_deg`` [2, ..., K] for azimuth and elevation. It is
        infinite for an angle that the array cannot sense.
    """
    size, snapshots = check_array(array).num_elements, checks.count("snapshots", snapshots)
    level = array.usual_elevation_deg if elevation_deg is None else elevation_deg
    az, el = np.atleast_1d(*checks.broadcast(angles_deg=angles_deg, elevation_deg=level))
    count = az.shape[-1]
    az, el, snr = checks.broadcast(angles_deg=az, elevation_deg=el, snr_db=snr_db)
    if az.shape[-1] != count:
        raise InputError(
            f"The last axis of snr_db is for the sources, but has {az.shape[-1]} values for "
            f"{count}: to sweep the SNR, give it shape [N, 1]."
        )
    checks.sources(count, size - 1, size)
    turns = [direction(az + 90) * np.cos(np.radians(el))[..., None], direction(az, el + 90)]
    turns = turns[:1] if elevation_deg is None else turns
    a = array.steering(az, el).mT
    d = np.concatenate([2j * np.pi * array.positions_wavelengths @ u.mT * a for u in turns], -1)
    scaled = a * 10 ** (snr[..., None, :] / 10)
    gain = scaled.conj().mT @ np.linalg.solve(scaled @ a.conj().mT + np.eye(size), scaled)
    outside = d - a @ np.linalg.pinv(a) @ d
    fisher = (outside.conj().mT @ outside * np.tile(gain.mT, (len(turns),) * 2)).real
    values, vectors = np.linalg.eigh(2 * snapshots * fisher)
    sensed = values[..., None, :] > np.maximum(1e-14 * values[..., None, -1:], 1e-18)
    terms = vectors**2 / np.where(sensed, values[..., None, :], 1)
    variance = np.where(sensed | (terms < 1e-12), terms * sensed, np.inf).sum(axis=-1)
    bound = np.degrees(np.sqrt(variance))
    return bound if elevation_deg is None else np.stack(np.split(bound, 2, axis=-1))
