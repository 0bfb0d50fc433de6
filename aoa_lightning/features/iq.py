"""The 22 statistics per antenna from which the line-of-sight gate learns."""

import math
from typing import Any

NAMES = (
    *("zero_crossing_rate", "lag1_coherence", "power_variation"),
    *("spectral_centroid", "spectral_spread", "spectral_flatness", "spectral_entropy"),
    *("power_db", "peak_to_average"),
    *("envelope_mean", "envelope_std", "envelope_skewness", "envelope_kurtosis"),
    *("phase_difference_mean", "phase_difference_std"),
    *("i_mean", "q_mean", "i_std", "q_std", "i_kurtosis", "q_kurtosis", "iq_correlation"),
)
BLOCKS = 8
_TINY = 1e-20


def iq_statistics(iq: Any, xp: Any) -> Any:
    """Complex ``[N, M, T]`` to ``[N, M, 22]``, in the order of `NAMES`.

    ``xp`` is the module of ``iq``: NumPy, CuPy or torch. The work stays on that array's device.
    Amplitudes should be near one; the phase difference is to the next antenna, cyclically.
    """
    steps = iq.shape[-1]
    i, q = xp.stack([iq.real, iq.imag])  # contiguous, which is several times quicker
    power = i * i + q * q
    envelope = xp.sqrt(power)
    mean_power = power.mean(-1) + _TINY
    crossings = (i[..., 1:] * i[..., :-1] < 0).sum(-1) / (steps - 1)
    lag1 = abs((iq[..., 1:] * iq[..., :-1].conj()).mean(-1)) / mean_power
    blocks = power[..., : steps - steps % BLOCKS].reshape(*iq.shape[:2], BLOCKS, -1).mean(-1)
    variation = _moments(blocks / mean_power[..., None])[1]
    unit = iq * (1 / (envelope + _TINY))
    resultant = (xp.roll(unit, -1, 1) * unit.conj()).mean(-1)
    phase_std = xp.sqrt(-2 * xp.log(abs(resultant).clip(1e-6, 1)))
    i_mean, i_std, _, i_kurtosis = _moments(i)
    q_mean, q_std, _, q_kurtosis = _moments(q)
    correlation = ((i * q).mean(-1) - i_mean * q_mean) / (i_std * q_std + _TINY)
    columns = [
        *(crossings, lag1, variation),
        *_spectral(iq, xp),
        *(10 * xp.log10(mean_power), xp.amax(power, -1) / mean_power),
        *_moments(envelope),
        *(xp.angle(resultant), phase_std),
        *(i_mean, q_mean, i_std, q_std, i_kurtosis, q_kurtosis, correlation),
    ]
    return xp.stack(columns, -1)


def _moments(values: Any) -> tuple[Any, Any, Any, Any]:
    """Mean, standard deviation, skewness and kurtosis (3 for a Gaussian) over the last axis."""
    mean = values.mean(-1)
    centred = values - mean[..., None]
    std = (centred * centred).mean(-1) ** 0.5
    score = centred / (std[..., None] + _TINY)
    square = score * score
    return mean, std, (square * score).mean(-1), (square * square).mean(-1)


def _spectral(iq: Any, xp: Any) -> tuple[Any, Any, Any, Any]:
    """Centroid and spread in cycles a sample; flatness and entropy from 0 to 1."""
    steps = iq.shape[-1]
    bins = xp.fft.fft(iq)
    spectrum = (bins * bins.conj()).real + _TINY
    share = spectrum / spectrum.sum(-1)[..., None]
    frequency = xp.fft.ifftshift(xp.ones_like(share[0, 0]).cumsum(0) - 1 - steps // 2) / steps
    centroid = (share * frequency).sum(-1)
    spread = (share * (frequency - centroid[..., None]) ** 2).sum(-1) ** 0.5
    logarithm = xp.log(share + _TINY)
    entropy = -(share * logarithm).sum(-1) / math.log(steps)
    return centroid, spread, steps * xp.exp(logarithm.mean(-1)), entropy
