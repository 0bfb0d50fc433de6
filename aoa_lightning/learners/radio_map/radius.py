"""The error radius, from errors at held-out places."""

import numpy as np

_OFFSETS = (0.5, 1.0, 2.0, 4.0)  # in median errors
_TOLERANCE = 1.03


def fit_radius(
    error_m: np.ndarray, spread_m: np.ndarray, weight: np.ndarray, coverage: float
) -> tuple[float, float]:
    """Factor and offset (m) such that error ≤ factor · (spread + offset) at the rate ``coverage``.

    The posterior's spread shrinks when more is heard than in the surveys, and the error need not.
    So the radius leans on it only as far as that pays: the offset is the largest whose quantile
    (pinball) loss is within 3% of the best.

    Args:
        error_m: [scans] errors at places that the maps had not seen.
        spread_m: [scans] the posterior's spread for the same scans.
        weight: [scans].
        coverage: The share of the weight to cover.
    """
    offsets_m = np.multiply(_OFFSETS, max(float(np.median(error_m)), 1e-6))
    scale_m = spread_m + offsets_m[:, None]
    factors = np.quantile(
        error_m / scale_m, coverage, axis=1, weights=weight, method="inverted_cdf"
    )
    excess_m = error_m - factors[:, None] * scale_m
    loss = np.maximum(coverage * excess_m, (coverage - 1) * excess_m) @ weight
    chosen = np.flatnonzero(loss <= _TOLERANCE * loss.min())[-1]
    return float(factors[chosen]), float(offsets_m[chosen])
