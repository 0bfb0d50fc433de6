"""The outcome of a sweep: its best configuration, and a report of all trials."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from matplotlib.figure import Figure
from optuna.trial import TrialState

from aoa_lightning.errors import InputError
from aoa_lightning.io.atomic import write_text
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.runs import figures
from aoa_lightning.runs.config import Job
from aoa_lightning.runs.folder import CONFIG
from aoa_lightning.runs.outputs import write_results
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.runs.space import overrides


def trial_folder(sweep: Path, number: int) -> Path:
    """A trial's run folder."""
    return sweep / "trials" / f"{number:04d}"


def write_sweep(
    folder: Path, study: optuna.Study, objective: str, base: Job, record: Mapping[str, Any]
) -> Results:
    """Write ``best.yaml``, ``trials.csv`` and the usual results."""
    complete = study.get_trials(states=[TrialState.COMPLETE])
    if not complete:
        raise InputError(f"no trial in {folder} completed; fix the cause above and pass --restart")
    best, trials = study.best_trial, study.trials
    write_text(
        folder / "best.yaml", (trial_folder(folder, best.number) / CONFIG).read_text("utf-8")
    )
    table = pd.DataFrame(
        {
            "trial": trial.number,
            "state": trial.state.name.lower(),
            **trial.params,
            objective: trial.value if trial.state == TrialState.COMPLETE else float("nan"),
        }
        for trial in trials
    )
    write_csv(folder / "trials.csv", table)
    ranked = table.sort_values(objective, ascending=study.direction.name == "MINIMIZE")
    names = list(best.params)
    sections = [
        Section("Each option", figure=_by_option(table.dropna(), names, objective)),
        Section("All trials", table=table),
    ]
    if len(names) == 2 and table[names].nunique().prod() <= 2 * len(table):
        grid = table.pivot(index=names[0], columns=names[1], values=objective)
        title = f"{objective} by {names[0]} (rows) and {names[1]} (columns)"
        sections.insert(0, Section(title, table=grid))
    command = shlex.join(["aoa", "run", str(folder / "best.yaml")])
    results = Results(
        verdict=f"Trial {best.number} of {len(trials)} is best, with {objective} {best.value:.4g} "
        f"at {' '.join(overrides(best.params))}.{_remarks(table, objective)} "
        f"Repeat it with `{command}`.",
        headline={objective: best.values[0], "trials": len(trials)},
        table=ranked.head(5),
        metrics=[
            Metric(f"trial {t.number}", "tuning", "all", objective, t.values[0]) for t in complete
        ],
        sections=sections,
    )
    summary = {
        "study": base.study.name,
        "source": base.data.source,
        "data_fingerprint": record["data_fingerprint"],
        "seed": base.config["seed"],
        "best": best.params,
    }
    write_results(folder, f"Sweep of {base.study.name}", results, summary)
    return results


def _remarks(table: pd.DataFrame, objective: str) -> str:
    counts, values = table["state"].value_counts(), table[objective].dropna()
    words = {"pruned": "pruned", "fail": "failed"}
    ended = "".join(f" {counts[state]} {words[state]}." for state in words if state in counts)
    if len(values) > 1 and values.nunique() == 1:
        return f"{ended} All completed trials tie: these options did not move {objective}."
    return ended


def _by_option(table: pd.DataFrame, names: list[str], objective: str) -> Figure:
    figure, panels = figures.panels(len(names), sharey=True)
    for panel, name in zip(panels, names, strict=True):
        numeric = pd.api.types.is_numeric_dtype(table[name])
        values = table[name] if numeric else table[name].astype(str)
        panel.scatter(values, table[objective])
        panel.set(xlabel=name, ylabel=objective)
        if numeric and values.max() > 50 * values.min() > 0:
            panel.set_xscale("log")
    return figure
