"""The lifecycle study's verdict, timeline and tables."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aoa_lightning.evaluate.intervals import Interval, group_interval
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.lifecycle.events import Event
from aoa_lightning.runs import figures
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.studies.lifecycle.timeline import CALM, Timeline

FROZEN, PLAIN = "frozen", "online without monitor"
_NEW = "the new track alone"
_AUDITED = 2000  # windows for each promotion; all later ones would take quadratic time
_MARKS = {
    "promoted": "^",
    "rejected": "x",
    "drift": "v",
    "rehearsal": "o",
    "reinitialization": "s",
    "kept": "|",
}


@dataclass
class Record:
    """Each loop's events, and each method's answer for every window of ``table``.

    ``unaided`` holds the answers of the models as they stood when each half of a phase began.
    """

    timeline: Timeline
    table: FeatureTable
    events: dict[str, list[Event]]
    answers: dict[str, np.ndarray] = field(default_factory=dict)
    unaided: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def phase(self) -> np.ndarray:
        return np.repeat(list(self.timeline.phases), [*map(len, self.timeline.phases.values())])

    @cached_property
    def known(self) -> np.ndarray:
        """Windows of tracks that the frozen model knows."""
        return np.isin(self.table.track, self.timeline.initial.tracks)

    def scores(self, unaided: bool = False) -> dict[str, dict[str, Interval]]:
        """Accuracy by method and phase. Unaided, only the second half of each phase counts."""
        scopes = {}
        for name in self.timeline.phases:
            rows = np.flatnonzero(self.phase == name)
            rows = np.array_split(rows, 2)[1] if unaided else rows
            scopes[name] = rows[self.known[rows]]
        if not (unaided or self.known.all()):
            scopes[_NEW] = np.flatnonzero(~self.known)
        return {
            method: {scope: self.accuracy(answers, rows) for scope, rows in scopes.items()}
            for method, answers in (self.unaided if unaided else self.answers).items()
        }

    def accuracy(self, answers: np.ndarray, rows: np.ndarray) -> Interval:
        return group_interval((answers == self.table.track)[rows], self.table.track[rows])


def audit(record: Record, x: np.ndarray, versions: list[tuple[int, Any]]) -> pd.DataFrame:
    """Each promoted model against the one before it, on what came next in the same phase."""
    lines = []
    for version, ((_, old), (window, new)) in enumerate(pairwise(versions), 1):
        phase = record.phase[window - 1]
        rows = window + np.flatnonzero(record.phase[window : window + _AUDITED] == phase)
        scores = [m.score(x[rows], record.table.track[rows]) for m in (new, old) if len(rows)]
        lines.append((version, window, phase, len(rows), *(scores or (np.nan, np.nan))))
    columns = ["version", "window", "phase", "later windows", "promoted", "predecessor"]
    return pd.DataFrame(lines, columns=columns)


def results(record: Record, promotions: pd.DataFrame, deployed: str) -> Results:
    cells, unaided = record.scores(), record.scores(unaided=True)
    changed = record.known & (record.phase != CALM)
    rows = changed if changed.any() else record.known
    overall = {method: record.accuracy(a, rows) for method, a in record.answers.items()}
    headline = {
        "accuracy": overall[deployed].mean,
        "frozen_accuracy": overall[FROZEN].mean,
        "offline_accuracy": overall["offline"].mean,
        "online_accuracy": overall["online"].mean,
        "promotions": float(len(promotions)),
        "val_accuracy": cells[deployed][CALM].mean,
    }
    verdict = (
        f"{'After the first site change' if changed.any() else 'With no site change'}, on the "
        f"tracks that all know, the online loop is right on {overall['online'].mean:.1%} of "
        f"windows, the offline loop on {overall['offline'].mean:.1%} and the frozen model on "
        f"{overall[FROZEN].mean:.1%}. {record.timeline.note}"
    )
    metrics = [
        Metric(method, split, scope, "accuracy", value.mean)
        for split, scores in (("prequential", cells), ("unaided", unaided))
        for method, row in scores.items()
        for scope, value in row.items()
    ]
    for _, line in promotions.dropna().iterrows():
        scope = f"version {line['version']}"
        metrics += [
            Metric(m, "audit", scope, "accuracy", line[m]) for m in ("promoted", "predecessor")
        ]
    sections = _sections(record, promotions, _table(unaided))
    return Results(verdict.strip(), headline, _table(cells), metrics, sections)


def _table(cells: dict[str, dict[str, Interval]]) -> pd.DataFrame:
    text = {method: {s: str(value) for s, value in row.items()} for method, row in cells.items()}
    return pd.DataFrame(text).rename_axis("phase")


def _sections(record: Record, promotions: pd.DataFrame, unaided: pd.DataFrame) -> list[Section]:
    events = [(loop, *event) for loop, own in record.events.items() for event in own]
    log = pd.DataFrame(events, columns=["loop", *Event._fields]).sort_values(
        "window", kind="stable"
    )
    return [
        Section(
            "Timeline",
            "Accuracy on the tracks that the frozen model knows. Every window is answered before "
            "its label arrives, no two windows overlap, and each change lasts. Intervals in the "
            "table above are 95%, over tracks.",
            figure=_timeline(record),
        ),
        Section(
            "If the labels stopped",
            "A loop gains from having just learned the stretch of track before each window. Here "
            "each model is frozen halfway through a phase, and answers the whole second half.",
            unaided,
        ),
        Section(
            "Promotions",
            "Each promoted model and its predecessor on the next windows of that phase, which had "
            "no say in the decision. All versions are in the run's models folder."
            if len(promotions)
            else "No candidate beat the deployed model.",
            promotions if len(promotions) else None,
        ),
        Section(
            "Events", "" if events else "None.", log.reset_index(drop=True) if events else None
        ),
    ]


def _timeline(record: Record) -> Figure:
    figure, (top, bottom) = figures.subplots(
        2, sharex=True, figsize=(10, 5), height_ratios=[3, 1.2]
    )
    windows = np.flatnonzero(record.known)
    span = max(10, len(windows) // 40)
    colors = {FROZEN: "0.45", "offline": figures.COLORS[1], "online": figures.COLORS[0]}
    for method, color in colors.items():
        correct = pd.Series(record.answers[method] == record.table.track, dtype=float)[windows]
        top.plot(correct.rolling(span, min_periods=span // 2).mean(), color=color, label=method)
    for name in record.timeline.phases:
        start = int(np.argmax(record.phase == name))
        top.text(start, 1.04, f" {name.replace('_', ' ')}")
        for axes in (top, bottom):
            axes.axvline(start, color="0.75", lw=0.8, zorder=0)
    for line, (kind, marker) in enumerate(_MARKS.items()):
        for loop, events in record.events.items():
            at = [event.window for event in events if event.kind == kind]
            bottom.scatter(at, [line] * len(at), marker=marker, color=colors[loop], s=24)
    top.set(ylabel=f"accuracy of the last {span} windows", ylim=(0, 1.1))
    top.legend(loc="lower left", frameon=False)
    bottom.set_yticks(range(len(_MARKS)), list(_MARKS))
    bottom.set(xlabel="windows since deployment", ylim=(len(_MARKS) - 0.4, -0.6))
    return figure
