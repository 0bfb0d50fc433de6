"""Temperature scaling, so that a stated probability matches how often it comes true."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

_FLOOR = 1e-4  # forests and kNN give exact zeros


def sharpened(probability: np.ndarray, power: float) -> np.ndarray:
    """``p ** power``, normalised again. The order of the classes stays."""
    return np.exp(_log_sharpened(probability, power))


def fit_power(probability: np.ndarray, is_true: np.ndarray) -> float:
    """The power with the least log loss on held-out ``[N, classes]`` probabilities.

    One more window with a random label is assumed, so a perfect score gives no certainty.
    """
    target = is_true + 1 / is_true.size

    def loss(power: float) -> float:
        return float(-(target * _log_sharpened(probability, power)).sum())

    return float(minimize_scalar(loss, bounds=(0.0, 10.0), method="bounded").x)


def _log_sharpened(probability: np.ndarray, power: float) -> np.ndarray:
    return log_softmax(power * np.log(probability + _FLOOR), axis=1)
