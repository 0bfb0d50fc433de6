"""Predict-then-train evaluation of a stream learner."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from aoa_lightning.errors import InputError


class StreamLearner(Protocol):
    """What a learner of one row [features] at a time offers."""

    def learn_one(self, x: np.ndarray, y: Hashable) -> None: ...

    def predict_proba_one(self, x: np.ndarray) -> dict[Any, float]: ...

    def predict(self, x: np.ndarray) -> np.ndarray: ...


@dataclass
class Feedback:
    """Which labels reach the learner, and when. Every window is scored regardless.

    Args:
        warmup: Share of the stream that is learned first, with all its labels.
        gate: Learn only windows predicted with at least this probability (the paper: 0.5).
            A track that the learner has never seen is always learned.
        delay: Windows that pass before a label arrives.
        missing: Share of labels that never arrive.
    """

    warmup: float = 0.1
    gate: float = 0.0
    delay: int = 0
    missing: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.warmup < 1:
            raise InputError(f"feedback.warmup must lie between 0 and 1, not {self.warmup}")
        for name in ("gate", "missing"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"feedback.{name} must be from 0 to 1, not {getattr(self, name)}")
        if self.delay < 0:
            raise InputError(f"feedback.delay must be 0 or more windows, not {self.delay}")


class Prequential:
    """One pass of a learner over ``count`` windows. It can be pickled between steps."""

    def __init__(self, learner: StreamLearner, count: int, feedback: Feedback, seed: int) -> None:
        self.learner = learner
        self.feedback = feedback
        self.warmup = max(1, round(feedback.warmup * count))
        self.labelled = np.random.default_rng(seed).random(count) >= feedback.missing
        self.correct = np.zeros(count, bool)
        self.confident = np.zeros(count, bool)
        self.known: set[Hashable] = set()
        self.updates = 0
        self.predict_s = 0.0
        self.update_s = 0.0

    def step(self, x: np.ndarray, y: np.ndarray, t: int) -> None:
        """Score window ``t`` of the stream ``x`` [n, features], then learn the label now due."""
        start = time.perf_counter()
        votes = self.learner.predict_proba_one(x[t])
        self.predict_s += time.perf_counter() - start
        if votes:
            label = max(votes, key=votes.__getitem__)
            self.correct[t] = label == y[t]
            self.confident[t] = votes[label] >= self.feedback.gate
        due = t - self.feedback.delay
        if t < self.warmup:
            self._learn(x[t], y[t].item())
        elif due >= self.warmup and self.labelled[due]:
            label = y[due].item()
            if self.confident[due] or label not in self.known:
                self._learn(x[due], label)

    def figures(self) -> dict[str, float]:
        """Accuracies, acceptance rate, eq. 14 and mean latencies of the finished pass."""
        online = self.correct[self.warmup :]
        return {
            "warmup_accuracy": float(self.correct[: self.warmup].mean()),
            "accuracy": float(online.mean()),
            "acceptance_rate": float(self.confident[self.warmup :].mean()),
            "forgetting_rate": forgetting_rate(online),
            "predict_ms": 1e3 * self.predict_s / len(self.correct),
            "update_ms": 1e3 * self.update_s / self.updates,
        }

    def _learn(self, row: np.ndarray, label: Hashable) -> None:
        start = time.perf_counter()
        self.learner.learn_one(row, label)
        self.update_s += time.perf_counter() - start
        self.updates += 1
        self.known.add(label)


def forgetting_rate(correct: np.ndarray) -> float:
    """The paper's eq. 14: how often a wrong answer follows a right one.

    It does not measure forgetting: a frozen model of accuracy a scores about a (1 − a).

    >>> forgetting_rate(np.array([True, False, False, True]))
    0.25
    """
    return float(np.sum(correct[:-1] & ~correct[1:]) / len(correct))


def episode_forgetting(before: np.ndarray, after: np.ndarray) -> float:
    """The paper's eq. 16: mean drop on the earlier episodes that one update caused."""
    return float(np.maximum(0.0, before - after).mean())


def repeat_last_accuracy(y: np.ndarray, start: int = 1) -> float:
    """Accuracy from ``start`` on of answering with the previous window's label."""
    return float(np.mean(y[start:] == y[start - 1 : -1]))
