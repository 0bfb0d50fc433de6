"""The cells of a table below its header, read as text or as numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.decimals import COMMA, POINT, read_decimals
from aoa_lightning.io.grid import Grid
from aoa_lightning.threads import in_threads

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_LONGEST_TEXT = 1000  # every string of an array takes the room of the longest
_CELLS_PER_BLOCK = 1 << 16
_COMPILE_FROM_CELLS = 1 << 24
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def fold(name: str) -> str:
    """The form in which names are compared: no letter case, and no surrounding space."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def is_number(cell: str) -> bool:
    """Whether a cell spells a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(_plain(cell)) is not None


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or says that its value is missing."""
    return _plain(cell) in _BLANKS


def _plain(cell: str) -> str:
    return fold(cell).replace("−", "-")


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table. Columns are looked up by name, in any letter case.

    Attributes:
        source: The file, and the sheet of a workbook, as messages name it.
        columns: The header, as written.
        places: Each column's place in a row of the grid.
        grid: The rows below the header.
        separator: The field separator; empty for a workbook, whose rows may end early.
    """

    source: str
    columns: tuple[str, ...]
    places: tuple[int, ...]
    grid: Grid
    separator: str

    def __len__(self) -> int:
        return len(self.grid)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._indices

    @property
    def lines(self) -> np.ndarray:
        """[rows] line numbers in the file, from 1."""
        return self.grid.lines

    def find(self, *names: str) -> str | None:
        """The first of these names that is a column."""
        return next((name for name in names if name in self), None)

    def text(self, name: str, *, allow_blank: bool = False) -> np.ndarray:
        """One column as [rows] strings, without surrounding space. ``007`` stays ``007``."""
        index, texts = self.categories(name, allow_blank=allow_blank)
        return np.array(texts)[index]

    def categories(self, name: str, *, allow_blank: bool = False) -> tuple[np.ndarray, list[str]]:
        """`text` as [rows] indices into a shorter list, which is in the order of appearance."""
        index, cells = self.grid.distinct(*self.grid.spans(self._complete([name])))
        texts = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
        if len(longest := max(texts, key=len)) > _LONGEST_TEXT:
            problem = f"has over {_LONGEST_TEXT} characters; shorten it"
            raise self.error(int(np.argmax(index == texts.index(longest))), name, problem)
        if not allow_blank and "" in texts:
            raise self.error(int(np.argmax(index == texts.index(""))), name, "is empty; fill it in")
        return index, texts

    def numbers(
        self, names: str | Sequence[str], *, allow_blank: bool = False, compact: bool = False
    ) -> np.ndarray:
        """Finite float64 values: [rows] for one name, [rows, len(names)] for a list.

        With ``allow_blank``, an empty cell, ``NaN``, ``n/a`` or the like gives NaN.
        With ``compact`` they are float32 if that loses nothing.
        """
        if isinstance(names, str):
            return self.numbers([names], allow_blank=allow_blank, compact=compact)[:, 0]
        places, lossy = self._complete(names), list[slice]()
        values = np.empty((len(self), len(names)), np.float32 if compact else float)

        grid, large = self.grid, values.size >= _COMPILE_FROM_CELLS
        if quick := large and self._decimal_mark == POINT and grid.counts.min() > places.max():
            from aoa_lightning.io.scanner import scan_cells

            scan = partial(scan_cells, grid.codes, grid.edges)

        def fill(rows: slice) -> InputError | None:
            if lossy or (quick and scan(grid.first[rows], places, allow_blank, values[rows])):
                return None
            try:
                block = self._numbers(rows, names, places, allow_blank)
            except InputError as error:
                return error
            with np.errstate(over="ignore"):
                values[rows] = block
            if compact and (np.abs(values[rows] - block) > 0).any():
                lossy.append(rows)
            return None

        errors = in_threads(fill, self._blocks(len(names)))
        if lossy:
            return self.numbers(names, allow_blank=allow_blank)
        for error in filter(None, errors):  # the first in the file, whichever thread found it
            raise error
        return values

    def integers(self, name: str) -> np.ndarray:
        """One column of whole numbers, as [rows] int64. ``12.0`` counts as 12."""
        values = self.numbers(name)
        wrong = (values != np.round(values)) | (np.abs(values) >= 2**53)
        if wrong.any():
            problem = "is not a whole number of at most 15 digits; correct it"
            raise self.error(int(np.argmax(wrong)), name, problem)
        return values.astype(np.int64)

    def without_numbers(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The distinct filled cells of those columns in which no plain number stands."""
        places = np.array([self.places[self._indices[fold(name)][-1]] for name in names], int)
        left, filled = np.arange(len(names)), np.zeros(len(names), bool)
        for rows in self._blocks(len(names)):
            if len(left):
                starts, lengths = self.grid[rows].spans(places[left])
                filled[left] |= lengths.reshape(-1, len(left)).any(axis=0)
                values = read_decimals(self.grid.codes, starts, lengths).values
                left = left[np.isnan(values).reshape(-1, len(left)).all(axis=0)]
        cells = {
            names[own]: self.grid.distinct(*self.grid.spans(places[[own]]))[1]
            for own in left[filled[left]]
        }
        return {name: [c.strip() for c in own if c.strip()] for name, own in cells.items()}

    def error(self, row: int, name: str, problem: str) -> InputError:
        """An error that names a cell's file, line, column and value, followed by ``problem``."""
        column = self._index(name)
        [cell] = self.grid.distinct(*self.grid[[row]].spans([self.places[column]]))[1]
        place = f"{self.source}, line {self.lines[row]}, column {self.columns[column][:60]!r}"
        return InputError(f"{place}: {cell.lstrip(' ')[:60]!r} {problem}")

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.columns):
            indices.setdefault(fold(name), []).append(index)
        return indices

    def _index(self, name: str) -> int:
        found = self._indices.get(fold(name), [])
        if not found:
            raise InputError(f"{self.source} has no column {name!r}; it has {listed(self.columns)}")
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}; keep one")
        return found[0]

    def _complete(self, names: Sequence[str]) -> np.ndarray:
        """The places of these columns, which every line must reach."""
        indices = [self._index(name) for name in names]
        last = max(indices, default=0)
        if indices and self.separator and (short := self.grid.counts <= self.places[last]).any():
            raise InputError(
                f"{self.source}, line {self.lines[np.argmax(short)]}: the line ends before column "
                f"{self.columns[last][:60]!r}; complete or delete it"
            )
        return np.array([self.places[index] for index in indices], int)

    def _blocks(self, width: int) -> list[slice]:
        step = max(1, _CELLS_PER_BLOCK // max(width, 1))
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def _numbers(
        self, rows: slice, names: Sequence[str], places: np.ndarray, allow_blank: bool
    ) -> np.ndarray:
        """Plain numbers are read all at once, and each other spelling by `_number`."""
        grid = self.grid[rows]
        starts, lengths = grid.spans(places)
        values, mark, doubtful = read_decimals(grid.codes, starts, lengths)
        if doubtful.any():
            values[doubtful & (mark != self._decimal_mark)] = np.nan
        others = np.flatnonzero(np.isnan(values) & (lengths >= allow_blank))
        index, cells = grid.distinct(starts[others], lengths[others])
        found = np.empty(len(cells))
        for own, cell in enumerate(cells):
            try:
                found[own] = self._number(_plain(cell), allow_blank)
            except ValueError as problem:
                row, column = divmod(int(others[np.argmax(index == own)]), len(names))
                raise self.error(rows.start + row, names[column], str(problem)) from None
        values[others] = found[index]
        return values.reshape(len(grid), len(names))

    def _number(self, cell: str, allow_blank: bool) -> float:
        if allow_blank and cell in _BLANKS:
            return math.nan
        if not _NUMBER.fullmatch(cell):
            raise ValueError("is not a number; write it plainly, with no unit or thousands mark")
        if _MAYBE_THOUSANDS.fullmatch(cell) and chr(self._decimal_mark) not in cell:
            raise ValueError("may hold a thousands mark; use none, and one kind of decimal mark")
        if not math.isfinite(value := float(cell.replace(",", "."))):
            raise ValueError("is too large; correct it")
        return value

    @cached_property
    def _decimal_mark(self) -> int:
        """Decides how ``1,234`` and ``1.234`` read, from the numbers that leave no doubt."""
        if COMMA not in self.grid.text or (self.separator in ("", ",") and not self.grid.quoted):
            return POINT
        seen: set[tuple[int, bool]] = set()
        for rows in self._blocks(len(self.places)):
            seen |= _marks(self.grid[rows], self.places)
            if (POINT, False) in seen:
                return POINT
            if (COMMA, False) in seen and POINT not in self.grid.text:
                return COMMA
        habit = self.separator in (";", "\t") and seen == {(COMMA, True)}
        return COMMA if habit or (COMMA, False) in seen else POINT


def _marks(grid: Grid, places: Sequence[int]) -> set[tuple[int, bool]]:
    """The decimal marks of the grid's numbers, and whether each could be a thousands mark."""
    starts, lengths = grid.spans(list(places))
    values, mark, doubtful = read_decimals(grid.codes, starts, lengths)
    other = np.isnan(values)
    seen = {
        (own, doubt)
        for own in (POINT, COMMA)
        for doubt in (False, True)
        if ((mark == own) & (doubtful == doubt) & ~other).any()
    }
    for cell in map(_plain, grid.distinct(starts[other], lengths[other])[1]):
        if ("," in cell or "." in cell) and _NUMBER.fullmatch(cell):
            seen.add((COMMA if "," in cell else POINT, bool(_MAYBE_THOUSANDS.fullmatch(cell))))
    return seen


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a one-line message: the first and the last few."""
    shown = [repr(name[:40]) for name in names]
    if len(shown) > most:
        shown[most // 2 : -most // 2] = [f"... ({len(shown) - most} more)"]
    return ", ".join(shown)
