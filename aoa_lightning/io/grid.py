"""Where the cells of a delimited text lie. No cell becomes a Python object until it is wanted."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pandas as pd

from aoa_lightning.errors import InputError
from aoa_lightning.threads import in_threads

MOST_BYTES, MOST_CELLS = 10**9, 2 * 10**8
_NEWLINE, _QUOTE = b'\n"'
_BLOCK_BYTES = 1 << 19
PADDING = b"\n" * 32  # lets a fixed number of bytes be read from the start of any cell
_BEYOND = np.array([-1 << 8 * length for length in range(8)] + [0])  # 0xFF is never in UTF-8

Row = tuple[int, list[str]]


def refuse_large(source: object, size: int = 0, cells: int = 0) -> None:
    """Raise if a table has too many bytes or cells."""
    if size > MOST_BYTES:
        raise InputError(f"{source} holds over {MOST_BYTES / 1e9:g} GB; split it into several")
    if cells > MOST_CELLS:
        raise InputError(f"{source} has over {MOST_CELLS:,} cells; split it into several")


def read_text(source: str, file: IO[bytes]) -> bytes:
    """A UTF-8 file as `split` wants it."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    try:
        return _framed(source, iter(lambda: text.read(_BLOCK_BYTES), ""))
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text; save it as 'CSV UTF-8' or .xlsx") from None
    finally:
        text.detach()


def written(source: str, rows: Iterable[list[str]], separator: str = ",") -> bytes:
    """Rows of cells as `split` wants them."""

    def quoted(cell: str) -> str:
        return '"' + cell.replace('"', '""') + '"'

    def line(cells: list[str]) -> str:
        plain = separator.join(cells)
        if '"' in plain or "\n" in plain or plain.count(separator) >= len(cells):
            return separator.join(map(quoted, cells)) + "\n"
        return plain + "\n"

    return _framed(source, map(line, rows))


def _framed(source: str, pieces: Iterable[str]) -> bytes:
    text = io.BytesIO()
    text.write(b"\n")
    for piece in pieces:
        text.write(piece.encode())
        refuse_large(source, text.tell())
    text.write(PADDING)
    return text.getvalue()


