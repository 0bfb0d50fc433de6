"""The two losses of minimax risk classification, as the solver sees them.

Scores are ``[K, n]``: class y's score for sample i is ``Φ(x_i, y)ᵀμ``. Each loss has a potential φ,
a conjugate entropy, and a proximal step that splits a point into scores and multipliers. The
multipliers are the worst-case distribution over (class, sample), scaled to a total mass.
"""

import numpy as np
from scipy.special import xlogy


class ZeroOneLoss:
    """``φ(s) = 1 + max_C (Σ_{y∈C} s_y − 1) / |C|``, over non-empty label sets C."""

    first_mass = 1.0

    def potential(self, scores: np.ndarray) -> np.ndarray:
        """φ of each sample, [n]."""
        return _column_thresholds(scores, 1.0) + 1

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """``(s + 1 − φ)₊``, [K, n]."""
        kept = np.maximum(scores - _column_thresholds(scores, 1.0), 0)
        return kept / kept.sum(0)

    def entropy(self, joint: np.ndarray) -> float:
        """The Bayes error of a distribution [K, n]."""
        return float(1 - joint.max(0).sum())

    def prox(
        self, point: np.ndarray, scores: np.ndarray, dual: np.ndarray, mass: float, pooled: bool
    ) -> np.ndarray:
        """The next multipliers. They sum to ``mass`` per sample: each, or on average if pooled.

        This is exact: cap the scores at φ − 1, then project them onto the scaled simplex.
        """
        capped = np.minimum(point, _column_thresholds(point, 1.0))
        if not pooled:
            return np.maximum(capped - _column_thresholds(capped, mass), 0)
        flat = capped.ravel()
        return np.maximum(capped - _threshold(flat, np.ones_like(flat), mass * point.shape[1]), 0)


class LogLoss:
    """``φ(s) = log Σ_y exp(s_y)``. The methods are those of `ZeroOneLoss`."""

    first_mass = 3.0

    def potential(self, scores: np.ndarray) -> np.ndarray:
        top = scores.max(0)
        return top + np.log(np.exp(scores - top).sum(0))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(0))
        return odds / odds.sum(0)

    def entropy(self, joint: np.ndarray) -> float:
        """Conditional entropy of the class, in nats."""
        joint = np.maximum(joint, 0)
        marginal = joint.sum(0)
        return float(xlogy(marginal, marginal).sum() - xlogy(joint, joint).sum())

    def prox(
        self, point: np.ndarray, scores: np.ndarray, dual: np.ndarray, mass: float, pooled: bool
    ) -> np.ndarray:
        """One Newton step on ``s + w softmax(s) = point``, from the last scores and weights w."""
        share = self.probabilities(scores)
        weight = np.maximum(dual.sum(0), 0) if pooled else mass
        diagonal = 1 / (1 + weight * share)
        damped = diagonal * share
        slope = damped / damped.sum(0)  # (I + w ∇²φ)⁻¹ softmax, by Sherman and Morrison
        gap = scores - point
        step = diagonal * gap + slope * (weight * (damped * gap).sum(0))
        slope = damped + slope * (weight * (damped * share).sum(0))
        if pooled:
            give = 1 / (share * slope).sum(0)
            level = self.potential(scores) - (share * step).sum(0)
            weight = np.maximum(level - _threshold(level, give, mass * len(level)), 0) * give
        return step + weight * slope - gap


Loss = ZeroOneLoss | LogLoss
LOSSES: dict[str, Loss] = {"0-1": ZeroOneLoss(), "log": LogLoss()}


def _column_thresholds(values: np.ndarray, total: float) -> np.ndarray:
    """For each column, the θ with ``Σ (v − θ)₊ = total`` (Michelot's iteration)."""
    theta = np.maximum((values.sum(0) - total) / len(values), values.max(0) - total)
    for _ in range(len(values) - 2):
        above = values >= theta
        count = np.maximum(above.sum(0, dtype=values.dtype), 1)
        theta, last = np.maximum(((values * above).sum(0) - total) / count, theta), theta
        if np.array_equal(theta, last):
            break
    return theta


def _threshold(values: np.ndarray, weights: np.ndarray, total: float) -> float:
    """The θ with ``Σ w (v − θ)₊ = total``."""
    while True:
        theta = (values @ weights - total) / weights.sum()
        above = np.flatnonzero(values > theta)
        if len(above) in (0, len(values)):
            return theta
        values, weights = values[above], weights[above]
