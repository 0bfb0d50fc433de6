"""What a study hands back: a verdict, headline figures, metrics and report sections."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Metric(NamedTuple):
    """A row of ``metrics.csv``. Names of timings end in ``_s``, ``_ms`` or ``_us``.

    ``seed`` defaults to the run's.
    """

    method: str
    split: str
    scope: str
    metric: str
    value: float
    seed: int | None = None


@dataclass
class Section:
    """A part of the report. Text is plain, and a table's index is shown if it has a name."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: "Figure | None" = None


@dataclass
class Results:
    """A study's outcome. ``table`` is the short one that ends the terminal output."""

    verdict: str
    headline: dict[str, float]
    table: pd.DataFrame | None = None
    metrics: list[Metric] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
