"""Cross-validation over folds that the caller has chosen, one fold to a thread."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.learners.classifiers import quiet_solvers
from aoa_lightning.threads import in_threads


def each_fold[T](work: Callable[[Fold], T], folds: Sequence[Fold]) -> list[T]:
    """``work(fold)`` for every fold."""
    with quiet_solvers():
        return in_threads(work, folds)


def within(folds: Sequence[Fold], rows: np.ndarray) -> list[Fold]:
    """The folds restricted to some rows, and numbered as those are."""
    parts = (Fold(*(np.flatnonzero(np.isin(rows, part)) for part in fold)) for fold in folds)
    return [fold for fold in parts if len(fold.train) and len(fold.test)]


def held_out(folds: Sequence[Fold]) -> np.ndarray:
    """The rows that `out_of_fold` gives results for, in its order."""
    return np.concatenate([fold.test for fold in folds])


def out_of_fold(classifier: Any, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
    """Probabilities ``[held-out rows, sorted classes]``, from copies that never saw them."""
    classes = np.unique(y)

    def work(fold: Fold) -> np.ndarray:
        fitted = clone(classifier).fit(x[fold.train], y[fold.train])
        return fitted.predict_proba(x[fold.test]) @ (fitted.classes_[:, None] == classes)

    return np.vstack(each_fold(work, folds))


def cross_accuracy(classifier: Any, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> float:
    """The share of held-out rows that are classified correctly."""
    predicted = np.unique(y)[out_of_fold(classifier, x, y, folds).argmax(1)]
    return float(np.mean(predicted == y[held_out(folds)]))
