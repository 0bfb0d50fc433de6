"""How generated rows compare with real ones, beyond their labels."""

import math

import numpy as np
from sklearn.neighbors import NearestNeighbors

_FRESH_ROWS = 2000  # enough for a median; all against all would take quadratic time


def spread_ratios(
    generated: np.ndarray, generated_y: np.ndarray, real: np.ndarray, real_y: np.ndarray
) -> np.ndarray:
    """Per class, the root of the summed feature variances, generated over real."""

    def spreads(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.array([np.sqrt(x[y == c].var(0, ddof=1).sum()) for c in np.unique(real_y)])

    return spreads(generated, generated_y) / np.maximum(spreads(real, real_y), 1e-12)


def copy_figures(generated: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """Whether generated rows sit on the training rows. Nothing here is used for fitting.

    ``nearest_ratio`` is their median distance to the nearest training row, over that of real
    held-out rows: 0 for copies, about 1 for fresh data. ``copied_share`` counts those nearer to
    a training row than half that row's distance to its own nearest neighbour.
    """
    index = NearestNeighbors(algorithm="brute").fit(train := train.astype(float))
    distance, nearest = (part[:, 0] for part in index.kneighbors(generated.astype(float), 1))
    spacing = index.kneighbors(train[nearest], 2)[0][:, 1]  # the first is the row itself
    held_out = test[:: math.ceil(len(test) / _FRESH_ROWS)].astype(float)
    fresh = np.median(index.kneighbors(held_out, 1)[0])
    return {
        "nearest_ratio": float(np.median(distance) / max(fresh, 1e-12)),
        "copied_share": float(np.mean(distance <= 0.5 * spacing)),
    }
