"""Linear discriminant analysis that learns one row at a time, in bounded memory."""

import math
from collections.abc import Hashable
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from threadpoolctl import ThreadpoolController

from aoa_lightning.errors import InputError
from aoa_lightning.learners import lda_kernels

MAX_FEATURES = 4096  # three matrices of features² float64 values: 400 MB
_PRIOR_ROWS = 4  # rows' worth of belief that all features vary alike
_BLOCK_ROWS = 1024
_THREADED_FEATURES = 1024  # below this, waking BLAS's threads costs more than they save


class StreamingLDA(ClassifierMixin, BaseEstimator):
    """Shrinkage LDA, with a few centres per class because a track is a curve and not a point.

    Each class is a Gaussian. Its covariance is the pooled within-class covariance, shrunk towards
    its diagonal, plus the scatter of the class's own centres. Each new row becomes a centre; when
    a class has too many, the pair that loses least merges.

    Memory is O(features² + classes · centres · features), however long the stream. The covariance
    is inverted once per block of rows, so a row costs O(features²). A missing value (NaN or
    infinite) counts as the mean: of its class when learning, of all classes when predicting.
    A row that has no valid value is not learned.

    Args:
        shrinkage: Weight of the diagonal, above 0 and at most 1.
        centres: Per class. 0 gives plain LDA.
        horizon: A row's weight fades by the factor e over this many later rows of its class.

    >>> learner = StreamingLDA().fit([[0.0, 1], [5, 1], [0.2, 0], [5.2, 0]], list("abab"))
    >>> learner.learn_one(np.array([9.0, 9.0]), "new")
    >>> learner.predict([[4.9, 0.5], [8.5, 9.5]]).tolist()
    ['b', 'new']
    """

    index_: dict[Any, int]

    def __init__(self, shrinkage: float = 0.5, centres: int = 16, horizon: int = 1000) -> None:
        self.shrinkage = shrinkage
        self.centres = centres
        self.horizon = horizon

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted as the columns of `predict_proba` are."""
        return np.array(sorted(self.index_))

    def learn_one(self, x: np.ndarray, y: Hashable) -> None:
        """Learn the row ``x`` [features]. A label that was never seen becomes a class."""
        if len(x) and not (math.isfinite(x[0]) or np.isfinite(x).any()):
            return
        if not hasattr(self, "index_"):
            self._start(len(x))
        index = self.index_.get(y)
        x = self._checked(x, index)
        if index is None:
            index = self._add_class(y)
        lda_kernels.learn(
            x,
            self.precision_.dot(x),
            self.points_[index],
            self.slopes_[index],
            self.counts_[index],
            self.gram_[index],
            self.factor_[index],
            float(self.horizon),
            self.pending_[self.waiting_],
        )
        if self.counts_[index, 0] > 1:
            self.waiting_ += 1
            if self.waiting_ >= min(self.weight_, len(self.pending_)):
                with _blas().limit(limits=1 if len(x) < _THREADED_FEATURES else None):
                    self._refresh()

    def predict_proba_one(self, x: np.ndarray) -> dict[Any, float]:
        """Probability per label; empty before the first label."""
        if not hasattr(self, "index_"):
            return {}
        votes = self._probabilities(self._checked(x)[None])[0]
        return dict(zip(self.index_, votes.tolist(), strict=True))

    def partial_fit(self, x: ArrayLike, y: ArrayLike, classes: object = None) -> Self:
        """Learn rows [n, features] in order. ``classes`` is not needed."""
        rows, labels = _matrix(x), np.asarray(y)
        if labels.shape != (len(rows),):
            raise InputError(f"{len(rows)} rows need as many labels; got shape {labels.shape}")
        for row, label in zip(rows, labels.tolist(), strict=True):
            self.learn_one(row, label)
        return self

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then `partial_fit`."""
        if hasattr(self, "index_"):
            del self.index_
        return self.partial_fit(x, y)

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        """[n, features] -> [n, classes]."""
        if not hasattr(self, "index_"):
            raise NotFittedError("StreamingLDA has learned nothing yet")
        rows = self._checked(_matrix(x))
        blocks = np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS)
        order = [self.index_[label] for label in sorted(self.index_)]
        return np.concatenate([self._probabilities(block) for block in blocks])[:, order]

    def predict(self, x: ArrayLike) -> np.ndarray:
        """The likeliest label of each row [n, features]."""
        best = self.predict_proba(x).argmax(1)
        return self.classes_[best]

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        """In the order of ``index_``. Untempered, many features make every answer look certain."""
        classes, slots, features = self.slopes_.shape
        linear = rows.dot(self.slopes_.reshape(-1, features).T).reshape(-1, classes, slots)
        out = np.empty((len(rows), classes))
        temperature = max(1.0, math.sqrt(features) / 2)
        lda_kernels.probabilities(linear, self.gram_, self.factor_, temperature, out)
        return out

    def _start(self, features: int) -> None:
        if not (0 < self.shrinkage <= 1 and self.centres >= 0 and self.horizon >= 2):
            raise InputError(f"{self} needs 0 < shrinkage ≤ 1, centres ≥ 0 and horizon ≥ 2")
        if not 0 < features <= MAX_FEATURES:
            raise InputError(f"StreamingLDA takes 1 to {MAX_FEATURES} features, not {features}")
        self.n_features_in_ = features
        self.index_ = {}
        # Slot 0 of a class is its mean. One of the others is always free for the next row.
        slots = self.centres + 2 if self.centres else 1
        self.points_ = np.zeros((0, slots, features))
        self.slopes_ = np.zeros((0, slots, features))
        self.counts_ = np.zeros((0, slots))
        self.gram_, self.factor_ = np.zeros((0, slots, slots)), np.zeros((0, slots, slots))
        self.scatter_, self.weight_ = np.zeros((features, features)), 0.0
        self.precision_ = np.eye(features)
        self.pending_, self.waiting_ = np.zeros((max(128, features), features)), 0

    def _add_class(self, label: Hashable) -> int:
        for name in ("points_", "slopes_", "counts_", "gram_", "factor_"):
            held = getattr(self, name)
            setattr(self, name, np.concatenate([held, np.zeros((1, *held.shape[1:]))]))
        return self.index_.setdefault(label, len(self.index_))

    def _checked(self, x: np.ndarray, index: int | None = None) -> np.ndarray:
        x = np.ascontiguousarray(x, float)
        if x.shape[-1] != self.n_features_in_:
            raise InputError(f"the learner takes {self.n_features_in_} features, not {x.shape[-1]}")
        if math.isfinite(np.vdot(x, x)):
            return x
        means = self.points_[:, 0] if index is None else self.points_[index, :1]
        return np.where(np.isfinite(x), x, means.sum(0) / max(len(means), 1))

    def _refresh(self) -> None:
        """Fold the waiting residuals into the covariance, and invert it."""
        fresh, self.waiting_ = self.pending_[: self.waiting_], 0
        fade = min(1.0, self.horizon * len(self.index_) / max(self.weight_, 1))
        self.scatter_ = fade * self.scatter_ + fresh.T @ fresh
        self.weight_ = fade * self.weight_ + len(fresh)
        variance = self.scatter_.diagonal() / self.weight_
        typical = variance.mean() or 1.0
        doubt = _PRIOR_ROWS / (_PRIOR_ROWS + self.weight_)
        covariance = self.scatter_ * ((1 - self.shrinkage) * (1 - doubt) / self.weight_)
        covariance.flat[:: len(variance) + 1] = variance + doubt * (typical - variance)
        root = lapack.dtrtri(lapack.dpotrf(covariance.T, overwrite_a=1)[0], overwrite_c=1)[0]
        self.precision_ = root @ root.T
        flat = self.points_.reshape(-1, self.n_features_in_)
        self.slopes_ = (flat @ self.precision_).reshape(self.points_.shape)
        self.gram_ = self.slopes_ @ self.points_.swapaxes(1, 2)
        for parts in zip(self.counts_, self.gram_, self.factor_, strict=True):
            lda_kernels.factorize(*parts)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _matrix(x: ArrayLike) -> np.ndarray:
    rows = np.asarray(x)
    if rows.ndim != 2:
        raise InputError(f"expected rows [n, features]; got shape {rows.shape}")
    return rows
