"""Fingerprint tables: a header, one scan a row, one access point a column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.cells import Table, fold, is_number, listed
from aoa_lightning.io.scans import NO_FLOOR, NOT_HEARD_DBM, WEAKEST_DBM, Scans, unplaced
from aoa_lightning.io.tables import MissingColumn, read_table

Unit = Literal["dbm", "linear"]

_USUAL_NAMES = {
    "x": ("x", "x_m", "x (m)", "pos_x", "longitude", "lon", "easting"),
    "y": ("y", "y_m", "y (m)", "pos_y", "latitude", "lat", "northing"),
    "floor": ("floor", "floor_id", "floorid", "storey"),
    "period": ("period", "month", "survey"),
}
_NOT_A_LEVEL = re.compile(
    r"(.*[ _])?(id|index|no|number)|unnamed.*|(pos_)?z(_m| \(m\))?|"
    r"(building|space|user|phone|device|point|scan|sample|room|session)[ _]?(id)?|"
    r"relativeposition|height|altitude|heading|orientation|direction|time(stamp)?|date|day|year"
)
_MOST_ZEROS = 0.05
_CELLS_FOR_UNIT = 1 << 20


class NoAccessPoints(InputError):
    """A table has coordinates but no levels, as a list of transmitters does."""


class Survey(NamedTuple):
    """A table's scans, each scan's period, the levels' unit, and the columns left unread.

    ``floor_names`` gives each floor's `label` as the table first spells it.
    """

    scans: Scans
    period: np.ndarray | None
    unit: Unit
    ignored: list[str]
    floor_names: dict[str, str]


@dataclass(frozen=True)
class Conventions:
    """How a table is written. None means "the usual"; `FingerprintTable` describes each."""

    x: str | None = None
    y: str | None = None
    floor: str | None = None
    period: str | None = None
    access_points: Sequence[str] | None = None
    not_heard: Sequence[float] | None = None
    unit: Unit | None = None
    metres_per_unit: float = 1.0
    sheet: str | None = None

    def names(self, role: str) -> tuple[str, ...]:
        """The column names to look for. An empty option means that there is no such column."""
        given = getattr(self, role)
        return _USUAL_NAMES[role] if given is None else (given,) if given else ()


def read_survey(path: Path, conventions: Conventions) -> Survey:
    """A table of scans with their positions."""
    given = [(name,) for name in (conventions.floor, conventions.period) if name]
    try:
        required = [conventions.names("x"), conventions.names("y"), *given]
        table = read_table(path, required, sheet=conventions.sheet)
    except MissingColumn as error:
        remedy = "name the columns with --data.x, --data.y, --data.floor and --data.period"
        raise InputError(f"{error}; {remedy}") from None
    x, y, floor, period = (table.find(*conventions.names(role)) for role in _USUAL_NAMES)
    used = {fold(name) for name in (x, y, floor, period) if name}
    others = [name for name in table.columns if fold(name) not in used]
    names = _level_columns(table, others, conventions)
    values = table.numbers(names, allow_blank=True, compact=True)
    unit = conventions.unit or _unit(values[:: values.size // _CELLS_FOR_UNIT + 1], conventions)
    if unit == "dbm" and conventions.access_points is None:
        level = _hold_dbm(values, conventions)
        if not level.all():
            names, values = list(compress(names, level)), values.compress(level, axis=1)
    if len(names) < 2:
        raise NoAccessPoints(
            f"{table.source} needs a column of levels for each of two or more access points; it "
            f"has {listed(table.columns)}. Name them with --data.access_points"
        )
    floors, floor_names = _labels(table, floor) if floor else (np.full(len(table), NO_FLOOR), {})
    scans = Scans(
        _decibels(table, names, values, unit, conventions),
        tuple(map(fold, names)),
        _positions_m(table, str(x), str(y), conventions),
        floors,
    )
    read = set(names)
    ignored = [name for name in others if name not in read]
    return Survey(scans, _labels(table, period)[0] if period else None, unit, ignored, floor_names)


def read_scans(path: Path, conventions: Conventions, known: Sequence[str], unit: Unit) -> Scans:
    """The ``known`` access points' columns of a table of scans to locate."""
    try:
        table = read_table(path, [tuple(known)], sheet=conventions.sheet)
    except MissingColumn:
        table = read_table(path, sheet=conventions.sheet)
        if all(map(is_number, table.columns)):
            raise InputError(f"{path} has no header; name its access points in one") from None
    names = [name for name in known if name in table]
    values = table.numbers(names, allow_blank=True, compact=True)
    return unplaced(_decibels(table, names, values, unit, conventions), names)


