"""MRCpy as a solver, in place of ours."""

import warnings
from importlib.util import find_spec

import numpy as np
import sklearn

from aoa_lightning.errors import InputError
from aoa_lightning.learners.mrc.solver import Problem


def check_mrcpy(classes: int, loss: str, pooled: bool) -> None:
    """Raise unless MRCpy is installed, can fit, and is right for this setting."""
    if pooled and loss == "0-1" and classes > 2:
        raise InputError(
            f"MRCpy 3 solves the 0-1 MRC wrongly for more than two classes (got {classes}); "
            "use the solver admm, the log loss, or a CMRC"
        )
    version = tuple(int(part) for part in sklearn.__version__.split(".")[:2])
    if find_spec("MRCpy") is None or version >= (1, 8):
        raise InputError(
            f"The solver mrcpy needs MRCpy and scikit-learn below 1.8 (found {sklearn.__version__}"
            "); run pip install '.[mrcpy]' in the checkout, or use the solver admm"
        )


def fit_mrcpy(
    problem: Problem, index: np.ndarray, loss: str, s: float, seed: int | None
) -> np.ndarray:
    """μ [K, m] from MRCpy, on our features.

    Only μ is kept. Predictions then use our formulas, because MRCpy's probabilities for the 0-1
    CMRC have a sign error, and the fitted model is stored as plain arrays.
    """
    check_mrcpy(len(problem.tau), loss, problem.pooled)
    import MRCpy

    kind = MRCpy.MRC if problem.pooled else MRCpy.CMRC
    state = np.random.get_state()  # noqa: NPY002  (MRCpy reseeds the global generator)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = kind(loss=loss, s=s, phi="linear", fit_intercept=False, random_state=seed)
            model.fit(problem.psi.astype(float), index)
    finally:
        np.random.set_state(state)  # noqa: NPY002
    mu = np.reshape(model.mu_, (-1, problem.psi.shape[1]))
    return np.vstack([mu, -mu]) if problem.opposed else mu
