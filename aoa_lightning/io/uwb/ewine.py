"""The two eWINE data sets (Bregar): localization, and LOS/NLOS classification."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb.record import (
    COMPILE_FROM_BYTES,
    LOS,
    NLOS,
    CIRs,
    blocks,
    from_accumulators,
)
from aoa_lightning.threads import in_threads

Layout = Literal["localization", "classification"]
_PREFIXES = {"localization": "tag_room", "classification": "uwb_dataset_part"}
_TAPS = 1016
_FIRST_TAP_COLUMN = 24
_TAP_NAMES = [f"CIR{tap}" for tap in range(_TAPS)]
_NEEDED = ("NLOS", "RANGE", "FP_IDX", "RXPACC", *_TAP_NAMES)
_MEASUREMENTS = ("NLOS", "RANGE", "FP_IDX", "RXPACC", "CIR_PWR", "PRFR")
_CHUNK_CHARACTERS = 1 << 20  # also the longest line
_FILLER = ",; \t\n"
_BLOCKS_PER_FILE = 12


def find_files(root: Path, layout: Layout | None = None) -> list[Path]:
    """``root`` itself, or the CSV files of one layout anywhere below it."""
    if root.is_file():
        return [root]
    files = sorted(
        path for path in root.rglob("*") if path.is_file() and path.suffix.lower() == ".csv"
    )
    found = {
        name: [path for path in files if path.name.lower().startswith(prefix)]
        for name, prefix in _PREFIXES.items()
        if layout in (None, name)
    }
    present = [paths for paths in found.values() if paths]
    if len(present) > 1:
        raise InputError(f"{root} has both eWINE data sets; choose one with --data.layout")
    if not present:
        patterns = " or ".join(f"{_PREFIXES[name]}*.csv" for name in found)
        raise InputError(f"found no {patterns} below {root}; set --data.root to the eWINE folder")
    return present[0]


def read_files(paths: Sequence[Path]) -> CIRs:
    """The files' rows, in order."""
    many = sum(path.stat().st_size for path in paths) > COMPILE_FROM_BYTES
    return CIRs.joined(in_threads(lambda path: read_file(path, many), paths))


def read_file(path: Path, compiled: bool = False) -> CIRs:
    """One file of either layout. ``compiled`` uses the scanner even if the file is short."""
    try:
        with path.open(encoding="utf-8-sig") as file, np.errstate(all="ignore"):
            parts = _parts(path, file, compiled or path.stat().st_size > COMPILE_FROM_BYTES)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; give an eWINE CSV file") from None
    if not parts:
        raise InputError(f"{path} has no rows; copy it again")
    record = CIRs.joined(parts)
    stand_ins = f"{path.stem} block " + blocks(len(record), _BLOCKS_PER_FILE).astype("U2")
    return replace(record, link=np.where(record.link == "", stand_ins, record.link))


def _parts(path: Path, file: TextIO, compiled: bool) -> list[CIRs]:
    """Only the LOS/NLOS layout has a header."""
    line = 1
    while (first := file.readline(_CHUNK_CHARACTERS)) and not first.strip(_FILLER):
        line += 1
    separator = max(",;\t", key=first.count)
    names = [name.strip(' "').upper() for name in first.rstrip(_FILLER).split(separator)]
    if "FP_IDX" not in names:
        width = _FIRST_TAP_COLUMN + _TAPS
        tables = _tables(path, _chunks(file, first), line, separator, width, compiled)
        return [_localization(path, table) for table in tables]
    if missing := set(_NEEDED) - set(names):
        raise InputError(f"{path} has no column {min(missing)}; give an eWINE LOS/NLOS file")
    places = {name: place for place, name in enumerate(names)}
    tables = _tables(path, _chunks(file), line + 1, separator, len(names), compiled)
    return [_classification(path, table, places) for table in tables]


def _chunks(file: TextIO, text: str = "") -> Iterator[str]:
    """Whole lines, a few at a time, so that the accumulators never fill the memory."""
    while text := text + file.read(_CHUNK_CHARACTERS) + file.readline(_CHUNK_CHARACTERS):
        yield text
        text = ""


