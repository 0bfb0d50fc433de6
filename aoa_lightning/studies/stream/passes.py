"""One trial's stream, and a learner's pass over it."""

import io
import pickle
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from aoa_lightning.evaluate.prequential import Feedback, Prequential, StreamLearner
from aoa_lightning.runs.run import Run

PARTS = 5  # of the stream, for backward transfer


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
    """Predict, then train, along the stream.

    A test window is scored twice: when the stream has passed its place, and at the end.
    """
    count = len(stream.y)
    part_ending = {(part + 1) * count // PARTS - 1: part for part in range(PARTS)}

    def start() -> dict[str, Any]:
        walk = Prequential(learner, count, feedback, seed)
        return {"walk": walk, "right_then": np.zeros(len(stream.test_y), bool)}

    def step(state: dict[str, Any], t: int) -> None:
        walk = state["walk"]
        walk.step(stream.x, stream.y, t)
        if t in part_ending:
            run.log({f"{name}/accuracy": walk.correct[: t + 1].mean()}, t + 1)
            if (rows := stream.test_part == part_ending[t]).any():
                answers = walk.learner.predict(stream.test_x[rows])
                state["right_then"][rows] = answers == stream.test_y[rows]
        if t == count - 1:  # the learner leaves the state, or the run folder would keep it
            state["outcome"] = _outcome(state.pop("walk"), state["right_then"], stream)

    return run.loop(name, start, step, count)["outcome"]


def _outcome(walk: Prequential, right_then: np.ndarray, stream: Stream) -> Outcome:
    accuracy = np.mean(walk.learner.predict(stream.test_x) == stream.test_y)
    figures = walk.figures() | {
        "test_accuracy": accuracy,
        "backward_transfer": accuracy - right_then.mean(),
        "model_kb": stored_bytes(walk.learner) / 1000,
    }
    return Outcome(figures, walk.correct)


def retrain(stream: Stream, batches: int, trees: int, seed: int) -> dict[str, np.ndarray]:
    """Figure 10: test accuracy after each batch, retrained on that batch or on all so far."""
    edges = np.linspace(0, len(stream.y), min(batches, len(stream.y)) + 1).astype(int)
    models = {"RF": RandomForestClassifier(trees, random_state=seed), "SVM": SVC(C=10)}
    curves: dict[str, np.ndarray] = {}
    for name, model in models.items():
        alone = [_test_score(model, stream, slice(*batch)) for batch in pairwise(edges)]
        so_far = [alone[0], *(_test_score(model, stream, slice(end)) for end in edges[2:])]
        curves |= {f"buffer {name}": np.array(alone), f"cumulative {name}": np.array(so_far)}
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
