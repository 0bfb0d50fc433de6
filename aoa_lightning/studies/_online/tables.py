"""Metrics of several trials as means with 95% intervals."""

from collections.abc import Mapping, Sequence

import pandas as pd

from aoa_lightning.evaluate.intervals import Interval, interval
from aoa_lightning.runs.results import Metric
from aoa_lightning.studies._online.data import ALL, BLOCKED

_KEYS = ["scope", "split", "method"]


class Scores:
    """Look-ups in a list of metrics."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        groups = pd.DataFrame(metrics).groupby([*_KEYS, "metric"], sort=False)["value"]
        self.intervals: dict[tuple, Interval] = {key: interval(part) for key, part in groups}

    def of(self, method: str, metric: str) -> Interval:
        """On all tracks, under the blocked split."""
        return self.intervals[ALL, BLOCKED, method, metric]

    def table(self, columns: Mapping[str, str], main: bool = False) -> pd.DataFrame:
        """A line per method, and a column per metric under its title.

        ``main`` keeps only all tracks under the blocked split.
        """
        lines: dict[tuple, dict[str, str]] = {}
        for (*key, metric), value in self.intervals.items():
            if metric in columns and (not main or key[:2] == [ALL, BLOCKED]):
                line = lines.setdefault(tuple(key), dict(zip(_KEYS, key, strict=True)))
                line[columns[metric]] = format(value)
        table = pd.DataFrame(list(lines.values()), columns=[*_KEYS, *columns.values()])
        constant = [key for key in _KEYS[:2] if table[key].nunique() == 1]
        return table.drop(columns=constant).dropna(axis=1, how="all").fillna("–")
