"""The convex problem behind MRC and CMRC, solved by ADMM.

    min_μ  −τᵀμ + λᵀ|μ| + max_i φ(μ ψ_i)        (CMRC: the mean over i)

The scores ``μ Ψᵀ`` and a sparse copy of μ are split off. Both have cheap proximal steps, and the
step in μ uses the inverse Gram matrix, so correlated features do not slow it down. An iteration
costs two products with Ψ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aoa_lightning.learners.mrc.losses import Loss
from aoa_lightning.learners.mrc.products import times, times_transposed

_RELAXATION = 1.7
_COPY_WEIGHT = 0.1  # of the sparse copy's constraint, relative to the scores'
_POOLED_MASS = 0.15  # MRC's multipliers gather on few samples, so they start smaller
_CHECK_EVERY = 10


@dataclass(frozen=True)
class Problem:
    """One training problem.

    Attributes:
        psi: Features [n, m].
        tau: Mean of Φ, [K, m].
        lam: Half-width of the confidence box around ``tau``, [K, m].
        loss: Gives φ.
        pooled: The maximum of φ (MRC), not its mean (CMRC).
        opposed: Two classes share one vector, ``μ_1 = −μ_0``.
    """

    psi: np.ndarray
    tau: np.ndarray
    lam: np.ndarray
    loss: Loss
    pooled: bool
    opposed: bool = False

    def objective(self, mu: np.ndarray) -> float:
        """The value to minimise, at μ [K, m]."""
        phi = self.loss.potential(self.scores(mu))
        penalty = (self.lam * np.abs(mu) - self.tau * mu).sum(dtype=float)
        return float(penalty + (phi.max() if self.pooled else phi.mean(dtype=float)))

    def dual_estimate(self, joint: np.ndarray, mu: np.ndarray) -> float:
        """Entropy of a distribution [K, n], less the price at μ of its moments' leaving the box."""
        excess = np.abs(self.centred(self.moments(joint) - self.tau)) - self.lam
        return self.loss.entropy(joint) - float((np.abs(mu) * np.maximum(excess, 0)).sum())

    def scores(self, mu: np.ndarray) -> np.ndarray:
        """``μ Ψᵀ``, [K, n]."""
        return times_transposed(mu, self.psi)

    def moments(self, weights: np.ndarray) -> np.ndarray:
        """``weights Ψ``, [K, m]."""
        return times(weights, self.psi)

    def centred(self, mu: np.ndarray) -> np.ndarray:
        """Projection onto the allowed μ."""
        return mu - mu.mean(0) if self.opposed else mu


class Solution(NamedTuple):
    """The best μ [K, m] seen, its objective, the estimated distance to the optimum, and steps."""

    mu: np.ndarray
    objective: float
    gap: float
    iterations: int


def solve(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Iterate until the primal and dual objectives agree within ``tol``."""
    state = _Iterate(problem)
    best = Solution(state.mu, problem.objective(state.mu), np.inf, 0)
    for done in range(0, max_iter, _CHECK_EVERY):
        steps = min(_CHECK_EVERY, max_iter - done)
        mean = sum(state.step() for _ in range(steps)) / steps
        for mu in (np.asarray(mean), state.sparse):
            if (value := problem.objective(mu)) < best.objective:
                best = best._replace(mu=mu, objective=value)
        gap = abs(best.objective - problem.dual_estimate(state.joint(), state.mu))
        best = best._replace(gap=gap, iterations=done + steps)
        if gap < tol and done:
            break
        state.balance(done + steps)
    return best


class _Iterate:
    """ADMM's variables. Multipliers are scaled so that a sample's sum to ``mass``."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        psi = problem.psi
        classes, samples = len(problem.tau), len(psi)
        energy = np.einsum("ij,ij->j", psi, psi)
        self.ridge = _COPY_WEIGHT * np.where(energy > 0, energy, 1)
        self.invert = _inverse(psi, self.ridge)
        self.mass = problem.loss.first_mass * (_POOLED_MASS if problem.pooled else 1)
        self.mu = self.sparse = self.sparse_dual = np.zeros_like(problem.tau)
        self.scores = self.fitted = np.zeros((classes, samples), psi.dtype)
        self.dual = self.scores + self.mass / classes
        self.anchor: tuple[np.ndarray, ...] | None = None
        self.next_balance = 2.0 * _CHECK_EVERY

    def step(self) -> np.ndarray:
        """One iteration; returns μ."""
        problem = self.problem
        total = self.mass * len(problem.psi)
        # Solving for the change in μ keeps the inverse's rounding out of the fixed point.
        pull = problem.moments(self.scores - self.dual - self.fitted) + total * problem.tau
        pull += self.ridge * (self.sparse - self.sparse_dual - self.mu)
        self.mu = problem.centred(self.mu + self.invert(pull))
        self.fitted = problem.scores(self.mu)

        point = self.scores + _RELAXATION * (self.fitted - self.scores) + self.dual
        self.dual = problem.loss.prox(point, self.scores, self.dual, self.mass, problem.pooled)
        self.scores = point - self.dual

        point = self.sparse + _RELAXATION * (self.mu - self.sparse) + self.sparse_dual
        bound = total * problem.lam / self.ridge
        self.sparse_dual = np.clip(point, -bound, bound)
        self.sparse = point - self.sparse_dual
        return self.mu

    def joint(self) -> np.ndarray:
        """The worst-case distribution so far, [K, n]."""
        return self.dual / (self.mass * self.dual.shape[1])

    def balance(self, iterations: int) -> None:
        """At growing intervals, rescale so that primal and dual variables move equally far."""
        if iterations < self.next_balance:
            return
        self.next_balance = 1.5 * iterations
        if self.anchor is not None:
            scores, sparse, dual, sparse_dual = self.anchor
            primal = self._norm(self.scores - scores, self.sparse - sparse)
            moved = self._norm(self.dual - dual, self.sparse_dual - sparse_dual)
            factor = float(np.clip(primal / max(moved, 1e-30), 0.25, 4)) ** 0.5
            self.mass *= factor
            self.dual, self.sparse_dual = self.dual * factor, self.sparse_dual * factor
        self.anchor = (self.scores, self.sparse, self.dual, self.sparse_dual)

    def _norm(self, scores: np.ndarray, mu: np.ndarray) -> float:
        return float(np.sqrt(np.square(scores).sum() + (self.ridge * np.square(mu)).sum()))


def _inverse(psi: np.ndarray, ridge: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """``r ↦ r (ΨᵀΨ + diag(ridge))⁻¹``, through the smaller of the two Gram matrices.

    SciPy's inverse would wake a second BLAS, whose spinning threads then slow every iteration.
    """
    samples, width = psi.shape
    if 2 * samples < width:
        scaled = psi / ridge
        small = np.linalg.inv(scaled @ psi.T + np.eye(samples, dtype=psi.dtype))
        return lambda rows: rows / ridge - times(times_transposed(rows, scaled) @ small, scaled)
    scale = ridge**-0.5
    gram = (psi.T @ psi) * scale * scale[:, None] + np.eye(width, dtype=psi.dtype)
    whole = np.linalg.inv(gram) * scale * scale[:, None]
    return lambda rows: times(rows, whole)
