"""Users' CSV and Excel tables, as people and spreadsheets save them."""

import csv
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.cells import Table, fold, is_number, listed

__all__ = ["Table", "fold", "read_table"]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
MOST_BYTES, MOST_CELLS = 10**9, 2 * 10**8
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
_TOTALS = frozenset({"total", "totals", "sum", "grand total", "average", "mean"})
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, SyntaxError, ValueError)

_Row = tuple[int, list[str]]
_Wanted = list[tuple[str, ...]]


class _Header(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    found: int
    words: int
    minus_line: int
    cells: list[str]


def read_table(
    path: Path | str, required: Sequence[str | tuple[str, ...]] = (), *, sheet: str | None = None
) -> Table:
    """Read a UTF-8 table separated by commas, semicolons, tabs or bars, or an Excel workbook.

    Blank rows, and title rows above the header, are skipped. Numbers may have decimal commas.

    Args:
        path: The file.
        required: Columns that must be there, in any letter case. A tuple lists alternatives.
            They also identify the header, the separator and the sheet.
        sheet: The sheet to read, where several of a workbook's sheets have these columns.

    Raises:
        InputError: Naming the file, the line and the remedy.
    """
    path = Path(path)
    wanted = [(names,) if isinstance(names, str) else names for names in required]
    if not path.is_file():
        raise InputError(f"{path} is not a file; give the path of a CSV or Excel table")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: {path.suffix} files cannot be read; save it as .xlsx or CSV")
    _refuse_large(path, path.stat().st_size)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, wanted, sheet)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            top = list(islice(file, _HEADER_WITHIN_ROWS))
            headers = {mark: _find_header(_split(top, mark), wanted) for mark in _SEPARATORS}
            separator = max(headers, key=lambda mark: headers[mark][:3])
            file.seek(0)
            rows = _split(file, separator, strict=True)
            return _table(str(path), rows, headers[separator], wanted, separator)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or .xlsx") from None
    except csv.Error as error:
        raise InputError(f"{path}, {error}; look for a stray quote mark") from None


def _refuse_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} holds over {MOST_BYTES / 1e9:g} GB; split it into several tables")


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _read_workbook(path: Path, wanted: _Wanted, sheet: str | None) -> Table:
    sheets = _sheets(path)
    names = [name for name in sheets if sheet is None or fold(name) == fold(sheet)]
    if not names:
        raise InputError(f"{path} has no sheet {sheet!r}; it has {listed(list(sheets))}")
    headers = {name: _find_header(sheets[name], wanted) for name in names}
    best = max(names, key=lambda name: headers[name][:2])
    rivals = [
        name
        for name, header in headers.items()
        if header.found == len(wanted) and (wanted or header.words == headers[best].words > 0)
    ]
    if len(rivals) > 1:
        raise InputError(f"{path} has tables on sheets {listed(rivals)}; save each as its own file")
    return _table(f"{path} (sheet {best!r})", sheets[best], headers[best], wanted, "")


def _sheets(path: Path) -> dict[str, list[_Row]]:
    import openpyxl

    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _refuse_large(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            for page in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                page.reset_dimensions()  # some exporters state them wrongly
                sheets[page.title] = [
                    (line, _texts(values))
                    for line, values in enumerate(page.iter_rows(values_only=True), start=1)
                ]
        except InputError:
            raise
        except _DAMAGED as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path} is not an Excel workbook ({cause}); save it again") from None
    return sheets


def _texts(values: Sequence[object]) -> list[str]:
    """A sheet's row as text. A date gains no time, and empty cells at the end are left out."""
    texts = [
        str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
        for value in ("" if value is None else value for value in values)
    ]
    while texts and not texts[-1]:
        texts.pop()
    return list(map(sys.intern, texts))


def _find_header(rows: Iterable[_Row], wanted: _Wanted) -> _Header:
    """The first row that has the most wanted columns, and then the most distinct words."""
    best = _Header(0, 0, 0, [])
    for line, cells in islice(rows, _HEADER_WITHIN_ROWS):
        names = {fold(cell) for cell in cells} - {""}
        found = sum(any(fold(name) in names for name in choices) for choices in wanted)
        header = _Header(found, sum(not is_number(name) for name in names), -line, cells)
        if wanted and found == len(wanted):
            return header
        best = max(best, header)
    return best


def _table(
    source: str, rows: Iterable[_Row], header: _Header, wanted: _Wanted, separator: str
) -> Table:
    names = [cell.strip() for cell in header.cells]
    named = [index for index, name in enumerate(names) if name]
    if not named:
        raise InputError(f"{source} has no header; its first row must name the columns")
    width = named[-1] + 1
    # Unnamed columns left of the table are row numbers, as pandas and R write them.
    gaps = [index for index in range(named[0], width) if not names[index]]
    padding = None if separator else ""
    lines, body = [], []
    for line, cells in rows:
        if line <= -header.minus_line or not any(map(str.strip, cells)):
            continue
        lines.append(line)
        if len(lines) * width > MOST_CELLS:
            raise InputError(f"{source} has over {MOST_CELLS:,} cells; split it into several")
        body.append([*map(sys.intern, cells), *[padding] * (width - len(cells))])
    columns = tuple(names[index] for index in named)
    _require(source, columns, wanted)
    if not body:
        raise InputError(f"{source} has a header but no rows; add the data")
    for line, row in zip(lines, body, strict=True):
        if stray := [c for c in (*row[width:], *(row[i] for i in gaps)) if c and c.strip()]:
            raise InputError(
                f"{source}, line {line}: {stray[0][:60]!r} is under no column name; name its "
                "column, or quote cells that hold the separator"
            )
        del row[width:]
    _refuse_totals(source, lines[-1], body[-1])
    cells_2d = np.array(body, dtype=object)[:, named]
    return Table(source, columns, cells_2d, np.array(lines), separator)


def _require(source: str, columns: Sequence[str], wanted: _Wanted) -> None:
    present = set(map(fold, columns))
    for choices in wanted:
        if present.isdisjoint(map(fold, choices)):
            missing = " or ".join(map(repr, choices[:4]))
            raise InputError(f"{source} needs a column {missing}; it has {listed(columns)}")


def _refuse_totals(source: str, line: int, row: Sequence[str | None]) -> None:
    first, *others = [cell for cell in row if cell and cell.strip()]
    if fold(first).rstrip(":") in _TOTALS and all(map(is_number, others)):
        raise InputError(f"{source}, line {line}: {first!r} looks like a row of totals; delete it")
