"""Stacking whose inner cross-validation keeps neighbouring windows together."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.learners.classifiers import Classifier
from aoa_lightning.learners.validation import held_out, out_of_fold


class Stacking(ClassifierMixin, BaseEstimator):
    """Logistic regression on the out-of-fold probabilities of several classifiers.

    scikit-learn's needs folds that partition the rows, which a track with two recordings and
    three folds cannot give.
    """

    def __init__(self, members: Sequence[Any] = ()) -> None:
        self.members = members

    def fit(self, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> Self:
        unseen = np.hstack([out_of_fold(member, x, y, folds) for member in self.members])
        self.judge_ = Classifier("logistic_regression").fit(unseen, y[held_out(folds)])
        self.members_ = [clone(member).fit(x, y) for member in self.members]
        self.classes_ = self.judge_.classes_
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self.judge_.predict_proba(np.hstack([m.predict_proba(x) for m in self.members_]))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(x).argmax(1)]


def fit_copy(classifier: Any, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> Any:
    """A fitted copy of any classifier. Only `Stacking` uses the folds."""
    copy = clone(classifier)
    return copy.fit(x, y, folds) if isinstance(copy, Stacking) else copy.fit(x, y)
