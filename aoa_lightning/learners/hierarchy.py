"""Two-stage localization: the region, then the track within it."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import Fold
from aoa_lightning.learners.classifiers import Classifier
from aoa_lightning.learners.stacking import fit_copy
from aoa_lightning.learners.validation import within


class Hierarchy(ClassifierMixin, BaseEstimator):
    """Each window goes to the track classifier of its likeliest region.

    Args:
        regions: Each track's region. By default all tracks are in one.
        first: The classifier of regions. By default, a `Classifier`.
        second: The classifier of tracks, or one for each region by name. By default, ``first``.

    >>> x, y = np.array([[0.0], [1], [8], [9]]), np.array(["a", "b", "c", "d"])
    >>> regions = {"a": "LoS", "b": "LoS", "c": "NLoS", "d": "NLoS"}
    >>> Hierarchy(regions).fit(x, y).predict(np.array([[8.1]])).tolist()
    ['c']
    """

    def __init__(
        self, regions: Mapping[Any, str] | None = None, first: Any = None, second: Any = None
    ) -> None:
        self.regions, self.first, self.second = regions, first, second

    def fit(self, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold] = ()) -> Self:
        """``folds`` are for stacked classifiers."""
        y = np.asarray(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        regions = self.regions or dict.fromkeys(self.classes_, "all")
        if unknown := [track for track in self.classes_.tolist() if track not in regions]:
            raise InputError(f"Track {unknown[0]!r} has no region; add it to regions")
        self.region_of_ = np.array([regions[track] for track in self.classes_])
        region = self.region_of_[index]
        first = Classifier() if self.first is None else self.first
        second = first if self.second is None else self.second
        self.first_ = _fit_stage(first, x, region, folds)
        self.second_ = []
        for name in self.first_.classes_:
            rows = np.flatnonzero(region == name)
            classifier = second[name] if isinstance(second, Mapping) else second
            self.second_.append(_fit_stage(classifier, x[rows], y[rows], within(folds, rows)))
        return self

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Tracks ``[N]``, and ``P(region) · P(track | region)`` for all ``[N, classes_]``."""
        of_region = self.first_.predict_proba(x)
        probability = np.zeros((len(x), len(self.classes_)))
        for column, stage in enumerate(self.second_):
            tracks = np.searchsorted(self.classes_, stage.classes_)
            probability[:, tracks] = of_region[:, column, None] * stage.predict_proba(x)
        routed = self.first_.classes_[of_region.argmax(1), None] == self.region_of_
        return self.classes_[np.where(routed, probability, -1).argmax(1)], probability

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.locate(x)[0]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self.locate(x)[1]

    def region(self, tracks: np.ndarray) -> np.ndarray:
        """The region of each of these known tracks."""
        return self.region_of_[np.searchsorted(self.classes_, tracks)]


def _fit_stage(classifier: Any, x: np.ndarray, y: np.ndarray, folds: Sequence[Fold]) -> Any:
    """A stage with one class has nothing to learn."""
    return fit_copy(classifier if len(np.unique(y)) > 1 else Classifier(), x, y, folds)
