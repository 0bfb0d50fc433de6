"""The few-shot study's verdict, tables and figures."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aoa_lightning.runs import figures
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.studies._online.data import ALL, BLOCKED
from aoa_lightning.studies._online.tables import Scores
from aoa_lightning.studies.fewshot.options import Options

_CONTINUAL = {
    "online_accuracy": "online",
    "final_accuracy": "final, held out",
    "all_way_accuracy": "all tracks, held out",
    "forgetting_rate": "forgetting (eq. 16)",
}
_PANELS = {"accuracy": "known", "unseen": "unseen"}
_COST = {"episodes": "episodes", "predict_ms": "predict (ms)", "update_ms": "update (ms)"}


@dataclass
class Findings:
    """A trial's metrics, our ProtoNet, and the continual form's curves by shots and method.

    A curve is empty if the data is too small. Those of ``plotted`` trials are drawn.
    """

    plotted: bool
    module: Any = None
    metrics: list[Metric] = field(default_factory=list)
    online: dict[tuple[int, str], list[float]] = field(default_factory=dict)


def results(
    found: list[Findings], ours: str, paper: str, options: Options, most_shots: int
) -> Results:
    metrics = [metric for trial in found for metric in trial.metrics]
    scores, shots = Scores(metrics), sorted(k for k in {1, *options.shots} if k <= most_shots)
    wanted = {
        "accuracy": (ours, "accuracy_1_shot"),
        "paper_accuracy": (paper, "accuracy_1_shot"),
        "unseen_accuracy": (ours, "unseen_1_shot"),
        "paper_unseen_accuracy": (paper, "unseen_1_shot"),
        "accuracy_5_shot": (ours, "accuracy_5_shot"),
        "paper_accuracy_5_shot": (paper, "accuracy_5_shot"),
        "val_accuracy": (ours, "val_accuracy"),
    }
    headline = {
        name: scores.of(*key).mean
        for name, key in wanted.items()
        if (ALL, BLOCKED, *key) in scores.intervals
    }

    def table(prefix: str, main: bool = False) -> pd.DataFrame:
        return scores.table({f"{prefix}_{k}_shot": f"{k}-shot" for k in shots}, main)

    sections = [
        Section(
            "Accuracy against shots",
            f"Episodes hold up to {options.ways} tracks, of one region where it has that many. "
            "Support and queries come from separate held-out blocks. Bars are 95% intervals.",
            figure=_against_shots(scores, shots),
        ),
        Section(
            "Known tracks (Table 9)",
            "Under the random split, the paper's, windows overlap between training, support and "
            "queries. Intervals are 95%, over trials.",
            table("accuracy"),
        ),
    ]
    if "unseen_accuracy" in headline:
        added = (
            "Accuracy on the unseen tracks when they are added beside all known ones, each from "
            "K windows spread along it."
        )
        sections += [
            Section("Unseen tracks", "Episodes of tracks left out of training.", table("unseen")),
            Section("Added tracks", added, table("added")),
            Section("Known tracks after adding", "In the same models.", table("kept")),
        ]
    online: dict[int, dict[str, list[list[float]]]] = {}
    for trial in found:
        for (k, method), curve in trial.online.items():
            if trial.plotted and curve:
                online.setdefault(k, {}).setdefault(method, []).append(curve)
    if online:
        text = (
            "Each episode is scored, then learned in one step, and never reused. Curves are means "
            "over trials. The last accuracy uses the incrementally updated prototypes."
        )
        curves = _continual(online)
        sections.append(
            Section("Continual form (Table 10)", text, scores.table(_CONTINUAL), curves)
        )
        sections.append(Section("Cost per episode (Table 7)", table=scores.table(_COST)))
    return Results(
        _verdict(headline) + _left_out(found, options, most_shots),
        headline,
        table("accuracy", True),
        metrics,
        sections,
    )


def _verdict(headline: dict[str, float]) -> str:
    sentences = [
        "From one labelled window per track, our ProtoNet is right on {accuracy:.1%} of queries, "
        "and the paper's, on angles, on {paper_accuracy:.1%}.",
        "On tracks that they never saw, they score {unseen_accuracy:.1%} and "
        "{paper_unseen_accuracy:.1%}."
        if "unseen_accuracy" in headline
        else "Testing on unseen tracks needs four tracks.",
    ]
    return " ".join(sentences).format(**headline)


def _left_out(found: list[Findings], options: Options, most_shots: int) -> str:
    """Sentences on the shots that the data is too small for."""
    shots = [k for k in options.shots if k > most_shots]
    text = f" The data is too small for shots {shots}." if shots else ""
    lacking = [{k for (k, _), curve in trial.online.items() if not curve} for trial in found]
    for k in sorted(set().union(*lacking)):
        count = sum(k in own for own in lacking)
        text += f" {count} of {len(found)} trials are too small for {k} continual shots."
    return text


def _against_shots(scores: Scores, shots: list[int]) -> Figure:
    figure, panels = figures.subplots(1, 2, sharey=True)
    first = (ALL, BLOCKED, "accuracy_1_shot")
    names = [name for *where, name, metric in scores.intervals if (*where, metric) == first]
    nudges = np.linspace(-0.012, 0.012, len(names)) * (shots[-1] - shots[0])  # keeps bars apart
    for axes, (prefix, title) in zip(panels, _PANELS.items(), strict=True):
        for name, nudge in zip(names, nudges, strict=True):
            if (ALL, BLOCKED, name, f"{prefix}_1_shot") in scores.intervals:
                mean, half = np.array([scores.of(name, f"{prefix}_{k}_shot") for k in shots]).T
                bars = np.nan_to_num(half)
                axes.errorbar(
                    np.add(shots, nudge), mean, bars, marker="o", ms=3, elinewidth=0.7, label=name
                )
        axes.set(title=f"{title} tracks", xlabel="shots", xticks=shots)
    panels[0].set(ylabel="accuracy")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def _continual(online: dict[int, dict[str, list[list[float]]]]) -> Figure:
    shown = sorted(online)
    shown = sorted({shown[0], shown[(len(shown) - 1) // 2], shown[-1]})
    figure, panels = figures.subplots(1, len(shown), squeeze=False, sharey=True)
    for axes, shots in zip(panels[0], shown, strict=True):
        for name, trials in online[shots].items():
            axes.plot(pd.DataFrame(map(pd.Series, trials)).mean().expanding().mean(), label=name)
        axes.set(title=f"{shots}-shot", xlabel="episode")
    panels[0, 0].set(ylabel="mean accuracy so far", ylim=(0, 1.02))
    panels[0, 0].legend(frameon=False)
    return figure
