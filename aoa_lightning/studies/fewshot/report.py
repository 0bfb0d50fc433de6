"""The few-shot study's verdict, tables and figures."""

from dataclasses import dataclass, field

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
_COST = {"episodes": "episodes", "predict_ms": "predict (ms)", "update_ms": "update (ms)"}


@dataclass
class Findings:
    """Metrics, the shots that the data is too small for, and continual curves by shots, method."""

    left_out: list[int]
    continual_left_out: set[int] = field(default_factory=set)
    metrics: list[Metric] = field(default_factory=list)
    online: dict[int, dict[str, list[np.ndarray]]] = field(default_factory=dict)


def results(found: Findings, ours: str, paper: str, options: Options) -> Results:
    scores = Scores(found.metrics)
    shots = sorted({1, *options.shots} - set(found.left_out))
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
    if found.online:
        text = (
            "Each episode is scored, then learned in one step, and never reused. Curves are means "
            "over trials. The last accuracy uses the incrementally updated prototypes."
        )
        curves = _continual(found.online)
        sections.append(
            Section("Continual form (Table 10)", text, scores.table(_CONTINUAL), curves)
        )
        sections.append(Section("Cost per episode (Table 7)", table=scores.table(_COST)))
    return Results(
        _verdict(headline, found), headline, table("accuracy", True), found.metrics, sections
    )


def _verdict(headline: dict[str, float], found: Findings) -> str:
    sentences = [
        "From one labelled window per track, our ProtoNet is right on {accuracy:.1%} of queries, "
        "and the paper's, on angles, on {paper_accuracy:.1%}.",
        "On tracks that they never saw, they score {unseen_accuracy:.1%} and "
        "{paper_unseen_accuracy:.1%}."
        if "unseen_accuracy" in headline
        else "Testing on unseen tracks needs four tracks.",
    ]
    for name, left_out in (("", found.left_out), ("continual ", sorted(found.continual_left_out))):
        if left_out:
            sentences.append(f"The data is too small for {name}shots {left_out}.")
    return " ".join(sentences).format(**headline)


def _against_shots(scores: Scores, shots: list[int]) -> Figure:
    figure, panels = figures.subplots(1, 2, sharey=True)
    names = [
        key[2]
        for key in scores.intervals
        if (*key[:2], key[3]) == (ALL, BLOCKED, "accuracy_1_shot")
    ]
    for axes, prefix, title in zip(
        panels, ("accuracy", "unseen"), ("known", "unseen"), strict=True
    ):
        for name in names:
            if (ALL, BLOCKED, name, f"{prefix}_1_shot") in scores.intervals:
                mean, half = np.array([scores.of(name, f"{prefix}_{k}_shot") for k in shots]).T
                axes.errorbar(
                    shots, mean, np.nan_to_num(half), marker="o", ms=3, capsize=2, label=name
                )
        axes.set(title=f"{title} tracks", xlabel="shots", xticks=shots)
    panels[0].set(ylabel="accuracy")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def _continual(online: dict[int, dict[str, list[np.ndarray]]]) -> Figure:
    shown = sorted(online)
    shown = sorted({shown[0], shown[(len(shown) - 1) // 2], shown[-1]})
    figure, panels = figures.subplots(1, len(shown), squeeze=False, sharey=True)
    for axes, shots in zip(panels[0], shown, strict=True):
        for name, trials in online[shots].items():
            axes.plot(pd.DataFrame(trials).mean().expanding().mean(), label=name)
        axes.set(title=f"{shots}-shot", xlabel="episode")
    panels[0, 0].set(ylabel="mean accuracy so far", ylim=(0, 1.02))
    panels[0, 0].legend(frameon=False)
    return figure
