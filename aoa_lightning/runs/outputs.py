"""Writing a study's results into its folder."""

import math
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from aoa_lightning import __version__
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.runs.folder import SUMMARY, write_json
from aoa_lightning.runs.report import write_report
from aoa_lightning.runs.results import Metric, Results
from aoa_lightning.runs.tables import shown_table

_LIBRARIES = ("torch", "lightning", "numpy", "numba", "scikit-learn")


def versions() -> dict[str, str]:
    """The versions that results depend on."""
    ours = {"aoa-lightning": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


def write_results(folder: Path, title: str, results: Results, summary: Mapping[str, Any]) -> None:
    """Write the metrics and the report, then ``summary.json``, which marks the run as finished.

    ``summary`` gives at least ``study``, ``source`` and ``seed``.
    """
    rows = [m._replace(seed=summary["seed"]) if m.seed is None else m for m in results.metrics]
    write_csv(folder / "metrics.csv", pd.DataFrame(rows, columns=list(Metric._fields)))
    facts = {key.replace("_", " "): value for key, value in summary.items() if value or value == 0}
    facts["versions"] = ", ".join(f"{name} {number}" for name, number in versions().items())
    write_report(folder, title, summary["source"], results, facts)
    headline = {k: float(v) if math.isfinite(v) else None for k, v in results.headline.items()}
    outcome = {"headline": headline, "verdict": results.verdict, "versions": versions()}
    write_json(folder / SUMMARY, {**summary, **outcome})


def print_results(folder: Path, source: str, results: Results) -> None:
    """The end of a command's output."""
    print(f"\n{results.verdict}")
    if results.table is not None:
        print(f"\n{shown_table(results.table).to_string(index=False)}")
    print(f"\nData: {source}. Report: {folder / 'report.html'}")
