"""The online loop: learn each window, keep a replay buffer, and respond to drift."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from river.drift.binary import HDDMW
from sklearn.base import clone

from aoa_lightning.errors import InputError
from aoa_lightning.learners.lifecycle.events import Event, Kind
from aoa_lightning.learners.streaming_lda import StreamingLDA

Labelled = tuple[np.ndarray, np.ndarray]


@dataclass
class OnlinePolicy:
    """How the online loop responds to drift. Counts are in windows per track.

    Args:
        horizon: Over this many windows, the learner lets an older one fade by the factor e.
        buffer: The latest windows that the replay buffer keeps.
        fresh: How many of those a new learner starts from. Older ones precede the drift.
        generated: CVAE samples added to the buffer for a response. 0 uses the buffer alone.
        response: On drift, replay the buffer into the learner, or start a new one from it. auto
            builds both, and after a probation keeps whichever of the three erred least.
        probation: Its length.
        confidence: Of the drift detector, River's HDDM-W on the errors. Larger is more eager.
    """

    horizon: int = 60
    buffer: int = 60
    fresh: int = 2
    generated: int = 5
    response: Literal["auto", "rehearsal", "reinitialization"] = "auto"
    probation: int = 3
    confidence: float = 0.02

    def __post_init__(self) -> None:
        limits = {"horizon": 2, "buffer": 1, "fresh": 1, "generated": 0, "probation": 1}
        for name, least in limits.items():
            if getattr(self, name) < least:
                raise InputError(
                    f"online.{name} must be {least} or more, not {getattr(self, name)}"
                )
        if not 0 < self.confidence < 1:
            raise InputError(f"online.confidence must lie between 0 and 1, not {self.confidence}")


class ReplayBuffer:
    """The latest windows of each track."""

    def __init__(self, per_track: int) -> None:
        self.per_track = per_track
        self.rows: dict[str, deque[np.ndarray]] = {}

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        for row, track in zip(x, y.tolist(), strict=True):
            self.rows.setdefault(track, deque(maxlen=self.per_track)).append(row)

    def latest(self, per_track: int) -> Labelled:
        """At most so many of each track: oldest first, with the tracks in turn."""
        aged = [
            (i - len(rows), t, row) for t, rows in self.rows.items() for i, row in enumerate(rows)
        ]
        kept = sorted((item for item in aged if item[0] >= -per_track), key=lambda item: item[:2])
        _, tracks, rows = zip(*kept, strict=True)
        return np.array(rows), np.array(tracks)


class PlainLoop:
    """A stream learner with no monitor: what `OnlineLoop` has to beat."""

    def __init__(self, model: StreamingLDA) -> None:
        self.model = model

    def observe(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        answers = self.model.predict(x)
        self.model.partial_fit(x, y)
        return answers


class OnlineLoop:
    """A stream learner under a drift monitor.

    Args:
        model: A learner that has learned ``initial``.
        upsample: ``upsample(x, y, per_track, name)`` gives generated rows and their tracks.
    """

    def __init__(
        self,
        model: StreamingLDA,
        initial: Labelled,
        policy: OnlinePolicy,
        upsample: Callable[[np.ndarray, np.ndarray, int, str], Labelled],
    ) -> None:
        self.model, self.policy, self._upsample = model, policy, upsample
        self.buffer = ReplayBuffer(policy.buffer)
        self.buffer.add(*initial)
        self.events: list[Event] = []
        self._detector = HDDMW(policy.confidence, policy.confidence)
        self._rivals: dict[Kind, StreamingLDA] = {}
        self._errors: dict[Kind, int] = {}
        self._seen = self._decide_at = 0

    def observe(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Answer for windows ``x`` [n, features], and only then take their labels."""
        answers = self.model.predict(x)
        for kind, rival in self._rivals.items():
            self._errors[kind] += int(np.sum(rival.predict(x) != y))
        for learner in self._rivals.values() or [self.model]:
            learner.partial_fit(x, y)
        self.buffer.add(x, y)
        self._seen += len(y)
        drifted = [self._drifts(wrong) for wrong in (answers != y).tolist()]
        if self._rivals and self._seen >= self._decide_at:
            self._decide()
        elif any(drifted) and not self._rivals:
            self._respond()
        return answers

    def _drifts(self, wrong: bool) -> bool:
        self._detector.update(wrong)
        return self._detector.drift_detected

    def _respond(self) -> None:
        self.events.append(Event(self._seen, "drift", "the error rate rose"))
        rivals: dict[Kind, StreamingLDA] = {"kept": self.model}
        if self.policy.response != "reinitialization":
            replayed = self._replayed("rehearsal", self.policy.buffer)
            rivals["rehearsal"] = copy.deepcopy(self.model).partial_fit(*replayed)
        if self.policy.response != "rehearsal":
            replayed = self._replayed("reinitialization", self.policy.fresh)
            rivals["reinitialization"] = clone(self.model).fit(*replayed)
        if self.policy.response == "auto":
            self._rivals, self._errors = rivals, dict.fromkeys(rivals, 0)
            self._decide_at = self._seen + self.policy.probation * len(self.buffer.rows)
        else:
            self.model = rivals[self.policy.response]
            self.events.append(Event(self._seen, self.policy.response, "without probation"))

    def _replayed(self, purpose: str, per_track: int) -> Labelled:
        """Generated rows, and then the real ones that they were modelled on."""
        x, y = self.buffer.latest(per_track)
        if not self.policy.generated:
            return x, y
        name = f"{purpose} at window {self._seen}"
        more_x, more_y = self._upsample(x, y, self.policy.generated, name)
        return np.vstack([more_x, x]), np.concatenate([more_y, y])

    def _decide(self) -> None:
        """A tie keeps the learner in service."""
        best = min(self._errors, key=self._errors.__getitem__)
        detail = ", ".join(f"{kind} {count}" for kind, count in self._errors.items())
        self.events.append(Event(self._seen, best, f"errors on probation: {detail}"))
        self.model, self._rivals = self._rivals[best], {}
