"""The verdict, headline figures and report of the RSS study."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.rss import RSSDataModule
from aoa_lightning.evaluate.intervals import interval
from aoa_lightning.io.scans import Period
from aoa_lightning.runs.results import Results, Section
from aoa_lightning.studies.rss import claims, plots
from aoa_lightning.studies.rss.options import (
    CENTRE,
    DEFAULT,
    FINETUNE,
    JOINT,
    JOINT_DROPOUT,
    KNN,
    PARAMETERS,
    REPLAY_DROPOUT,
    Options,
    parameters_name,
)
from aoa_lightning.studies.rss.scores import SUMMARIES, Scores
from aoa_lightning.studies.rss.use import learns_test_scans

_METHODS = (
    "radio_map is the default and the saved model. centre always answers with the middle of the "
    "survey, and knn keeps every scan. The others train the paper's network: scratch on the "
    "newest survey alone, joint on all, finetune by Algorithm 2, replay by Algorithm 1, and "
    "parameters_N by Algorithm 3 with N% of the neurons. A name that ends in _dropout also hides "
    "access points in training. Errors are on all periods' test scans after the last period, with "
    "95% intervals over seeds. Forgetting is how far an earlier period's error ends above its best."
)


def results(seed: int, data: RSSDataModule, scores: dict[str, Scores], options: Options) -> Results:
    """Everything about the main sequence of periods."""
    periods, proposed = data.surveys, parameters_name(options.rehearsal.share)
    names = [period.name for period in periods]
    means = {
        method: {name: float(values.mean()) for name, values in own.summary().items()}
        for method, own in scores.items()
    }
    headline = means[DEFAULT] | {"kept_share": scores[DEFAULT].kept}
    for key in (FINETUNE, KNN, PARAMETERS, "replay", REPLAY_DROPOUT, JOINT, JOINT_DROPOUT):
        if own := means.get(proposed if key == PARAMETERS else key):
            headline[f"{key}_error_m"] = own["error_m"]
    headline["finetune_forgetting_m"] = means[FINETUNE]["forgetting_m"]
    table = _table(scores)
    drawn = [m for m in scores if m == proposed or not m.startswith((PARAMETERS, CENTRE))]
    sections = [
        Section("Methods", _METHODS, table),
        Section("The default in use", _use_text(data, headline, options)),
        Section(
            "Error distributions", figure=plots.old_and_new({m: scores[m].final for m in drawn})
        ),
        Section(
            "Error on the floor plan",
            "The default's mean error at each test position. Crosses are surveyed positions.",
            figure=plots.floor_plan(periods, scores[DEFAULT].errors_m),
        ),
    ]
    if len(periods) > 1:
        judged = pd.DataFrame(claims.judge(scores, proposed))
        text = f"Algorithm 3 is {proposed}. A claim holds if its margin's interval is above zero."
        matrices = plots.matrices({m: scores[m] for m in (FINETUNE, proposed, DEFAULT)}, names)
        sections[1:1] = [
            Section("The paper's claims on this data", text, judged),
            Section("Period by period", "Forgetting is a rise down a column.", figure=matrices),
        ]
    metrics = [row for m, own in scores.items() for row in own.metrics(m, "test", names, seed)]
    short = table[["method", "old scans kept", "error_m", "forgetting_m"]]
    return Results(_verdict(headline, len(periods), options), headline, short, metrics, sections)


def add_splits(
    results: Results,
    seed: int,
    splits: Mapping[str, Mapping[str, Scores]],
    periods: Sequence[Period],
) -> None:
    """Show the run's own way to hold out test scans beside the other, which is listed second."""
    other, scores = list(splits.items())[1]
    for method, own in scores.items():
        results.metrics += own.metrics(method, f"test by {other}", [p.name for p in periods], seed)
    table = {"method": list(scores)} | {
        f"error_m, {split} held out": [
            f"{interval(own[method].errors_m.mean(axis=1)):.3f}" for method in scores
        ]
        for split, own in splits.items()
    }
    text = (
        "The paper holds out rows at random, so repeated scans of one position land on both sides. "
        "Holding out whole positions measures the error at places that were never surveyed."
    )
    results.sections.append(Section("The paper's split beside ours", text, pd.DataFrame(table)))


def _table(scores: Mapping[str, Scores]) -> pd.DataFrame:
    rows = []
    for method, own in scores.items():
        figures = own.summary()
        row = {"method": method, "old scans kept": f"{own.kept:.0%}"}
        row |= {name: f"{interval(figures[name]):.3f}" for name in (*SUMMARIES, "forgetting_m")}
        row["newest error_m"] = f"{interval(own.final[-1].mean(axis=1)):.3f}"
        if "floor_accuracy" in figures:
            row["right floor"] = f"{np.mean(figures['floor_accuracy']):.1%}"
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def _verdict(headline: Mapping[str, float], periods: int, options: Options) -> str:
    errors = (
        f"After {periods} period{'s' * (periods > 1)}, the radio map's mean error is "
        f"{headline['error_m']:.2f} m, keeping {headline['kept_share']:.0%} of the scans. "
        f"Fine-tuning has {headline['finetune_error_m']:.2f} m, the paper's Algorithm 3 "
        f"{headline['parameters_error_m']:.2f} m, and {options.neighbours}-NN, which keeps "
        f"everything, {headline['knn_error_m']:.2f} m."
    )
    forgetting = (
        f" The radio map forgets {headline['forgetting_m']:z.2f} m, and fine-tuning "
        f"{headline['finetune_forgetting_m']:z.2f} m."
    )
    return errors + forgetting * (periods > 1)


def _use_text(data: RSSDataModule, headline: Mapping[str, float], options: Options) -> str:
    text = (
        f"The {options.radio_map.coverage:.0%} radius, {headline['radius_m']:.2f} m on average, "
        f"covers {headline['coverage']:.1%} of the test scans. The last update took "
        f"{headline['update_s']:.1f} s, and one prediction takes {headline['predict_ms']:.2f} ms. "
        f"{headline['unlocated']:g} test scans hear no known access point; they are scored as if "
        "placed in the middle of the survey."
    )
    saved = " After scoring, the saved radio map also learned the held-out scans."
    return text + saved * learns_test_scans(data)
