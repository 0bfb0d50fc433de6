"""The stream study's verdict, tables and figures."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aoa_lightning.runs import figures
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.studies._online.tables import Scores
from aoa_lightning.studies.stream.options import Options

OURS, REPEAT = "StreamingLDA", "repeat the last label"
_MAIN = {"accuracy": "online accuracy", "test_accuracy": "held-out accuracy"}
_ACCURACY = {
    "warmup_accuracy": "warm-up",
    "accuracy": "online",
    "test_accuracy": "held out",
    "acceptance_rate": "acceptance rate",
}
_FORGETTING = {"forgetting_rate": "forgetting rate", "backward_transfer": "backward transfer"}
_COST = {"predict_ms": "predict (ms)", "update_ms": "update (ms)", "model_kb": "size (kB)"}


@dataclass
class Findings:
    """A trial's metrics, and by method its answers along the stream and its curve of Figure 10."""

    scope: str
    metrics: list[Metric] = field(default_factory=list)
    correct: dict[str, np.ndarray] = field(default_factory=dict)
    retraining: dict[str, np.ndarray] = field(default_factory=dict)


def results(found: list[Findings], kind: str, options: Options, validation: float) -> Results:
    """The first of the trials is the main one."""
    metrics, correct = [metric for trial in found for metric in trial.metrics], found[0].correct
    scores = Scores(metrics)
    ours, amf = f"{OURS}, {kind}", f"AMF, {options.angles[0]}"
    headline = {
        "accuracy": scores.of(ours, "accuracy").mean,
        "amf_accuracy": scores.of(amf, "accuracy").mean,
        "amf_same_features_accuracy": scores.of(f"AMF, {kind}", "accuracy").mean,
        "repeat_last_accuracy": scores.of(REPEAT, "accuracy").mean,
        "test_accuracy": scores.of(ours, "test_accuracy").mean,
        "amf_test_accuracy": scores.of(amf, "test_accuracy").mean,
        "val_accuracy": validation,
    }
    verdict = (
        "Predicting each window before learning it, StreamingLDA is right on {accuracy:.1%}. "
        "AMF is right on {amf_accuracy:.1%} with the paper's angles, and on "
        "{amf_same_features_accuracy:.1%} with our features."
    ).format(**headline)
    sections = [
        Section(
            "Accuracy along the stream",
            f"{len(correct[ours])} real windows arrive. Windows that overlap an earlier "
            "one are left out, each track keeps its time order, and the tracks are interleaved at "
            "random. The warm-up is shaded.",
            figure=_timeline(correct, options.feedback.warmup),
        ),
        Section(
            "Accuracy",
            "Held-out windows are real and are never learned. Under the random split, the paper's, "
            "the stream is mostly CVAE samples, the confidence gate is on, and overlapping windows "
            "leak into the held-out part. Intervals are 95%, over trials.",
            scores.table(_ACCURACY),
        ),
        Section(
            "Forgetting",
            "The paper's forgetting rate (eq. 14) counts a wrong answer after a right one, so a "
            "frozen model of accuracy a scores a (1 − a). Backward transfer is the final accuracy "
            "on fixed test windows, less that just after the stream passed their place: negative "
            "means forgetting.",
            scores.table(_FORGETTING),
        ),
        Section("Cost per window", "Size is the serialised state at the end.", scores.table(_COST)),
    ]
    if options.batches:
        text = f"On {options.angles[0]} angles. Mean and standard deviation over trials."
        sections.append(Section("Batch retraining", text, figure=_retraining(found)))
    return Results(verdict, headline, scores.table(_MAIN, main=True), metrics, sections)


def _timeline(correct: dict[str, np.ndarray], warmup: float) -> Figure:
    figure, axes = figures.subplots(figsize=(9, 3.6))
    count = len(next(iter(correct.values())))
    span = max(5, count // 8)
    for number, (method, answers) in enumerate(correct.items()):
        recent = pd.Series(answers, dtype=float).rolling(span, min_periods=1).mean()
        axes.plot(recent, label=method, lw=1 if number else 2)
    axes.axvspan(0, warmup * count, color="0.92", zorder=0)
    axes.set(xlabel="windows seen", ylabel=f"accuracy of the last {span}", ylim=(0, 1.02))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _retraining(found: list[Findings]) -> Figure:
    curves: dict[tuple[str, str], list[np.ndarray]] = {}
    for trial in found:
        for method, curve in trial.retraining.items():
            curves.setdefault((trial.scope, method), []).append(curve)
    scopes = list(dict.fromkeys(scope for scope, _ in curves))
    figure, panels = figures.subplots(1, len(scopes), squeeze=False, sharey=True)
    for (scope, method), trials in curves.items():
        axes, table = panels[0, scopes.index(scope)], pd.DataFrame(trials)
        batch, mean, spread = table.columns + 1, table.mean(), table.std(ddof=0)
        (line,) = axes.plot(batch, mean, label=method)
        axes.fill_between(
            batch, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0
        )
        axes.set(
            title=f"{scope} tracks", xlabel="batch", ylabel="held-out accuracy", ylim=(0, 1.02)
        )
    panels[0, 0].legend(frameon=False)
    return figure
