"""How generated rows compare with real ones, beyond their labels."""

import numpy as np
from sklearn.neighbors import NearestNeighbors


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
    index = NearestNeighbors(n_neighbors=1).fit(train.astype(float))
    spacing = index.kneighbors()[0][:, 0]
    distance, nearest = (part[:, 0] for part in index.kneighbors(generated.astype(float)))
    fresh = np.median(index.kneighbors(test.astype(float))[0])
    return {
        "nearest_ratio": float(np.median(distance) / max(fresh, 1e-12)),
        "copied_share": float(np.mean(distance <= 0.5 * spacing[nearest])),
    }
