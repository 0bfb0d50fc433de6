"""The per-row work of `StreamingLDA`, compiled.

A class has S slots. Slot 0 is its mean μ, and the others are centres c, free where the count is 0.
With the shared precision P, a class holds ``points`` [S, F], ``slopes`` = points P, their
``gram`` = slopes pointsᵀ, and a ``factor`` [S, S] that `factorize` describes.
"""

import math

import numpy as np

from aoa_lightning.jit import kernel

_OWN_SPREAD = 2.0  # weight of a class's own scatter beside the shared covariance
_PRIOR_ROWS = 4.0  # rows' worth of belief that a class has no spread of its own
_FAINTEST = 1e-9  # a faded count stays above 0, which marks a free slot


@kernel
def learn(
    x: np.ndarray,
    slope: np.ndarray,
    points: np.ndarray,
    slopes: np.ndarray,
    counts: np.ndarray,
    gram: np.ndarray,
    factor: np.ndarray,
    horizon: float,
    residual: np.ndarray,
) -> None:
    """Add the row ``x``, whose ``slope`` is P x, to one class, and write its scaled residual."""
    for slot in range(len(counts)):
        if counts[slot] > 0:
            counts[slot] = max(counts[slot] * (1 - 1 / horizon), _FAINTEST)
    counts[0] += 1
    scale = math.sqrt(1 - 1 / counts[0])
    for f in range(len(x)):
        residual[f] = scale * (x[f] - points[0, f])
    _move(0, x, slope, 1 / counts[0], points, slopes, gram)
    if len(counts) > 1:
        free = 1 + np.argmin(counts[1:])
        counts[free] = 1
        _move(free, x, slope, 1.0, points, slopes, gram)
        if counts.min() > 0:
            kept, merged = _cheapest_pair(counts, gram)
            total = counts[kept] + counts[merged]
            share = counts[merged] / total
            _move(kept, points[merged], slopes[merged], share, points, slopes, gram)
            counts[kept], counts[merged] = total, 0
    factorize(counts, gram, factor)


@kernel
def factorize(counts: np.ndarray, gram: np.ndarray, factor: np.ndarray) -> None:
    """Prepare Woodbury's identity for the class covariance P⁻¹ + Σ w (c − μ)(c − μ)ᵀ.

    ``factor[1:, 1:]`` is the Cholesky factor of diag(1 / w) + (c − μ) P (c − μ)ᵀ, and
    ``factor[0, 0]`` the log-determinant that the centres add.
    """
    total = counts[1:].sum() + _PRIOR_ROWS
    factor[:] = 0
    for i in range(1, len(counts)):
        if counts[i] == 0:
            continue
        slack = total / (_OWN_SPREAD * counts[i])
        for j in range(1, i + 1):
            value = gram[i, j] - gram[i, 0] - gram[j, 0] + gram[0, 0]
            for k in range(1, j):
                value -= factor[i, k] * factor[j, k]
            if j == i:
                factor[i, i] = math.sqrt(max(value, 0.0) + slack)
            elif counts[j] > 0:
                factor[i, j] = value / factor[j, j]
        factor[0, 0] += math.log(factor[i, i] ** 2 / slack)


@kernel
def probabilities(
    linear: np.ndarray, gram: np.ndarray, factor: np.ndarray, temperature: float, out: np.ndarray
) -> None:
    """Softmax of the class log-densities: ``linear`` [n, classes, S] = slopes x -> [n, classes]."""
    rows, classes, slots = linear.shape
    solved = np.zeros(slots)
    for n in range(rows):
        for c in range(classes):
            score = 2 * linear[n, c, 0] - gram[c, 0, 0] - 0.5 * factor[c, 0, 0]
            for i in range(1, slots):
                value = linear[n, c, i] - linear[n, c, 0] - gram[c, i, 0] + gram[c, 0, 0]
                for k in range(1, i):
                    value -= factor[c, i, k] * solved[k]
                solved[i] = value / factor[c, i, i] if factor[c, i, i] > 0 else 0.0
                score += solved[i] ** 2
            out[n, c] = 0.5 * score / temperature
        best, total = out[n].max(), 0.0
        for c in range(classes):
            out[n, c] = math.exp(out[n, c] - best)
            total += out[n, c]
        for c in range(classes):
            out[n, c] /= total


@kernel
def _move(
    slot: int,
    point: np.ndarray,
    slope: np.ndarray,
    share: float,
    points: np.ndarray,
    slopes: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Move a slot ``share`` of the way to ``point``."""
    for f in range(len(point)):
        points[slot, f] += share * (point[f] - points[slot, f])
        slopes[slot, f] += share * (slope[f] - slopes[slot, f])
    for other in range(len(gram)):
        product = 0.0
        for f in range(len(point)):
            product += slopes[slot, f] * points[other, f]
        gram[slot, other] = gram[other, slot] = product


@kernel
def _cheapest_pair(counts: np.ndarray, gram: np.ndarray) -> tuple[int, int]:
    """The two centres whose merging adds least to the sum of squares (Ward's rule)."""
    pair, least = (1, 2), 1e300
    for i in range(1, len(counts)):
        for j in range(i + 1, len(counts)):
            cost = (gram[i, i] + gram[j, j] - 2 * gram[i, j]) / (1 / counts[i] + 1 / counts[j])
            if cost < least:
                pair, least = (i, j), cost
    return pair