def _tables(
    path: Path, chunks: Iterator[str], line: int, separator: str, width: int, compiled: bool
) -> Iterator[np.ndarray]:
    """Each chunk's rows, [n, width]. ``line`` is the number of the first line."""
    for text in chunks:
        if compiled:
            from aoa_lightning.io.scanner import scan

            content = np.frombuffer(text.encode(), np.uint8)
            table = np.empty((len(content) // (2 * width), width))
            rows, used = scan(content, ord(separator), table)
            text, line = text[used:], line + rows
            if rows:
                yield table[:rows]
        lines = text.split("\n")
        trimmed = {n: row for n, raw in enumerate(lines, line) if (row := raw.rstrip(_FILLER))}
        if trimmed:
            yield _numbers(path, trimmed, separator, width)
        line += len(lines) - 1


def _numbers(path: Path, rows: dict[int, str], separator: str, width: int) -> np.ndarray:
    """The rows, given by line number. Blanks and faults are looked for only if NumPy fails."""
    parse = partial(np.loadtxt, delimiter=separator, ndmin=2, comments=None, quotechar='"')
    with suppress(ValueError):
        if (table := parse(list(rows.values()))).shape == (len(rows), width):
            return table
    parsed = []
    for line, row in rows.items():
        cells = [cell.strip(' "') or "nan" for cell in row.split(separator)]
        if len(cells) != width:
            raise InputError(
                f"{path}, line {line}: expected {width} values but found {len(cells)}; the row "
                "is cut off or is not eWINE's, so delete it or copy the file again"
            )
        try:
            parsed.append(parse([separator.join(cells)]).reshape(width))
        except ValueError as error:
            cause = str(error).partition(" at row")[0]
            raise InputError(f"{path}, line {line}: {cause}; correct the value") from None
    return np.array(parsed)


def _localization(path: Path, table: np.ndarray) -> CIRs:
    folders = re.findall(r"dataset\d+", str(path.absolute().parent).lower())
    site = f"{folders[-1]}/" if folders else ""
    room = re.match(r"tag_(room\d+)", path.name.lower())
    true_m = np.linalg.norm(table[:, 0:2] - table[:, 2:4], axis=1)
    ends = [site + "{:g},{:g} to {:g},{:g}".format(*row) for row in table[:, :4].tolist()]
    return from_accumulators(
        table[:, _FIRST_TAP_COLUMN:],
        first_path=table[:, 8],
        preambles=table[:, 17],
        range_m=table[:, 4],
        error_m=table[:, 4] - true_m,
        label=_labels(path, table[:, 5]),
        room=site + room[1] if room else "",
        link=np.where(np.isfinite(true_m), ends, ""),
        file=path.name,
    )


def _classification(path: Path, table: np.ndarray, places: dict[str, int]) -> CIRs:
    columns = {name: table[:, places[name]] for name in _MEASUREMENTS if name in places}
    preambles = columns["RXPACC"]
    level_db = 10 * np.log10(columns.get("CIR_PWR", np.nan) * 2**17 / preambles**2)  # the DW1000's
    rss_dbm = level_db - np.where(columns.get("PRFR", 64) == 16, 113.77, 121.74)
    return from_accumulators(
        table.take([places[name] for name in _TAP_NAMES], axis=1),
        first_path=columns["FP_IDX"],
        preambles=preambles,
        range_m=columns["RANGE"],
        rss_dbm=rss_dbm,
        label=_labels(path, columns["NLOS"]),
        file=path.name,
    )


def _labels(path: Path, flags: np.ndarray) -> np.ndarray:
    if len(wrong := flags[~np.isin(flags, (0, 1)) & ~np.isnan(flags)]):
        raise InputError(f"{path} has NLOS = {wrong[0]:g}; use 0, 1, or a blank for no label")
    return np.select([flags == 0, flags == 1], [LOS, NLOS], "")
