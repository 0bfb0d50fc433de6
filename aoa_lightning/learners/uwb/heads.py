"""An estimator on named columns, and wrappers for classifying from few links."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from aoa_lightning.features.cir import FROM_RANGE
from aoa_lightning.io.uwb.record import LOS

Columns = Mapping[str, np.ndarray]  # each [n] or [n, width]
_KERNEL_ROWS = 64
_UNLIKELY = 0.4  # of the probability that chance would give a label


def take(columns: Columns, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Some rows of every column."""
    return {name: column[rows] for name, column in columns.items()}


class Head:
    """An estimator on some standardised columns. A missing value counts as the training mean.

    Args:
        names: The columns. Those that are never finite in training are left out.
        estimator: A scikit-learn classifier or regressor.
        offset: A column that is added to a regressor's answer, so that it learns only the rest.
    """

    def __init__(self, names: Sequence[str], estimator: Any, offset: str | None = None) -> None:
        self.names, self.estimator, self.offset = list(names), estimator, offset
        self.rangeless: Head | None = None

    def fitted(self, columns: Columns, target: np.ndarray, rangeless: bool = False) -> "Head":
        """A fitted copy. With ``rangeless``, a second fit serves CIRs that have no range."""
        names = [name for name in self.names if np.isfinite(columns[name]).any()]
        lone_class = is_classifier(self.estimator) and len(set(target.tolist())) < 2
        head = Head(names, DummyClassifier() if lone_class else clone(self.estimator), self.offset)
        head._fit(columns, target - columns[self.offset] if self.offset else target)
        if rangeless and set(names) & set(FROM_RANGE):
            others = [name for name in names if name not in FROM_RANGE]
            head.rangeless = Head(others, self.estimator, self.offset).fitted(columns, target)
        return head

    def predict(self, columns: Columns) -> np.ndarray:
        """Labels or values, [n]."""
        return self._apply("predict", columns)

    def probabilities(self, columns: Columns, classes: Sequence[str]) -> np.ndarray:
        """[n, len(classes)]; zero for a class that training did not have."""
        known = np.equal.outer(self.estimator.classes_, np.asarray(classes))
        return self._apply("predict_proba", columns) @ known

    def _fit(self, columns: Columns, target: np.ndarray) -> None:
        x = self._matrix(columns)
        self.mean, spread = np.nanmean(x, axis=0), np.nanstd(x, axis=0)
        self.scale = np.where(spread > 1e-9, spread, 1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator.fit(self._standardised(x), target)

    def _apply(self, method: str, columns: Columns) -> np.ndarray:
        x = self._standardised(self._matrix(columns))
        is_svr = type(self.estimator).__name__ == "SVR" and self.estimator.kernel == "rbf"
        answers = _svr_values(self.estimator, x) if is_svr else getattr(self.estimator, method)(x)
        if self.offset:
            answers = answers + columns[self.offset]
        if self.rangeless is not None and (rows := np.isnan(columns[FROM_RANGE[0]])).any():
            answers[rows] = self.rangeless._apply(method, take(columns, rows))
        return answers

    def _matrix(self, columns: Columns) -> np.ndarray:
        return np.column_stack([columns[name] for name in self.names]).astype(float)

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(x), (x - self.mean) / self.scale, 0)


def _svr_values(svr: Any, x: np.ndarray) -> np.ndarray:
    """``svr.predict(x)`` by matrix products. libsvm's loop over pairs is five times slower."""
    vectors, gamma = svr.support_vectors_, svr._gamma
    # −γ|x − v|² is the product of (x, |x|², 1) and γ (2v, −1, −|v|²).
    left = np.c_[x, np.vecdot(x, x), np.ones(len(x))]
    right = gamma * np.c_[2 * vectors, -np.ones(len(vectors)), -np.vecdot(vectors, vectors)].T

    def block(start: int) -> np.ndarray:
        exponents = left[start : start + _KERNEL_ROWS] @ right
        return np.exp(exponents, out=exponents) @ svr.dual_coef_[0] + svr.intercept_[0]

    return np.concatenate([block(start) for start in range(0, len(x), _KERNEL_ROWS)])


class SightFirst(ClassifierMixin, BaseEstimator):
    """One classifier for line of sight, and a second among the obstructions.

    The first question then gets all the labels, and no boundary of its own is bent by the second.
    """

    def __init__(self, sight: Any, rest: Any) -> None:
        self.sight, self.rest = sight, rest

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, clear = np.unique(y), y == LOS
        staged = clear.any() and len(self.classes_) > 2
        self.sight_ = clone(self.sight).fit(X, clear) if staged else None
        rest = ~clear if staged else slice(None)
        self.rest_ = clone(self.rest if len(self.classes_) > 2 else self.sight).fit(
            X[rest], y[rest]
        )
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if self.sight_ is None:
            return self.rest_.predict_proba(X)
        blocked, clear = self.sight_.predict_proba(X).T
        rest = blocked[:, None] * self.rest_.predict_proba(X)
        return np.insert(rest, np.searchsorted(self.classes_, LOS), clear, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(1)]


class Trimmed(ClassifierMixin, BaseEstimator):
    """Fits again without the rows whose label the first fit finds very unlikely.

    Among few links, one whose label contradicts its signal would otherwise move a boundary. The
    share of such rows stays in the probabilities, as a chance that any label is the true one.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, index = np.unique(y, return_inverse=True)
        own = clone(self.estimator).fit(X, y).predict_proba(X)[np.arange(len(y)), index]
        kept = own * len(self.classes_) > _UNLIKELY
        rare = np.bincount(index, kept) < np.bincount(index) / 2  # these would all but vanish
        kept |= rare[index]
        self.model_, self.doubt_ = clone(self.estimator).fit(X[kept], y[kept]), 1 - kept.mean()
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return (1 - self.doubt_) * self.model_.predict_proba(X) + self.doubt_ / len(self.classes_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)
