"""Validating each pipeline, and scoring it on every split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from time import perf_counter
from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier

from aoa_lightning.evaluate.intervals import Interval
from aoa_lightning.evaluate.metrics import accuracy_interval, class_scores
from aoa_lightning.evaluate.splits import TooFewWindows, stretches
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.classifiers import Classifier
from aoa_lightning.learners.hierarchy import Hierarchy
from aoa_lightning.runs.console import say
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.studies.localize.options import Options
from aoa_lightning.studies.localize.search import OWN, Search

_PAPER_PAIR = ("music", "random_forest")
PAPER = " + ".join(_PAPER_PAIR)
BASELINE = "majority"


class Exam(NamedTuple):
    """Windows to train on, and windows to be scored on."""

    train: FeatureTable
    test: FeatureTable


@dataclass
class Score:
    """``values`` are by scope, then by metric."""

    predicted: np.ndarray
    accuracy: Interval
    values: dict[str, dict[str, float]]


@dataclass
class Outcome:
    """A tuned but unfitted pipeline, the power that calibrates it, and its scores by split."""

    kind: str
    hierarchy: Hierarchy
    validation: float
    power: float
    scores: dict[str, Score]


def compare(search: Search, exams: dict[str, Exam]) -> dict[str, Outcome]:
    """Every pipeline by name, the simplest first. The forest is the slowest, so it starts first."""
    run, regions = search.run, sorted(set(search.regions.values()))
    pairs = sorted(_pairs(search), key=lambda pair: pair != _PAPER_PAIR)
    tuning = [partial(search.tuned, *pair, region) for pair in pairs for region in regions]
    side_by_side(run, "tuning", tuning)
    tasks = {
        name: partial(run.stage, name, partial(_examine, search, name, kind, make, exams))
        for name, kind, make in _pipelines(search)
    }
    order = sorted(tasks, key=lambda name: name != PAPER)
    found = dict(zip(order, side_by_side(run, "pipelines", [tasks[n] for n in order]), strict=True))
    return {name: outcome for name in tasks if (outcome := found[name]) is not None}


def best(outcomes: dict[str, Outcome]) -> str:
    """The pipeline that validates best; of equals, the first."""
    return max(
        (name for name in outcomes if name != BASELINE), key=lambda n: outcomes[n].validation
    )


def majority() -> Classifier:
    """The trivial baseline: always the commonest label."""
    return Classifier(DummyClassifier())


def _classifiers(options: Options) -> list[str]:
    return [*options.classifiers, *[OWN] * (options.learner is not None)]


def _pairs(search: Search) -> list[tuple[str, str]]:
    """The features and classifier of each pipeline that is tuned."""
    pairs = product(search.options.features, _classifiers(search.options))
    return list(dict.fromkeys([*pairs, _PAPER_PAIR]))


def _pipelines(search: Search) -> Iterator[tuple[str, str, Callable[[], Hierarchy]]]:
    options, names = search.options, _classifiers(search.options)
    for kind, name in _pairs(search):
        yield f"{kind} + {name}", kind, partial(search.hierarchy, kind, name)
    for kind in options.features:
        for count in (count for count in options.stack if count <= len(names)):
            yield f"{kind} + stacking of {count}", kind, partial(search.stacked, kind, names, count)
    yield BASELINE, "music", lambda: Hierarchy(search.regions, majority())


def _examine(
    search: Search, name: str, kind: str, make: Callable[[], Hierarchy], exams: dict[str, Exam]
) -> Outcome | None:
    hierarchy = make()
    try:
        validation, power = search.validate(hierarchy, kind)
    except TooFewWindows:
        say(f"note: {name} is left out: its folds within folds need more windows for each track")
        return None
    scores, trained_on = {}, None
    for split, exam in exams.items():
        if exam.train is not trained_on:
            started, trained_on = perf_counter(), exam.train
            fitted = search.fit(hierarchy, kind, exam.train)
            train_s = perf_counter() - started
        scores[split] = _score(fitted, kind, exam.test)
        scores[split].values["all"]["train_s"] = train_s
    return Outcome(kind, hierarchy, validation, power, scores)


def _score(fitted: Hierarchy, kind: str, test: FeatureTable) -> Score:
    started = perf_counter()
    predicted, probability = fitted.locate(test.x(kind))
    predict_ms = 1e3 * (perf_counter() - started) / len(test)
    hits = predicted == test.track
    accuracy = accuracy_interval(hits, stretches(test))
    overall = class_scores(test.track, predicted, probability, fitted.classes_)
    values = {"all": overall | {"accuracy_ci95": accuracy.half_width, "predict_ms": predict_ms}}
    if len(regions := np.unique(test.region)) > 1:
        values["region"] = {"accuracy": float(np.mean(fitted.region(predicted) == test.region))}
        values |= {
            f"{r} tracks": {"accuracy": float(hits[test.region == r].mean())} for r in regions
        }
    return Score(predicted, accuracy, values)
