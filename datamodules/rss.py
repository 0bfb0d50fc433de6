"""Surveys of received signal strength, period by period."""

import copy
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_split
from aoa_lightning.io import fingerprints, uji
from aoa_lightning.io.cells import fold, listed
from aoa_lightning.io.digest import digest
from aoa_lightning.io.fingerprints import Conventions, NoAccessPoints, Survey, Unit
from aoa_lightning.io.scans import NO_FLOOR, Period, Scans, heard_access_points, join
from aoa_lightning.io.tables import TABLE_SUFFIXES
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import say
from aoa_lightning.simulate.rss import ROOMS, simulate_survey

Split = Literal["positions", "rows"]
_LEAST_PLACES = 8


class RSSDataModule(RadioDataModule):
    """Base of the RSS data sets. A subclass defines `read`.

    The loaders pool all periods: "x" is [scans, access points] in dB with NaN for "not heard",
    and "y" is [scans, 2] in metres.

    Attributes:
        unit: The unit that the files' levels are written in.
        carved: Whether the test scans were cut from the surveys, and are not sets of their own.
    """

    conventions = Conventions()
    unit: Unit = "dbm"
    carved = False

    def __init__(
        self,
        periods: Sequence[int | str] | None = None,
        split: Split = "positions",
        test_share: float = 0.3,
        block_m: float = 0.0,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.chosen = None if periods is None else [fingerprints.label(str(p)) for p in periods]
        if self.chosen is not None and not 0 < len(self.chosen) == len(set(self.chosen)):
            raise InputError(f"--data.periods must name one or more periods once; got {periods}")
        if not 0 < test_share < 1:
            raise InputError(f"--data.test_share must lie between 0 and 1; got {test_share}")
        if not (block_m >= 0 and seed >= 0):
            raise InputError("--data.block_m and --data.seed must not be negative")
        self.split, self.test_share, self.block_m = split, test_share, block_m
        self.batch_size, self.seed = batch_size, seed

    def read(self) -> list[Period]:
        """The periods, in the order of learning."""
        raise NotImplementedError

    @cached_property
    def surveys(self) -> list[Period]:
        """What `read` gives, read once."""
        periods = self.read()
        for period in periods:
            if not period.train.heard.any():
                raise InputError(
                    f"no scan of period {period.name} hears anything; check its levels"
                )
        if len({NO_FLOOR in period.train.floor for period in periods}) > 1:
            raise InputError("only some periods have floors; give all of them a floor column")
        return periods

    def read_scans(self, path: Path, known: Sequence[str], unit: Unit) -> Scans:
        """Scans to locate, for a model that knows these access points and learned this unit."""
        return fingerprints.read_scans(path, self.conventions, known, self.conventions.unit or unit)

    def changed(self, **attributes: Any) -> Self:
        """The same data with another ``split`` or other ``chosen`` periods."""
        other = copy.copy(self)
        vars(other).update(attributes)
        vars(other).pop("surveys", None)
        return other

    def carve(self, surveys: dict[str, Scans]) -> list[Period]:
        """Hold out ``test_share`` of each survey: whole positions, or rows at random.

        A position that several surveys share is on the same side in all of them.
        """
        self.carved = True
        places = join(list(surveys.values())).places(self.block_m)
        groups = places if self.split == "positions" else np.arange(len(places))
        rng, side, periods = np.random.default_rng(self.seed), np.zeros(groups.max() + 1), []
        ends = np.cumsum([len(scans) for scans in surveys.values()])
        for (name, scans), end in zip(surveys.items(), ends, strict=True):
            rows = slice(end - len(scans), end)
            if (count := len(np.unique(places[rows]))) < _LEAST_PLACES:
                raise InputError(
                    f"period {name} has {count} positions; survey at least {_LEAST_PLACES}"
                )
            own = rng.permutation(np.unique(groups[rows]))
            wanted = np.clip(round(self.test_share * len(own)), 1, len(own) - 1)
            new = own[side[own] == 0]
            side[new] = np.where(np.arange(len(new)) < wanted - (side[own] < 0).sum(), -1, 1)
            held = side[groups[rows]] < 0
            if held.all() or not held.any():
                raise InputError(
                    f"period {name} falls on one side of the split; change --data.seed"
                )
            periods.append(Period(name, scans[~held], scans[held]))
        return periods

    def fingerprint(self) -> str:
        return digest([(p.name, p.train.digest(), p.test.digest()) for p in self.surveys])

    def model_args(self) -> dict[str, Any]:
        return {"access_points": list(heard_access_points(p.train for p in self.surveys))}

    def train_dataloader(self) -> Batches:
        return self._batches(self._train_and_val()[0], shuffle=True)

    def val_dataloader(self) -> Batches:
        return self._batches(self._train_and_val()[1])

    def test_dataloader(self) -> Batches:
        return self._batches(join([period.test for period in self.surveys]))

    def _train_and_val(self) -> list[Scans]:
        scans = join([period.train for period in self.surveys])
        parts = group_split(scans.places(self.block_m), (0.85, 0.15), seed=self.seed)
        return [scans[rows] for rows in parts]

    def _batches(self, scans: Scans, shuffle: bool = False) -> Batches:
        levels = scans.aligned(self.model_args()["access_points"]).rss_db
        return Batches({"x": levels, "y": scans.position_m}, self.batch_size, shuffle)


class SimulatedRSS(RSSDataModule):
    """Fused optical and Wi-Fi readings in the paper's rooms.

    Args:
        periods: The states of the room, in turn: the paper's data sets 1 to 8, ``moved`` (data
            set 5 with access points moved) and ``wall`` (also a wall, and access points replaced).
        positions: Surveyed positions in each period.
        repeats: Scans at each position.
        split: Hold out whole ``positions``, or ``rows`` at random as the paper does.
        test_share: The share held out.
        batch_size: Of the loaders.
        seed: Of positions, noise and split.
    """

    source = "simulated"

    def __init__(
        self,
        periods: Sequence[int | str] = (5, "moved", "wall"),
        positions: int = 200,
        repeats: int = 5,
        split: Split = "positions",
        test_share: float = 0.3,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__(periods, split, test_share, 0.0, batch_size, seed)
        if unknown := [name for name in self.chosen or () if name not in ROOMS]:
            raise InputError(
                f"no period {unknown[0]}; choose --data.periods from {', '.join(ROOMS)}"
            )
        if positions < _LEAST_PLACES or repeats < 1:
            raise InputError(
                f"--data.positions must be at least {_LEAST_PLACES}, and --data.repeats at least 1"
            )
        self.positions, self.repeats = positions, repeats

    def read(self) -> list[Period]:
        periods = []
        for name in self.chosen or ():
            rng = np.random.default_rng([self.seed, list(ROOMS).index(name)])
            scans = simulate_survey(ROOMS[name], self.positions, self.repeats, rng)
            periods += self.carve({name: scans})
        return periods

    def fingerprint(self) -> str:
        return "simulated"


class UJILongTerm(RSSDataModule):
    """Monthly Wi-Fi surveys in the layout of the UJI library data set (Mendoza-Silva et al.).

    Args:
        root: The folder that holds ``db/MM/trn01rss.csv``, or the archive, or the archive's folder.
        periods: The months to learn, in turn. By default all.
        train: Each month's training sets.
        test: Each month's test sets. If a month has none, positions are held out of every month.
        batch_size: Of the loaders.
    """

    def __init__(
        self,
        root: str = "data/uji_longterm",
        periods: Sequence[int] | None = None,
        train: Sequence[str] = ("trn01",),
        test: Sequence[str] = ("tst01", "tst02", "tst03", "tst04", "tst05"),
        batch_size: int = 128,
    ) -> None:
        super().__init__(periods, batch_size=batch_size)
        self.root = Path(root)
        self.train_sets, self.test_sets = list(map(fold, train)), list(map(fold, test))
        if both := set(self.train_sets) & set(self.test_sets):
            raise InputError(f"{min(both)} is in both --data.train and --data.test; keep it in one")

    def read(self) -> list[Period]:
        months = None if self.chosen is None else [int(month) for month in self.chosen]
        sets = uji.read_uji(self.root, months, [*self.train_sets, *self.test_sets])
        train, test = (
            {str(month): [own[n] for n in names if n in own] for month, own in sets.items()}
            for names in (self.train_sets, self.test_sets)
        )
        for month, own in sets.items():
            if not train[str(month)]:
                raise InputError(
                    f"month {month} in {self.root} has none of {self.train_sets}; set --data.train"
                )
            if absent := [name for name in (*self.train_sets, *self.test_sets) if name not in own]:
                say(f"Month {month} has no {', '.join(absent)}.")
        if not all(test.values()):
            say("Not every month has test sets, so positions are held out of the training sets.")
            return self.carve({month: join(parts) for month, parts in train.items()})
        return [Period(month, join(train[month]), join(test[month])) for month in train]

    def read_scans(self, path: Path, known: Sequence[str], unit: Unit) -> Scans:
        return uji.read_levels(path)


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
        pattern = fold(self.test_files or "")
        tests = {path: s for path, s in tables.items() if fnmatchcase(fold(path.name), pattern)}
        train = _by_period({path: s for path, s in tables.items() if path not in tests})
        if self.test_files and not (tests and train):
            raise InputError(
                f"--data.test_files must match some, not all, of {listed([p.name for p in tables])}"
            )
        if missing := [name for name in self.chosen or () if name not in train]:
            raise InputError(
                f"{self.root} has no period {missing[0]}; choose --data.periods from "
                f"{listed(list(train))}"
            )
        train = {name: train[name] for name in self.chosen or train}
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
        for path, (scans, _, unit, ignored) in tables.items():
            unread = f" Not read: {listed(ignored)}." if ignored else ""
            columns = len(scans.access_points)
            say(f"{path.name}: {len(scans)} scans of {columns} access points ({unit}).{unread}")
        return tables


def _by_period(tables: dict[Path, Survey]) -> dict[str, Scans]:
    """Numbers and ISO dates are put in order; other names stay in the order of the rows."""
    parts: dict[str, list[Scans]] = {}
    for path, (scans, period, _, _) in tables.items():
        names = np.full(len(scans), fingerprints.label(path.stem)) if period is None else period
        for name in dict.fromkeys(names.tolist()):
            parts.setdefault(name, []).append(scans[names == name])
    ordered = all(re.fullmatch(r"\d+|\d{4}[-/].*", name) for name in parts)
    return {name: join(parts[name]) for name in (sorted(parts, key=_natural) if ordered else parts)}


def _natural(name: object) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", fold(str(name)))]
