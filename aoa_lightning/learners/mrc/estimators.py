"""Minimax risk classifiers as scikit-learn estimators."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from aoa_lightning.errors import InputError
from aoa_lightning.learners.mrc.losses import LOSSES
from aoa_lightning.learners.mrc.peer import fit_mrcpy
from aoa_lightning.learners.mrc.programme import solve_exactly
from aoa_lightning.learners.mrc.solver import Problem, solve

_SMALL_VALUES = 10_000  # samples × features × classes, up to which the optimum is found exactly
_BLOCK_ROWS = 4096
_WARN_ABOVE_GAP = 0.02


class _MinimaxClassifier(ClassifierMixin, BaseEstimator):
    _pooled: ClassVar[bool]

    def __init__(
        self,
        loss: str = "0-1",
        phi: str = "linear",
        s: float = 0.3,
        n_components: int = 600,
        sigma: float | None = None,
        fit_intercept: bool = True,
        one_hot: bool = True,
        solver: str = "admm",
        tol: float | None = None,
        max_iter: int = 3000,
        random_state: int | None = 0,
    ) -> None:
        """Set the options.

        Args:
            loss: ``0-1`` or ``log``.
            phi: The feature map ψ: ``linear`` or ``fourier``. Standardise the inputs first.
            s: Size of the uncertainty set: ``λ = s · std(Φ) / √n``.
            n_components: Number of Fourier features, rounded up to pairs of cosine and sine.
            sigma: Width of the Gaussian kernel. By default ``sqrt(d · Var(X) / 2)``.
            fit_intercept: Add a constant feature.
            one_hot: ``Φ(x, y) = e_y ⊗ ψ(x)``. If false, two classes use ``Φ = ±ψ(x)``.
            solver: ``admm``, or ``mrcpy`` with the extra of that name.
            tol: Estimated distance from the optimum at which to stop. By default 2e-3; a small
                problem is solved to 1e-5, or exactly as a linear programme.
            max_iter: Most iterations of ``admm``.
            random_state: Seed of the Fourier frequencies.
        """
        self.loss = loss
        self.phi = phi
        self.s = s
        self.n_components = n_components
        self.sigma = sigma
        self.fit_intercept = fit_intercept
        self.one_hot = one_hot
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on X [n, d] and labels [n]; sets ``mu_`` [K, m] and ``objective_``."""
        self._check_options()
        x, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("An MRC needs labels of two or more classes; got one class")
        self.frequencies_ = self._draw_frequencies(x) if self.phi == "fourier" else None
        problem = self._problem(x, index)
        if self.solver == "mrcpy":
            self.mu_ = fit_mrcpy(problem, index, self.loss, self.s, self.random_state)
            self.objective_, self.n_iter_ = problem.objective(self.mu_), 1
            return self
        small = problem.psi.size * len(self.classes_) <= _SMALL_VALUES
        tol = self.tol or (1e-5 if small else 2e-3)
        exact = solve_exactly(problem) if small and self.loss == "0-1" and not self.tol else None
        self.mu_, self.objective_, self.gap_, self.n_iter_ = exact or solve(
            problem, tol, self.max_iter
        )
        if self.gap_ > max(tol, _WARN_ABOVE_GAP):
            warnings.warn(
                f"{type(self).__name__} stopped about {self.gap_:.2g} from its optimum; "
                "standardise the features or raise max_iter",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores [n, K]; for two classes, the second's lead [n]."""
        scores = self._scores(X)
        return scores[1] - scores[0] if len(scores) == 2 else scores.T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the highest score, [n]."""
        best = self._scores(X).argmax(0)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The randomised minimax rule, [n, K]."""
        scores = self._scores(X)
        return LOSSES[self.loss].probabilities(scores - scores.max(0)).T

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        blocks = gen_batches(len(x), _BLOCK_ROWS)
        return np.hstack([self.mu_ @ self._features(x[rows], np.float64).T for rows in blocks])

    def _draw_frequencies(self, x: np.ndarray) -> np.ndarray:
        sigma = self.sigma or np.sqrt(x.shape[1] * x.var(dtype=float) / 2) or 1.0
        shape = (x.shape[1], (self.n_components + 1) // 2)
        return check_random_state(self.random_state).normal(scale=1 / sigma, size=shape)

    def _width(self) -> int:
        mapped = (
            self.n_features_in_ if self.frequencies_ is None else 2 * self.frequencies_.shape[1]
        )
        return mapped + bool(self.fit_intercept)

    def _features(self, x: np.ndarray, dtype: Any) -> np.ndarray:
        """ψ(x), [n, m]: the intercept first. Fourier features have unit norm."""
        psi = np.empty((len(x), self._width()), dtype)
        start = int(bool(self.fit_intercept))
        psi[:, :start] = 1
        if self.frequencies_ is None:
            psi[:, start:] = x
            return psi
        half = self.frequencies_.shape[1]
        for rows in gen_batches(len(x), _BLOCK_ROWS):
            phase = (x[rows] @ self.frequencies_).astype(dtype)
            psi[rows, start:-half] = np.cos(phase) * half**-0.5
            psi[rows, -half:] = np.sin(phase) * half**-0.5
        return psi

    def _problem(self, x: np.ndarray, index: np.ndarray) -> Problem:
        samples, classes = len(x), len(self.classes_)
        exact = self.phi == "linear" or samples * self._width() <= _SMALL_VALUES
        psi = self._features(x, np.float64 if exact else np.float32)
        tau, square = np.empty((2, classes, psi.shape[1]), psi.dtype)
        for label in range(classes):
            own = psi[index == label]
            tau[label], square[label] = own.sum(0), np.einsum("ij,ij->j", own, own)
        tau, square = tau / samples, square / samples
        variance = square - tau**2
        opposed = classes == 2 and (not self.one_hot or self.solver == "mrcpy")
        if opposed:  # each of the two rows of μ bears half of the penalty on ±ψ
            variance[:] = (square.sum(0) - (tau[0] - tau[1]) ** 2) / 4
        lam = float(self.s) * np.sqrt(np.maximum(variance, 0) / samples)
        return Problem(psi, tau, lam, LOSSES[self.loss], self._pooled, opposed)

    def _check_options(self) -> None:
        choices = {"loss": list(LOSSES), "phi": ["linear", "fourier"], "solver": ["admm", "mrcpy"]}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"MRC option {name} must be one of {allowed}; got {value!r}")
        kinds = {"s": Real, "sigma": Real, "tol": Real, "n_components": Integral}
        for name, kind in {**kinds, "max_iter": Integral}.items():
            value = getattr(self, name)
            if value is None and name in ("sigma", "tol"):
                continue
            if not (isinstance(value, kind) and 0 < float(value) < np.inf):
                noun = "whole number" if kind is Integral else "number"
                raise InputError(f"MRC option {name} must be a positive {noun}; got {value!r}")


class MRC(_MinimaxClassifier):
    """Minimax risk classifier: ``min_μ −τᵀμ + λᵀ|μ| + max_i φ(μ, x_i)``.

    It minimises the worst expected loss over all distributions whose mean of Φ lies within λ of
    the training mean τ. ``objective_`` is that worst case. It bounds the risk of the randomised
    rule only if the true distribution is among them, which nothing guarantees.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.preprocessing import scale
    >>> x, y = load_iris(return_X_y=True)
    >>> round(MRC().fit(scale(x), y).objective_, 4)
    0.4191
    """

    _pooled = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # First moments alone often leave the 0-1 rule indifferent between two classes.
        tags.classifier_tags.poor_score = self.loss == "0-1" and self.phi == "linear"
        return tags


class CMRC(_MinimaxClassifier):
    """`MRC` with the distribution of x fixed to the sample's: the mean of φ, not its maximum."""

    _pooled = False
