"""The cells of a table below its header, read as text or as numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aoa_lightning.errors import InputError

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_LONGEST_TEXT = 1000  # every string of an array takes the room of the longest
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def fold(name: str) -> str:
    """The form in which names are compared: no letter case, and no surrounding space."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def is_number(cell: str) -> bool:
    """Whether a cell spells a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(_plain(cell)) is not None


def _plain(cell: str) -> str:
    return fold(cell).replace("−", "-")


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table. Columns are looked up by name, in any letter case.

    Attributes:
        source: The file, and the sheet of a workbook, as messages name it.
        columns: The header, as written.
        cells: [rows, columns] strings; None where a line ends early.
        lines: [rows] line numbers in the file, from 1.
        separator: The field separator; empty for a workbook.
    """

    source: str
    columns: tuple[str, ...]
    cells: np.ndarray
    lines: np.ndarray
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._indices

    def find(self, *names: str) -> str | None:
        """The first of these names that is a column."""
        return next((name for name in names if name in self), None)

    def text(self, name: str, *, allow_blank: bool = False) -> np.ndarray:
        """One column as [rows] strings, without surrounding space. ``007`` stays ``007``."""
        cells = self._select([name])[:, 0]
        if len(longest := max(cells, key=len)) > _LONGEST_TEXT:
            problem = f"has over {_LONGEST_TEXT} characters; shorten it"
            raise self.error(cells.tolist().index(longest), name, problem)
        values = np.array([unicodedata.normalize("NFC", cell).strip() for cell in cells])
        if not allow_blank and (values == "").any():
            raise self.error(int(np.argmax(values == "")), name, "is empty; fill it in")
        return values

    def numbers(self, names: str | Sequence[str], *, allow_blank: bool = False) -> np.ndarray:
        """Finite float64 values: [rows] for one name, [rows, len(names)] for a list.

        With ``allow_blank``, an empty cell, ``NaN``, ``n/a`` or the like gives NaN.
        """
        if isinstance(names, str):
            return self.numbers([names], allow_blank=allow_blank)[:, 0]
        cells = self._select(names)
        codes, distinct = pd.factorize(cells.ravel())
        values = np.empty(len(distinct))
        for code, cell in enumerate(distinct):
            try:
                values[code] = self._number(_plain(cell), allow_blank)
            except ValueError as problem:
                row, column = divmod(int(np.argmax(codes == code)), len(names))
                raise self.error(row, names[column], str(problem)) from None
        return values[codes].reshape(cells.shape)

    def integers(self, name: str) -> np.ndarray:
        """One column of whole numbers, as [rows] int64. ``12.0`` counts as 12."""
        values = self.numbers(name)
        wrong = (values != np.round(values)) | (np.abs(values) >= 2**53)
        if wrong.any():
            problem = "is not a whole number of at most 15 digits; correct it"
            raise self.error(int(np.argmax(wrong)), name, problem)
        return values.astype(np.int64)

    def error(self, row: int, name: str, problem: str) -> InputError:
        """An error that names a cell's file, line, column and value, followed by ``problem``."""
        column = self._index(name)
        place = f"{self.source}, line {self.lines[row]}, column {self.columns[column]!r}"
        return InputError(f"{place}: {self.cells[row, column][:60]!r} {problem}")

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

    def _select(self, names: Sequence[str]) -> np.ndarray:
        indices = [self._index(name) for name in names]
        if indices and (short := pd.isna(self.cells[:, max(indices)])).any():
            raise InputError(
                f"{self.source}, line {self.lines[np.argmax(short)]}: the line ends before column "
                f"{self.columns[max(indices)]!r}; complete or delete it"
            )
        return self.cells[:, indices]

    def _number(self, cell: str, allow_blank: bool) -> float:
        if allow_blank and cell in _BLANKS:
            return np.nan
        if not _NUMBER.fullmatch(cell):
            raise ValueError("is not a number; write it plainly, with no unit or thousands mark")
        if _MAYBE_THOUSANDS.fullmatch(cell) and ("," in cell) != (self._decimal_mark == ","):
            raise ValueError("may hold a thousands mark; use none, and one kind of decimal mark")
        value = float(cell.replace(",", "."))
        if not np.isfinite(value):
            raise ValueError("is too large; correct it")
        return value

    @cached_property
    def _decimal_mark(self) -> str:
        """Decides how ``1,234`` and ``1.234`` read, from the numbers that leave no doubt."""
        fractions = [
            _plain(cell)
            for cell in pd.unique(self.cells.ravel())
            if cell and ("," in cell or "." in cell) and is_number(cell)
        ]
        certain = [cell for cell in fractions if not _MAYBE_THOUSANDS.fullmatch(cell)]
        if not certain and self.separator in (";", "\t"):
            certain = fractions
        return "," if certain and all("," in cell for cell in certain) else "."


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a one-line message: the first and the last few."""
    shown = [repr(name[:40]) for name in names]
    if len(shown) > most:
        shown[most // 2 : -most // 2] = [f"... ({len(shown) - most} more)"]
    return ", ".join(shown)
