"""The offline loop: store, monitor, retrain, and promote only a candidate that wins."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom

from aoa_lightning.errors import InputError
from aoa_lightning.learners.lifecycle.events import Event

RECENT = 4


@dataclass
class OfflinePolicy:
    """When the offline loop retrains and promotes. Counts are in windows per track.

    Args:
        recent: The latest windows, on which the monitor and promotion judge. By default 4, or
            fewer on short data.
        drop: Retrain when their accuracy is this far below the best that the monitor has seen.
        enough: Retrain anyway after this many new windows.
        history: Candidates learn from at most this many of the latest windows.
        significance: A candidate must win a one-sided sign test at this level. One that knows a
            new track need only score higher.
    """

    recent: int | None = None
    drop: float = 0.1
    enough: int = 60
    history: int = 200
    significance: float = 0.1

    def __post_init__(self) -> None:
        if min(self.enough, self.history, 1 if self.recent is None else self.recent) < 1:
            raise InputError("offline.recent, offline.enough and offline.history must be 1 or more")
        if not (0 < self.drop <= 1 and 0 < self.significance < 0.5):
            raise InputError("offline needs 0 < drop ≤ 1 and 0 < significance < 0.5")


class FeatureRepository:
    """Every labelled window so far, in order of arrival."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self._parts = [(x, y)]
        self.tracks = set(y.tolist())

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        self._parts.append((x, y))
        self.tracks.update(y.tolist())

    def latest(self, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The last ``count`` windows, or all."""
        parts = self._parts[-count:] if count else self._parts
        x, y = (np.concatenate(column) for column in zip(*parts, strict=True))
        return (x[-count:], y[-count:]) if count else (x, y)


class OfflineLoop:
    """A deployed model that only predicts, while candidates are trained beside it.

    Args:
        model: The deployed classifier.
        repository: What it was trained on.
        train: ``train(x, y, window)`` gives a tuned candidate.
        deploy: ``deploy(model, version)`` puts a winner into service.

    Attributes:
        versions: The window at which each model was deployed, and that model.
    """

    def __init__(
        self,
        model: Any,
        repository: FeatureRepository,
        policy: OfflinePolicy,
        train: Callable[[np.ndarray, np.ndarray, int], Any],
        deploy: Callable[[Any, int], object],
    ) -> None:
        self.repository, self.policy, self._train, self._deploy = repository, policy, train, deploy
        self.versions = [(0, model)]
        self.events: list[Event] = []
        self._recent = (policy.recent or RECENT) * len(repository.tracks)
        self._answers: deque[bool] = deque(maxlen=self._recent)
        self._best, self._seen, self._tried_at = 0.0, 0, 0

    @property
    def model(self) -> Any:
        """The model in service."""
        return self.versions[-1][1]

    def observe(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Answer for windows ``x`` [n, features], and only then take their labels."""
        answers = self.model.predict(x)
        self.repository.add(x, y)
        self._answers.extend(answers == y)
        self._seen += len(y)
        if reason := self._reason():
            self._challenge(reason)
        return answers

    def _reason(self) -> str | None:
        fresh = self._seen - self._tried_at
        rejected = bool(self.events) and self.events[-1].kind == "rejected"
        if fresh < self._recent * (2 if rejected else 1):
            return None
        accuracy = float(np.mean(self._answers))
        self._best = max(self._best, accuracy)
        if accuracy < self._best - self.policy.drop:
            return f"accuracy fell to {accuracy:.2f}"
        if not self.repository.tracks <= set(self.model.classes_):
            return "a new track"
        return "enough data" if fresh >= self.policy.enough * len(self.repository.tracks) else None

    def _challenge(self, reason: str) -> None:
        self._tried_at = self._seen
        count = self.policy.history * len(self.repository.tracks) + self._recent
        x, y = self.repository.latest(count)
        train, held = hold_out_latest(y, self._recent)
        candidate = self._train(x[train], y[train], self._seen)
        new, old = (model.predict(x[held]) == y[held] for model in (candidate, self.model))
        detail = f"{reason}; candidate {new.mean():.2f}, deployed {old.mean():.2f}"
        knows_more = set(candidate.classes_) > set(self.model.classes_)
        won = new.sum() > old.sum() if knows_more else wins(new, old, self.policy.significance)
        if won:
            self._deploy(candidate, len(self.versions))
            self.versions.append((self._seen, candidate))
        self.events.append(Event(self._seen, "promoted" if won else "rejected", detail))


def hold_out_latest(y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on, and the last ``count`` rows, with a gap of one window on each track.

    A track's only window is kept for training.

    >>> [part.tolist() for part in hold_out_latest(np.array(list("abababab")), 2)]
    [[0, 1, 2, 3], [6, 7]]
    """
    edge = len(y) - count
    earlier = [np.flatnonzero(y[:edge] == track) for track in np.unique(y[edge:])]
    gap = [rows[-1] for rows in earlier if len(rows) > 1]
    return np.setdiff1d(np.arange(edge), gap), np.arange(edge, len(y))


def wins(new: np.ndarray, old: np.ndarray, significance: float) -> bool:
    """Whether ``new`` is right where ``old`` is wrong more often than chance explains."""
    gains, losses = np.sum(new & ~old), np.sum(old & ~new)
    return bool(binom.sf(gains - 1, gains + losses, 0.5) <= significance)