def csv_rows(text: bytes, separator: str, *, strict: bool = False) -> Iterator[Row]:
    """Each row's line number and cells, by the `csv` module."""
    lines = (line.decode() for line in io.BytesIO(text))
    next(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(f"line {line}: {error}") from None


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows of a text that are not blank.

    Attributes:
        text: UTF-8, between newlines.
        edges: The offsets of separators and row ends. Cell i lies between edges i and i + 1.
        first: [rows] each row's first cell.
        counts: [rows] how many cells each has.
        lines: [rows] line numbers, from 1.
        quoted: Whether any cell is in quotes.
    """

    text: bytes
    edges: np.ndarray
    first: np.ndarray
    counts: np.ndarray
    lines: np.ndarray
    quoted: bool

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> "Grid":
        return replace(
            self, first=self.first[rows], counts=self.counts[rows], lines=self.lines[rows]
        )

    @property
    def codes(self) -> np.ndarray:
        """The text as uint8."""
        return np.frombuffer(self.text, np.uint8)

    def spans(self, columns: np.ndarray | list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Starts and lengths, [rows × columns], inside any quotes. A missing cell is empty."""
        cells = (self.first[:, None] + columns).ravel()
        before = self.edges.take(cells, mode="clip")
        lengths = self.edges[1:].take(cells, mode="clip") - before - 1
        starts = np.add(before, 1, dtype=np.intp)
        if len(cells) and self.counts.min() <= np.max(columns):
            lengths *= (self.counts[:, None] > columns).ravel()
        if self.quoted:
            inside = (self.codes.take(starts) == _QUOTE) & (lengths > 0)
            starts += inside
            lengths -= 2 * inside
        return starts, lengths

    def distinct(self, starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Each span's index among the distinct texts, and those in the order of appearance."""
        if lengths.max(initial=0) <= 8:
            words = np.ndarray(len(self.text) - 7, "<i8", self.text, strides=1)
            index, keys = pd.factorize(words[starts] | _BEYOND[lengths])
            cells = [key.rstrip(b"\xff") for key in keys.astype("<i8").view("V8").tolist()]
        else:
            bounds = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
            index, cells = pd.factorize(np.array([self.text[a:b] for a, b in bounds], object))
        return index, [cell.decode().replace('""', '"') for cell in cells]

    def cells(self, row: int) -> list[str]:
        """One row's cells."""
        index, texts = self.distinct(*self[[row]].spans(np.arange(self.counts[row])))
        return [texts[own].lstrip(" ") for own in index]


def split(source: str, text: bytes, separator: str) -> Grid:
    """Find the cells of what `read_text` or `written` gave."""
    if (grid := _split(source, text, separator)) is None:
        rows = (cells for _, cells in csv_rows(text, separator, strict=True))
        try:
            grid = _split(source, written(source, rows, separator), separator)
        except csv.Error as error:
            raise InputError(f"{source}, {error}; look for a stray quote mark") from None
    assert grid is not None
    return grid[~_blank(grid, separator)]


def _split(source: str, text: bytes, separator: str) -> Grid | None:
    """None if a quote mark does not enclose a whole cell, as in ``5" disk``."""
    codes, mark, quoted = np.frombuffer(text, np.uint8), ord(separator), b'"' in text
    starts = range(0, len(text), _BLOCK_BYTES)
    opened = np.cumsum([0, *(quoted and text.count(b'"', s, s + _BLOCK_BYTES) for s in starts)]) % 2
    if opened[-1]:
        return None

    def count(start: int) -> int:
        block = codes[start : start + _BLOCK_BYTES]
        return int(np.count_nonzero((block == mark) | (block == _NEWLINE)))

    if len(text) > MOST_CELLS:
        refuse_large(source, cells=sum(in_threads(count, starts)) - len(PADDING) - 1)

    def scan(start: int) -> list[np.ndarray] | None:
        block = codes[start : start + _BLOCK_BYTES]
        newline = block == _NEWLINE
        edge, breaks = newline | (block == mark), np.flatnonzero(newline)
        if quoted:
            quote = block == _QUOTE
            inside = np.logical_xor.accumulate(quote) ^ bool(opened[start // _BLOCK_BYTES])
            at = np.flatnonzero(quote)
            outer = codes[start + at + 1 - 2 * inside[at]]
            if not ((outer == mark) | (outer == _NEWLINE) | (outer == _QUOTE)).all():
                return None
            edge &= ~inside
        found = np.flatnonzero(edge), breaks, breaks[edge[breaks]]
        return [np.add(offsets, start, dtype=np.int32, casting="unsafe") for offsets in found]

    parts = [part for part in in_threads(scan, starts) if part is not None]
    if len(parts) < len(starts):
        return None
    edges, breaks, row_ends = map(np.concatenate, zip(*parts, strict=True))
    first = np.searchsorted(edges, row_ends)
    lines = np.searchsorted(breaks, row_ends[:-1]) + 1
    return Grid(text, edges, first[:-1], np.diff(first), lines, quoted)


def _blank(grid: Grid, separator: str) -> np.ndarray:
    """[rows] whether all cells are empty or space. Most rows tell by their first or last byte."""
    starts, ends = grid.edges[grid.first] + 1, grid.edges[grid.first + grid.counts]
    blank = ends - starts < grid.counts
    ink = np.zeros(256, bool)
    ink[33:127], ink[[_QUOTE, ord(separator)]] = True, False
    doubtful = np.flatnonzero(~(blank | ink[grid.codes[starts]] | ink[grid.codes[ends - 1]]))
    nothing = re.compile(rf'[\s"{re.escape(separator)}]*').fullmatch
    bounds = zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True)
    blank[doubtful] = [nothing(grid.text[a:b].decode()) is not None for a, b in bounds]
    return blank
