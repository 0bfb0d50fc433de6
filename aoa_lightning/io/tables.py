"""Users' CSV and Excel tables, as people and spreadsheets save them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.cells import Table, fold, is_number, listed
from aoa_lightning.io.grid import (
    PADDING,
    Grid,
    Row,
    csv_rows,
    read_text,
    refuse_large,
    split,
    written,
)

__all__ = ["Table", "fold", "read_table"]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS, _HEADER_WITHIN_BYTES = 30, 1 << 22
_TOTALS = frozenset({"total", "totals", "sum", "grand total", "average", "mean"})

_Wanted = list[tuple[str, ...]]


class MissingColumn(InputError):
    """A table lacks a column that was required."""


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
    path, source = Path(path), str(Path(path))
    wanted = [(names,) if isinstance(names, str) else names for names in required]
    if not path.is_file():
        raise InputError(f"{path} is not a file; give the path of a CSV or Excel table")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: {path.suffix} files cannot be read; save it as .xlsx or CSV")
    refuse_large(path, path.stat().st_size)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, wanted, sheet)
    with path.open("rb") as file:
        text = read_text(source, file)
    top = text[:_HEADER_WITHIN_BYTES].decode(errors="ignore").encode()  # ends on a whole letter
    headers = {mark: _find_header(csv_rows(top, mark), wanted) for mark in _SEPARATORS}
    separator = max(headers, key=lambda mark: headers[mark][:3])
    return _table(source, split(source, text, separator), headers[separator], wanted, separator)


def read_headless(source: str, file: IO[bytes]) -> Table:
    """A text table with no header. Its first row sets the columns, named "1", "2" and so on."""
    text = read_text(source, file)
    if comments := re.match(rb"(\n#.*)+", text):  # as np.savetxt writes; the lines keep their count
        text = b"\n" * comments[0].count(b"\n") + text[comments.end() :]
    separator = next((mark for mark in ";\t" if mark.encode() in text), ",")
    if not len(grid := split(source, text, separator)):
        raise InputError(f"{source} is empty; add the data")
    width = max(place for place, cell in enumerate(grid.cells(0), start=1) if cell.strip())
    if grid.counts[-1] == width and text.endswith(separator.encode() + PADDING):
        raise InputError(f"{source} is cut off within line {grid.lines[-1]}; copy it again")
    header = _Header(0, 0, 0, [str(number) for number in range(1, width + 1)])
    return _table(source, grid, header, [], separator)


def _read_workbook(path: Path, wanted: _Wanted, sheet: str | None) -> Table:
    from aoa_lightning.io.workbook import open_sheets

    with open_sheets(path) as sheets:
        names = [name for name in sheets if sheet is None or fold(name) == fold(sheet)]
        if not names:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {listed(list(sheets))}")
        headers = {name: _find_header(sheets[name](), wanted) for name in names}
        best = max(names, key=lambda name: headers[name][:2])
        rivals = [
            name
            for name, header in headers.items()
            if header.found == len(wanted) and (wanted or header.words == headers[best].words > 0)
        ]
        if len(rivals) > 1:
            raise InputError(
                f"{path} has tables on sheets {listed(rivals)}; save each as its own file"
            )
        source = f"{path} (sheet {best!r})"
        grid = split(source, written(source, (cells for _, cells in sheets[best]())), ",")
    # A sheet counts rows, and a line break in a cell starts none.
    ends = np.flatnonzero(grid.codes[grid.edges] == ord("\n"))
    grid = replace(grid, lines=np.searchsorted(ends, grid.first) + 1)
    return _table(source, grid, headers[best], wanted, "")


def _find_header(rows: Iterable[Row], wanted: _Wanted) -> _Header:
    """The first row that has the most wanted columns, and then the most distinct words."""
    best, folded = _Header(0, 0, 0, []), [set(map(fold, choices)) for choices in wanted]
    for line, cells in islice(rows, _HEADER_WITHIN_ROWS):
        names = set(map(fold, set(cells))) - {""}
        found = sum(not names.isdisjoint(choices) for choices in folded)
        header = _Header(found, sum(not is_number(name) for name in names), -line, cells)
        if wanted and found == len(wanted):
            return header
        best = max(best, header)
    return best


def _table(source: str, grid: Grid, header: _Header, wanted: _Wanted, separator: str) -> Table:
    names = {place: cell.strip() for place, cell in enumerate(header.cells) if cell.strip()}
    if not names:
        raise InputError(f"{source} has no header; its first row must name the columns")
    body = grid[grid.lines > -header.minus_line]
    refuse_large(source, cells=len(body) * (max(names) + 1))
    table = Table(source, tuple(names.values()), tuple(names), body, separator)
    for choices in wanted:
        if table.find(*choices) is None:
            missing = " or ".join(map(repr, choices[:4]))
            raise MissingColumn(
                f"{source} needs a column {missing}; it has {listed(table.columns)}"
            )
    if not len(body):
        raise InputError(f"{source} has a header but no rows; add the data")
    _refuse_strays(table)
    _refuse_totals(table)
    return table


def _refuse_strays(table: Table) -> None:
    """Unnamed columns left of the table are row numbers, as pandas and R write them."""
    grid, named, width = table.grid, set(table.places), table.places[-1] + 1
    end = grid.first + grid.counts
    beyond = np.minimum(grid.first + width, end)
    suspect = grid.edges[end] - grid.edges[beyond] > end - beyond
    for gap in set(range(table.places[0], width)) - named:
        suspect |= grid.spans([gap])[1] > 0
    for row in np.flatnonzero(suspect).tolist():
        for place, cell in enumerate(grid.cells(row)):
            if place > table.places[0] and place not in named and cell.strip():
                raise InputError(
                    f"{table.source}, line {grid.lines[row]}: {cell[:60]!r} is under no column "
                    "name; name its column, or quote cells that hold the separator"
                )


def _refuse_totals(table: Table) -> None:
    first, *others = [cell for cell in table.grid.cells(len(table) - 1) if cell.strip()]
    if fold(first).rstrip(":") in _TOTALS and all(map(is_number, others)):
        raise InputError(
            f"{table.source}, line {table.lines[-1]}: {first!r} looks like a row of totals; "
            "delete it"
        )