def label(text: str) -> str:
    """A floor's or period's name in one spelling, so that ``1``, ``01`` and ``1,0`` are equal."""
    name = fold(text).replace("−", "-")
    if whole := re.fullmatch(r"([+-]?\d{1,1000})([.,]0*)?", name):
        return str(int(whole[1]))
    return name.replace(",", ".") if is_number(name) else name


def _labels(table: Table, name: str) -> tuple[np.ndarray, dict[str, str]]:
    """Each row's `label`, and the first spelling of each label that is no number."""
    index, texts = table.categories(name)
    spellings = {label(text): text for text in texts[::-1] if not is_number(text)}
    return np.array([label(text) for text in texts])[index], spellings


def _level_columns(table: Table, names: list[str], conventions: Conventions) -> list[str]:
    if conventions.access_points is not None:
        patterns = [fold(pattern) for pattern in conventions.access_points]
        return [
            name
            for name in names
            if any(
                fold(name) == pattern or fnmatchcase(fold(name), pattern) for pattern in patterns
            )
        ]
    usual = {name for choices in _USUAL_NAMES.values() for name in choices}
    names = [n for n in names if fold(n) not in usual and not _NOT_A_LEVEL.fullmatch(fold(n))]
    texts = {name for name, cells in table.without_numbers(names).items() if _are_words(cells)}
    return [name for name in names if name not in texts]


def _are_words(cells: list[str]) -> bool:
    """Whether there are words and no number. ``-60 dBm`` is a number, badly written."""
    return bool(cells) and not any(is_number(c) or re.match(r"[-−(]\d", c) for c in cells)


def _hold_dbm(values: np.ndarray, conventions: Conventions) -> np.ndarray:
    """A column that is never negative holds something else, unless it is all "not heard"."""
    level = np.fmin.reduce(values, axis=0) < 0
    others = values.compress(~level, axis=1)
    level[~level] = (np.isin(others, _markers(conventions, "dbm")) | np.isnan(others)).all(axis=0)
    return level


def _markers(conventions: Conventions, unit: Unit) -> Sequence[float]:
    if conventions.not_heard is not None:
        return conventions.not_heard
    return [NOT_HEARD_DBM] if unit == "dbm" else []


def _unit(values: np.ndarray, conventions: Conventions) -> Unit:
    """Linear if most columns hold only positive readings, and more than one value of them."""
    readings = np.where(np.isin(values, _markers(conventions, "dbm")), np.nan, values)
    negative = (readings < 0).sum(axis=0) > (readings > 0).sum(axis=0) / 20
    positive = ~negative & (readings > 0).any(axis=0)
    if (readings[:, negative] < -20).any(axis=0).sum() >= 2:
        return "dbm"
    return "linear" if positive.sum() > negative.sum() else "dbm"


def _decibels(
    table: Table, names: Sequence[str], values: np.ndarray, unit: Unit, conventions: Conventions
) -> np.ndarray:
    """Float32 levels. Overwrites ``values``."""
    for marker in _markers(conventions, unit):
        np.putmask(values, values == np.float64(marker), np.nan)
    if unit == "linear":
        return (10 * np.log10(np.where(values > 0, values, np.nan), dtype=float)).astype(np.float32)
    if not ((values >= 0).any() or (values < WEAKEST_DBM).any()):
        return values.astype(np.float32, copy=False)
    wrong = (values > 0) | (values < WEAKEST_DBM)
    zeros = values == 0
    if conventions.not_heard is None and zeros.sum() > _MOST_ZEROS * np.isfinite(values).sum():
        wrong |= zeros
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), len(names))
        raise table.error(
            row,
            names[column],
            f'is no received level in dBm; if it means "not heard", pass --data.not_heard='
            f"[{values[row, column]:g}], or if it is no access point, --data.access_points",
        )
    return values.astype(np.float32)


def _positions_m(table: Table, x: str, y: str, conventions: Conventions) -> np.ndarray:
    values = table.numbers([x, y])
    angular = fold(x).startswith("lon") and (np.abs(values) <= (180, 90)).all()
    if angular and np.ptp(values, axis=0).max() < 0.1:
        raise InputError(
            f"{table.source}: {x} and {y} look like degrees; project them to metres (UTM, say)"
        )
    return values * conventions.metres_per_unit
