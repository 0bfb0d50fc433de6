"""The two eWINE data sets (Bregar): localization, and LOS/NLOS classification."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb.record import LOS, NLOS, CIRs, blocks, from_accumulators

Layout = Literal["localization", "classification"]
_PREFIXES = {"localization": "tag_room", "classification": "uwb_dataset_part"}
_TAPS = 1016
_FIRST_TAP_COLUMN = 24
_NEEDED = ("NLOS", "RANGE", "FP_IDX", "RXPACC", *(f"CIR{tap}" for tap in range(_TAPS)))
_CHUNK_ROWS = 2000
_BLOCKS_PER_FILE = 12

_Line = tuple[int, str]


def find_files(root: Path, layout: Layout | None = None) -> list[Path]:
    """``root`` itself, or the CSV files of one layout anywhere below it."""
    if root.is_file():
        return [root]
    files = sorted(path for path in root.rglob("*") if path.suffix.lower() == ".csv")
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


def read_file(path: Path) -> CIRs:
    """One file of either layout: only the LOS/NLOS layout has a header."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            trimmed = ((number, text.rstrip(",; \t\n")) for number, text in enumerate(file, 1))
            record = _read_lines(path, (line for line in trimmed if line[1]))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; give an eWINE CSV file") from None
    parts = f"{path.stem} block " + blocks(len(record), _BLOCKS_PER_FILE).astype("U2")
    return replace(record, link=np.where(record.link == "", parts, record.link))


def _read_lines(path: Path, lines: Iterator[_Line]) -> CIRs:
    first = next(lines, (1, ""))
    separator = max(",;\t", key=first[1].count)
    names = [name.strip(' "').upper() for name in first[1].split(separator)]
    if "FP_IDX" in names:
        if missing := set(_NEEDED) - set(names):
            raise InputError(f"{path} has no column {min(missing)}; give an eWINE LOS/NLOS file")
        tables = _chunks(path, lines, separator, len(names))
        parts = [_classification(path, dict(zip(names, t.T, strict=True))) for t in tables]
    else:
        tables = _chunks(path, chain([first], lines), separator, _FIRST_TAP_COLUMN + _TAPS)
        parts = [_localization(path, table) for table in tables]
    if not parts:
        raise InputError(f"{path} has a header but no rows; copy it again")
    return CIRs.joined(parts)


def _chunks(path: Path, lines: Iterator[_Line], separator: str, width: int) -> Iterator[np.ndarray]:
    """Rows as numbers, a few at a time, so that whole accumulators never fill the memory."""
    while chunk := list(islice(lines, _CHUNK_ROWS)):
        for number, text in chunk:
            if (found := text.count(separator) + bool(text)) != width:
                raise InputError(
                    f"{path}, line {number}: expected {width} values but found {found}; the row "
                    "is cut off or is not eWINE's, so delete it or copy the file again"
                )
        try:
            rows = [_blanks_as_nan(text, separator) for _, text in chunk]
            yield np.loadtxt(rows, delimiter=separator, ndmin=2, comments=None)
        except ValueError as error:
            row = re.search(r"at row (\d+)", str(error))
            number = chunk[int(row[1]) if row else 0][0]
            cause = str(error).partition(" at row")[0]
            raise InputError(f"{path}, line {number}: {cause}; correct the value") from None


def _blanks_as_nan(text: str, separator: str) -> str:
    if not text.startswith(separator) and 2 * separator not in text:
        return text
    return separator.join(cell or "nan" for cell in text.split(separator))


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


def _classification(path: Path, columns: dict[str, np.ndarray]) -> CIRs:
    preambles = columns["RXPACC"]
    with np.errstate(divide="ignore", invalid="ignore"):  # the DW1000's own estimate
        level_db = 10 * np.log10(columns.get("CIR_PWR", np.nan) * 2**17 / preambles**2)
    rss_dbm = level_db - np.where(columns.get("PRFR", 64) == 16, 113.77, 121.74)
    return from_accumulators(
        np.stack([columns[f"CIR{tap}"] for tap in range(_TAPS)], axis=1),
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
