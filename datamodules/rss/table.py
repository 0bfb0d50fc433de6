"""Users' own fingerprint tables."""

import re
from collections import ChainMap
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.rss.base import RSSDataModule, Split
from aoa_lightning.errors import InputError
from aoa_lightning.io import fingerprints
from aoa_lightning.io.cells import fold, listed
from aoa_lightning.io.fingerprints import Conventions, NoAccessPoints, Survey, Unit
from aoa_lightning.io.scans import Period, Scans, join
from aoa_lightning.io.tables import TABLE_SUFFIXES
from aoa_lightning.runs.console import say

MOST_PERIODS = 100  # every period is scored after every later one


class FingerprintTable(RSSDataModule):
    """Your own surveys: CSV or Excel tables with one scan a row and one access point a column.

    Args:
        root: A table, or a folder of them. Without a period column each table is a period.
        periods: The periods to learn, in turn. By default all.
        x: The column of the first coordinate; by default x, longitude or the like.
        y: The column of the second coordinate; by default y, latitude or the like.
        floor: The column of floors; by default floor, if there is one. "" for none.
        period: The column of periods; by default period, month or survey. "" for none.
        access_points: Names or patterns of the level columns, such as [WAP*]. By default, all
            that hold levels.
        not_heard: Values that mean "not heard", beside an empty cell. By default [100] for dBm.
        unit: dbm, or linear for powers. By default the values' signs decide.
        metres_per_unit: 0.01 for coordinates in centimetres.
        sheet: The sheet of a workbook, if several hold tables.
        test_files: A name or pattern of the tables in the folder that are only for testing.
        split: Otherwise, hold out whole ``positions``, or ``rows`` at random as the paper does.
        test_share: The share held out.
        block_m: Hold out square blocks of this size, where scans lie too close to be independent.
        batch_size: Of the loaders.
        seed: Of the split.
    """

    def __init__(
        self,
        root: str = "data/fingerprints",
        periods: Sequence[int | str] | None = None,
        x: str | None = None,
        y: str | None = None,
        floor: str | None = None,
        period: str | None = None,
        access_points: list[str] | None = None,
        not_heard: list[float] | float | None = None,
        unit: Unit | None = None,
        metres_per_unit: float = 1.0,
        sheet: str | None = None,
        test_files: str | None = None,
        split: Split = "positions",
        test_share: float = 0.3,
        block_m: float = 0.0,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__(periods, split, test_share, block_m, batch_size, seed)
        if not 0 < metres_per_unit < np.inf:
            raise InputError(f"--data.metres_per_unit must be positive; got {metres_per_unit}")
        if "" in (x, y):
            raise InputError("--data.x and --data.y must name columns")
        markers = None if not_heard is None else np.atleast_1d(not_heard).tolist()
        self.root, self.test_files = Path(root), test_files
        self.conventions = Conventions(
            x, y, floor, period, access_points, markers, unit, metres_per_unit, sheet
        )

    def read(self) -> list[Period]:
        tables = self._tables
        self.unit = next(iter(tables.values())).unit
        if len({survey.unit for survey in tables.values()}) > 1:
            raise InputError(f"{self.root} mixes dBm and linear levels; convert some tables")
        self.floor_names = dict(ChainMap(*(survey.floor_names for survey in tables.values())))
        pattern = fold(self.test_files or "")
        tests = {path: s for path, s in tables.items() if fnmatchcase(fold(path.name), pattern)}
        train = _by_period({path: s for path, s in tables.items() if path not in tests})
        if self.test_files and not (tests and train):
            raise InputError(
                f"--data.test_files must match some, not all, of {listed([p.name for p in tables])}"
                "; pass --data.test_files=null to hold out positions instead"
            )
        if missing := [name for name in self.chosen or () if name not in train]:
            raise InputError(
                f"{self.root} has no period {missing[0]}; choose --data.periods from "
                f"{listed(list(train))}, or pass --data.periods=null for all"
            )
        train = {name: train[name] for name in self.chosen or train}
        if len(train) > MOST_PERIODS:
            raise InputError(
                f"{self.root} has {len(train)} periods, and at most {MOST_PERIODS} are compared; "
                "group them more coarsely, or choose some with --data.periods"
            )
        if len(train) > 1 and not (self.chosen or self.carved):
            say(f"Learning {listed(list(train))} in turn; --data.periods sets another order.")
        if not tests:
            return self.carve(train)
        test = _by_period(tests)
        if len(train) == 1 and all(survey.period is None for survey in tests.values()):
            test = dict.fromkeys(train, join(list(test.values())))
        if untested := [name for name in train if name not in test]:
            raise InputError(
                f"--data.test_files has no scans of period {untested[0]}; give all tables a period "
                "column"
            )
        return [Period(name, scans, test[name]) for name, scans in train.items()]

    @cached_property
    def _tables(self) -> dict[Path, Survey]:
        paths = [self.root] if self.root.is_file() else sorted(self.root.glob("*"), key=_natural)
        if self.root.is_dir():
            paths = [
                p for p in paths if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~"
            ]
        if not paths:
            raise InputError(f"no CSV or Excel table at {self.root}; set --data.root to yours")
        tables, refusals = {}, {}
        for path in paths:
            try:
                tables[path] = fingerprints.read_survey(path, self.conventions)
            except NoAccessPoints as error:
                refusals[path] = error
        if not tables:
            raise next(iter(refusals.values()))
        for path in refusals:
            say(f"{path.name} has no columns of levels, so it is not read as a survey.")
        for path, (scans, _, unit, ignored, _) in tables.items():
            unread = f" Not read: {listed(ignored)}." if ignored else ""
            columns = len(scans.access_points)
            say(f"{path.name}: {len(scans)} scans of {columns} access points ({unit}).{unread}")
        return tables


def _by_period(tables: dict[Path, Survey]) -> dict[str, Scans]:
    """Numbers and ISO dates are put in order; other names stay in the order of the rows."""
    parts: dict[str, list[Scans]] = {}
    for path, (scans, period, *_) in tables.items():
        names = np.full(len(scans), fingerprints.label(path.stem)) if period is None else period
        for name, rows in pd.Series(names).groupby(names, sort=False).groups.items():
            parts.setdefault(str(name), []).append(scans[rows.to_numpy()])
    ordered = all(re.fullmatch(r"\d+|\d{4}[-/].*", name) for name in parts)
    return {name: join(parts[name]) for name in (sorted(parts, key=_natural) if ordered else parts)}


def _natural(name: object) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", fold(str(name)))]
