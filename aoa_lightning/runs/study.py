"""The description of a study that `runs` needs to configure, run, tune and fine-tune it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from aoa_lightning.runs.results import Metric, Results, Section

__all__ = ["Metric", "Recipe", "Results", "Section", "Study"]

Direction = Literal["minimize", "maximize"]


@dataclass(frozen=True)
class Recipe:
    """A study's own way to fine-tune.

    Attributes:
        options: A dataclass, whose fields are the options of ``aoa finetune``.
        run: ``run(run, source, data, options)``.
    """

    options: type
    run: Callable[[Any, Any, Any, Any], Results]


@dataclass(frozen=True)
class Study:
    """A study.

    Attributes:
        options: A dataclass, whose fields are the options of ``aoa run``.
        data: The base class of the DataModules that it accepts.
        run: ``run(run, data, options)``. It is deterministic, and starts from the top on resuming.
        predict: ``predict(folder, files, data)`` gives the table that ``aoa predict`` writes.
        objective: The headline key for ``aoa tune``, measured on validation data.
        finetune: Replaces the generic recipe of `runs.finetune`.
    """

    name: str
    options: type
    data: type
    run: Callable[[Any, Any, Any], Results]
    predict: Callable[[Path, Sequence[Path], Any], pd.DataFrame] | None = None
    objective: tuple[str, Direction] | None = None
    finetune: Recipe | None = None
