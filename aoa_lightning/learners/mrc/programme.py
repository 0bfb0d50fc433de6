"""The 0-1 loss as a linear programme: exact, and quick while the problem is small."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from aoa_lightning.learners.mrc.solver import Problem, Solution


def solve_exactly(problem: Problem) -> Solution | None:
    """The optimum by HiGHS, or None if it reports numerical trouble.

    ``φ(s) ≤ 1 + ν`` holds when ``Σ_y (s_y − ν)₊ ≤ 1``, so no label sets are enumerated. The
    variables are μ₊, μ₋, one slack per class and sample, and ν (for CMRC, one per sample).
    """
    classes, samples = len(problem.tau), len(problem.psi)
    basis = problem.centred(np.eye(classes))
    scores = sparse.kron(sparse.coo_array(basis), problem.psi)
    levels = np.ones((samples, 1)) if problem.pooled else sparse.eye_array(samples)
    each_class = sparse.coo_array(np.ones((classes, 1)))
    slacks = classes * samples
    constraints = sparse.block_array(
        [
            [scores, -scores, -sparse.eye_array(slacks), -sparse.kron(each_class, levels)],
            [None, None, sparse.kron(each_class.T, sparse.eye_array(samples)), None],
        ]
    )
    tau, lam, free = problem.centred(problem.tau).ravel(), problem.lam.ravel(), levels.shape[1]
    result = linprog(
        np.concatenate([lam - tau, lam + tau, np.zeros(slacks), np.full(free, 1 / free)]),
        A_ub=constraints,
        b_ub=np.concatenate([np.zeros(slacks), np.ones(samples)]),
        bounds=[(0, None)] * (2 * tau.size + slacks) + [(None, None)] * free,
    )
    if not result.success:
        return None
    plus, minus = result.x[: 2 * tau.size].reshape(2, classes, -1)
    mu = problem.centred(plus - minus)
    return Solution(mu, problem.objective(mu), 0.0, max(result.nit, 1))
