"""Tuning and ranking classifiers on one split's training windows. It never holds test windows."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from aoa_lightning.evaluate.splits import Fold, blocked_folds, random_folds
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.classifiers import PAPER_BEST, SPACES, Classifier, Params, suggest
from aoa_lightning.learners.confidence import fit_power
from aoa_lightning.learners.hierarchy import Hierarchy
from aoa_lightning.learners.stacking import Stacking
from aoa_lightning.learners.validation import cross_accuracy, each_fold, held_out, within
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.localize.options import Options, SplitName

OWN = "learner"


class Validated(NamedTuple):
    """An unfitted classifier and its cross-validated accuracy."""

    classifier: Classifier
    accuracy: float


@dataclass
class Search:
    """A ``region`` of None means the first stage, which the paper does not tune; nor do we."""

    run: Run
    options: Options
    split: SplitName
    table: FeatureTable
    _known: dict[tuple[Any, ...], Validated] = field(default_factory=dict)

    def folds_of(self, table: FeatureTable) -> list[Fold]:
        """Cross-validation that follows this split's protocol."""
        if self.split == "random":
            return random_folds(table.track, self.options.folds, self.run.seed)
        return blocked_folds(table, self.options.folds)

    @cached_property
    def folds(self) -> list[Fold]:
        return self.folds_of(self.table)

    @cached_property
    def regions(self) -> dict[str, str]:
        """Each track's region."""
        return dict(zip(self.table.track.tolist(), self.table.region.tolist(), strict=True))

    def problem(self, kind: str, region: str | None) -> tuple[np.ndarray, np.ndarray, list[Fold]]:
        """Features, labels and folds of one stage."""
        if region is None:
            return self.table.x(kind), self.table.region, self.folds
        rows = np.flatnonzero(self.table.region == region)
        return self.table.x(kind)[rows], self.table.track[rows], within(self.folds, rows)

    def plain(self, name: str, params: Params | None = None) -> Classifier:
        """A classifier with its library's defaults, bar ``params``."""
        return Classifier(self.options.learner if name == OWN else name, params, self.run.seed)

    def untuned(self, kind: str, name: str, region: str | None) -> Validated:
        if (key := ("untuned", kind, name, region)) not in self._known:
            score = cross_accuracy(self.plain(name), *self.problem(kind, region))
            self._known[key] = Validated(self.plain(name), score)
        return self._known[key]

    def tuned(self, kind: str, name: str, region: str) -> Validated:
        """The best trial over Table 11's space, or the library's defaults if those are better."""
        if (key := ("tuned", kind, name, region)) not in self._known:
            step = f"tuning {kind} + {name} on {region} tracks, {self.split}"
            self._known[key] = self.run.stage(step, partial(self._tune, kind, name, region))
        return self._known[key]

    def _tune(self, kind: str, name: str, region: str) -> Validated:
        plain, (x, y, folds) = self.untuned(kind, name, region), self.problem(kind, region)
        if name not in SPACES or not self.options.trials or len(set(y)) < 2:
            return plain

        def objective(trial: Any) -> float:
            return cross_accuracy(self.plain(name, suggest(name, trial)), x, y, folds)

        first = [PAPER_BEST[name]] if name in PAPER_BEST else []
        title = f"{self.split} {kind} {name} {region}"
        study = self.run.tune(title, objective, self.options.trials, independent=True, first=first)
        if study.best_value > plain.accuracy:
            return Validated(self.plain(name, study.best_params), study.best_value)
        return plain

    def hierarchy(self, kind: str, name: str) -> Hierarchy:
        """One classifier in every stage, tuned for each region."""
        regions = sorted(set(self.regions.values()))
        second = {region: self.tuned(kind, name, region).classifier for region in regions}
        return Hierarchy(self.regions, self.plain(name), second)

    def stacked(self, kind: str, names: list[str], count: int) -> Hierarchy:
        """In every stage, a stack of the ``count`` classifiers that validate best there."""
        first = stack_best([self.untuned(kind, name, None) for name in names], count)
        second = {
            region: stack_best([self.tuned(kind, name, region) for name in names], count)
            for region in sorted(set(self.regions.values()))
        }
        return Hierarchy(self.regions, first, second)

    def fit(self, hierarchy: Hierarchy, kind: str, table: FeatureTable) -> Hierarchy:
        """A copy, fitted on any windows."""
        folds = self.folds_of(table) if isinstance(hierarchy.first, Stacking) else []
        return clone(hierarchy).fit(table.x(kind), table.track, folds)

    def validate(self, hierarchy: Hierarchy, kind: str) -> tuple[float, float]:
        """Both stages' cross-validated accuracy, and the power that calibrates probabilities."""

        def locate(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
            fitted = self.fit(hierarchy, kind, self.table[fold.train])
            return fitted.locate(self.table.x(kind)[fold.test])

        predicted, probability = map(
            np.concatenate, zip(*each_fold(locate, self.folds), strict=True)
        )
        truth = self.table.track[held_out(self.folds)]
        power = fit_power(probability, truth[:, None] == np.array(self.table.tracks))
        return float(np.mean(predicted == truth)), power


def stack_best(candidates: list[Validated], count: int) -> Stacking:
    ranked = sorted(candidates, key=lambda candidate: -candidate.accuracy)
    return Stacking([candidate.classifier for candidate in ranked[:count]])
