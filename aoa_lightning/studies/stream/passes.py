"""One trial's stream, and a learner's pass over it."""

import io
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from aoa_lightning.evaluate.prequential import (
    Feedback,
    Prequential,
    StreamLearner,
    backward_transfer,
)
from aoa_lightning.runs.run import Run

PARTS = 5  # the fixed test windows are scored after each fifth of the stream


@dataclass
class Stream:
    """Rows in their order of arrival, and fixed test rows that are never learned.

    ``test_part`` is the part of the stream that passes each test window's place.
    """

    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    test_part: np.ndarray


@dataclass
class Outcome:
    """A finished pass. ``correct`` [n] is for the stream's own windows."""

    figures: dict[str, float]
    correct: np.ndarray


def learn(
    run: Run, name: str, learner: StreamLearner, stream: Stream, feedback: Feedback, seed: int
) -> Outcome:
    """Predict, then train, along the stream."""
    count = len(stream.y)
    ends = [(part + 1) * count // PARTS - 1 for part in range(PARTS)]

    def step(state: tuple[Prequential, list[np.ndarray]], t: int) -> None:
        walk, tested = state
        walk.step(stream.x, stream.y, t)
        if t in ends:
            tested.append(walk.learner.predict(stream.test_x) == stream.test_y)
            run.log({f"{name}/test_accuracy": tested[-1].mean()}, t + 1)

    def start() -> tuple[Prequential, list[np.ndarray]]:
        return Prequential(learner, count, feedback, seed), []

    walk, tested = run.loop(name, start, step, count)
    figures = walk.figures() | {
        "test_accuracy": tested[-1].mean(),
        "backward_transfer": backward_transfer(np.array(tested), stream.test_part),
        "model_kb": stored_bytes(walk.learner) / 1000,
    }
    return Outcome(figures, walk.correct)


def retrain(stream: Stream, batches: int, trees: int, seed: int) -> dict[str, np.ndarray]:
    """Figure 10: test accuracy after each batch, retrained on that batch or on all so far."""
    edges = np.linspace(0, len(stream.y), min(batches, len(stream.y)) + 1).astype(int)
    models = {"RF": RandomForestClassifier(trees, random_state=seed), "SVM": SVC(C=10)}
    curves = {}
    for name, model in models.items():
        for scheme, starts in (("buffer", edges[:-1]), ("cumulative", 0 * edges[:-1])):
            parts = map(slice, starts, edges[1:])
            curves[f"{scheme} {name}"] = np.array([_test_score(model, stream, p) for p in parts])
    return curves


def stored_bytes(learner: Any) -> int:
    """The size of a learner's state when serialised."""
    buffer = io.BytesIO()
    _Measurer(buffer, pickle.HIGHEST_PROTOCOL).dump(learner)
    return buffer.tell()


class _Measurer(pickle.Pickler):
    """Leaves out names and dtypes, whose sharing differs between a fresh and a resumed learner."""

    def persistent_id(self, value: Any) -> int | None:
        return 0 if isinstance(value, str | np.dtype) else None


def _test_score(model: Any, stream: Stream, rows: slice) -> float:
    x, y = stream.x[rows], stream.y[rows]
    last = model if len(set(y)) > 1 else DummyClassifier()
    pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), last)
    return pipeline.fit(x, y).score(stream.test_x, stream.test_y)
