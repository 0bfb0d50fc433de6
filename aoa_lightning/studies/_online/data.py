"""An array DataModule's windows: checked, by region, and split for each trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.datamodules.array.base import FOLDS, Split
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import blocked_split, random_split
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.runs.console import say
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.runs.results import Metric
from aoa_lightning.runs.run import Run

Angles = Literal["music", "esprit"]
Labelled = tuple[np.ndarray, np.ndarray]  # features, and each row's class index
ALL, BLOCKED, RANDOM = "all", "blocked", "random"


@dataclass(frozen=True)
class Trial:
    """One split of one scope: all tracks, or one region's.

    ``protocol`` is ``blocked``, where each trial holds out another fifth of every track, or
    ``random``, the paper's split, across which overlapping windows leak.
    """

    scope: str
    protocol: str
    number: int
    seed: int
    table: FeatureTable
    split: Split

    @property
    def name(self) -> str:
        return f"{self.scope} {self.protocol} {self.number}"

    @property
    def is_main(self) -> bool:
        """Whether it is the DataModule's own split, whose models the run keeps."""
        return (self.scope, self.protocol, self.number) == (ALL, BLOCKED, 0)

    @cached_property
    def tracks(self) -> list[str]:
        return self.table.tracks

    @cached_property
    def y(self) -> np.ndarray:
        return self.table.y(self.tracks)

    def rows(self, kind: str, rows: np.ndarray) -> Labelled:
        """Those rows' features of one kind, and their labels."""
        return self.table.x(kind)[rows], self.y[rows]

    def metrics(self, method: str, figures: dict[str, float]) -> list[Metric]:
        """Rows of ``metrics.csv``, in which the trials differ by seed."""
        return [
            Metric(method, self.protocol, self.scope, name, float(value), self.seed)
            for name, value in figures.items()
        ]


def valid_rows(data: ArrayDataModule) -> np.ndarray:
    """Windows with a valid feature. The others would teach nothing but which track has gaps."""
    return np.flatnonzero(np.isfinite(data.table().x(data.features)).any(1))


def labelled_table(data: ArrayDataModule) -> FeatureTable:
    """The valid windows, once it is clear that there is something to tell apart."""
    whole = data.table()
    if len(whole.tracks) < 2:
        raise InputError(
            f"{type(data).__name__} holds a single class ({whole.tracks[0] or 'unlabelled'}); "
            "this study needs labelled windows of two tracks or more"
        )
    table = whole[valid_rows(data)]
    if empty := sorted(set(whole.tracks) - set(table.tracks)):
        raise InputError(f"every feature of track {empty[0]} is NaN; check its recordings")
    if blank := len(whole) - len(table):
        say(f"note: {blank} of {len(whole)} windows have no valid feature, and are left out")
    return table


def main_part(data: ArrayDataModule, part: str) -> FeatureTable:
    """The windows of the main trial's ``train``, ``val``, ``test`` or ``development``."""
    if not len(table := data.table()[valid_rows(data)]):
        raise InputError(f"every feature of {type(data).__name__} is NaN; check its recordings")
    return table[getattr(data.split_of(table), part)]


def plan_trials(
    run: Run, data: ArrayDataModule, blocked: int, random: int, by_region: bool
) -> list[Trial]:
    """So many of each protocol on all tracks, then on each region if asked. The first is main."""
    whole = labelled_table(data)
    first_fold = FOLDS // 2 if data.fold is None else data.fold
    scopes = {ALL: whole}
    for region in np.unique(whole.region).tolist() if by_region else ():
        part = whole[whole.region == region]
        if 1 < len(part.tracks) < len(whole.tracks):
            scopes[region] = part
    trials = []
    for scope, table in scopes.items():
        for protocol, count in ((BLOCKED, blocked), (RANDOM, random)):
            for number in range(count):
                seed = run.seed_for("trial", number)
                split = _split(table, protocol, (first_fold + number) % FOLDS, seed)
                trials.append(Trial(scope, protocol, number, seed, table, split))
    return trials


def run_trials[T](run: Run, trials: Sequence[Trial], work: Callable[[Trial], T]) -> list[T]:
    """What ``work`` returns for each trial. Each is a stage, and they share the cores."""
    stages = [partial(run.stage, f"trial {t.name}", partial(work, t)) for t in trials]
    return side_by_side(run, "trials", stages)


def at_least(options: Any, **limits: float) -> None:
    """Check numeric options."""
    for name, limit in limits.items():
        if not getattr(options, name) >= limit:
            raise InputError(f"--{name} must be at least {limit}; got {getattr(options, name)}")


def _split(table: FeatureTable, protocol: str, fold: int, seed: int) -> Split:
    if protocol == BLOCKED:
        development, test = blocked_split(table, fold, FOLDS)
        train, val = blocked_split(table[development], 1, FOLDS - 1)
    else:
        development, test = random_split(table.track, 0.2, seed)
        train, val = random_split(table.track[development], 0.2, seed)
    return Split(development[train], development[val], test, development)
