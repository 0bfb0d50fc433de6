"""The outputs of several jobs as one report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import setp

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.intervals import interval
from aoa_lightning.io.arrays import load_arrays
from aoa_lightning.io.digest import digest
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.runs import figures
from aoa_lightning.runs.changes import essentials
from aoa_lightning.runs.folder import finished_config, finished_summary
from aoa_lightning.runs.outputs import write_results
from aoa_lightning.runs.results import Metric, Results, Section

_KEYS = ["method", "split", "scope", "metric"]


def gather_runs(folders: Sequence[Path], out: Path, note: str) -> tuple[Results, str]:
    """Intervals over runs that differ only in their seed. Other runs are set side by side."""
    summaries = {folder: finished_summary(folder) for folder in folders}
    settings = {folder: _settings(folder, summary) for folder, summary in summaries.items()}
    groups = _group(settings)
    alone = len(groups) == 1
    headlines = {
        label: pd.DataFrame([summaries[folder]["headline"] for folder in members], dtype=float)
        for label, members in groups.items()
    }
    metrics = {label: pd.concat(map(_metrics, members)) for label, members in groups.items()}
    table = pd.DataFrame({label: _spread(runs) for label, runs in headlines.items()})
    shown = "; ".join(f"{key} {value}" for key, value in table.iloc[:3, 0].items())
    outcome = (
        f"Over {len(folders)} seed{'s' * (len(folders) > 1)}: {shown}."
        if alone
        else f"{len(groups)} settings compared, which differ in {_varying(settings)}."
    )
    results = Results(
        verdict=f"{outcome} Intervals are 95%, over seeds.{note}",
        headline={
            key if alone else f"{label}/{key}": mean
            for label, runs in headlines.items()
            for key, mean in runs.mean().items()
        },
        table=table.rename_axis("headline"),
        metrics=[row for label, rows in metrics.items() for row in _listed(rows, label, alone)],
        sections=[
            Section("Headline figures of each run", figure=_scatter(headlines)),
            Section("All metrics", table=_side_by_side(metrics)),
        ],
    )
    study, source = (
        " and ".join(sorted({summary[key] for summary in summaries.values()}))
        for key in ("study", "source")
    )
    summary = {"study": study, "source": source, "seed": None, "runs": list(map(str, folders))}
    write_results(out, f"{len(folders)} runs of {study}", results, summary)
    return results, source


def gather_files(paths: Sequence[Path], out: Path, note: str) -> tuple[Results, str]:
    """List feature files and prediction tables, and join the tables into ``all.csv``."""
    tables = {path: _read_csv(path) for path in paths if path.suffix == ".csv"}
    if tables:
        write_csv(out / "all.csv", pd.concat(tables.values()))
    contents = [f"{len(tables[path])} rows" if path in tables else _shapes(path) for path in paths]
    results = Results(
        verdict=f"{len(paths)} recordings were processed.{note}",
        headline={"recordings": len(paths)},
        table=pd.DataFrame({"file": map(str, paths), "content": contents}),
    )
    summary = {"study": "recordings", "source": "measured", "seed": None}
    write_results(out, f"{len(paths)} recordings", results, summary)
    return results, "measured"


def _settings(folder: Path, summary: Mapping[str, Any]) -> dict[str, Any]:
    options = essentials(finished_config(folder))
    return options | {"the data": summary.get("data_fingerprint"), "the code": summary.get("code")}


def _varying(by_run: Mapping[Path, Mapping[str, Any]]) -> str:
    settings = list(by_run.values())
    names = dict.fromkeys(name for one in settings for name in one if name != "seed")
    found = [name for name in names if any(s.get(name) != settings[0].get(name) for s in settings)]
    return ", ".join(found[:5]) + (f" and {len(found) - 5} more" if found[5:] else "")


def _group(configs: Mapping[Path, dict[str, Any]]) -> dict[str, list[Path]]:
    """Runs by the settings that set them apart."""
    members: dict[str, list[Path]] = {}
    for folder, config in configs.items():
        key = digest(config | {"seed": None})
        for other in members.setdefault(key, []):
            if configs[other]["seed"] == config["seed"]:
                raise InputError(f"{other} and {folder} are the same run, which would count twice")
        members[key].append(folder)
    if len(members) == 1:
        return {"all seeds": list(configs)}
    names = [runs[0].resolve().name for runs in members.values()]
    labels = [name.rpartition("-seed")[0] or name for name in names]
    if len(set(labels)) < len(labels):
        labels = [str(runs[0]) for runs in members.values()]
    return dict(zip(labels, members.values(), strict=True))


def _read_csv(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype=str, keep_default_na=False, usecols=columns)
    except ValueError as error:
        raise InputError(f"{path} is not a table that aoa wrote ({error})") from error


def _metrics(folder: Path) -> pd.DataFrame:
    rows = _read_csv(folder / "metrics.csv", list(Metric._fields))
    return rows.assign(value=pd.to_numeric(rows["value"], errors="coerce"), run=str(folder))


def _listed(rows: pd.DataFrame, label: str, alone: bool) -> Iterator[Metric]:
    rows = rows if alone else rows.assign(scope=f"{label}/" + rows["scope"])
    return map(Metric, *(rows[name].tolist() for name in Metric._fields))


def _spread(runs: pd.DataFrame) -> dict[Any, str]:
    return {key: f"{interval(runs[key].dropna()):.4g}" for key in runs}


def _side_by_side(metrics: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat({label: _by_run(rows) for label, rows in metrics.items()}, axis=1, sort=False)


def _by_run(rows: pd.DataFrame) -> pd.Series:
    """A run's own repeats are averaged first, so that the interval is over independent runs."""
    means = rows.groupby([*_KEYS, "run"], sort=False)["value"].mean().dropna()
    return means.groupby(_KEYS, sort=False).agg(lambda values: f"{interval(values):.4g}")


def _scatter(headlines: Mapping[str, pd.DataFrame]) -> Any:
    keys = list(dict.fromkeys(key for runs in headlines.values() for key in runs))[:9]
    figure, panels = figures.panels(len(keys))
    for panel, key in zip(panels, keys, strict=True):
        for label, runs in headlines.items():
            if key in runs:
                panel.scatter(np.repeat(label, len(runs)), runs[key], alpha=0.7)
        panel.set(ylabel=key, xmargin=0.3)
        if sum(map(len, headlines)) > 30:
            setp(panel.get_xticklabels(), rotation=30, ha="right")
    return figure


def _shapes(path: Path) -> str:
    return ", ".join(f"{name} {array.shape}" for name, array in load_arrays(path)[0].items())
