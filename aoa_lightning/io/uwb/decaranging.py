"""Logs of Decawave's DecaRanging application, and the tables that describe their links."""

import lzma
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.tables import Table, read_table
from aoa_lightning.io.uwb.record import CIRs, from_accumulators

ARCHIVES = (".tar.xz", ".tar.gz", ".tgz", ".tar")
_TABLES = ("labels.csv", "pairs.csv", "anchors.csv", "tags.csv")
_ENDS = ("anchor", "tag")
_MOST_UNPACKED_BYTES = 4 << 30
_MOST_LOG_BYTES = 1 << 30
_FEWEST_TAPS = 512
_FIELD = re.compile(rb"(\w+)\(([^)]*)\)")
_LENGTH = re.compile(rb"\s*Accum Len (\d{1,4})\s*")
_RANGE = re.compile(rb"\bDist: *(-?[\d.]+) m")
_WHOLE_LAST_LINE = re.compile(rb"\s*(-?\d+, *-?\d+|.*\bDist: *\S+ m.*)?\s*")


class _Reception(NamedTuple):
    taps: np.ndarray
    first_path: float
    preambles: float
    rss_dbm: float
    range_m: float


def find_files(root: Path) -> list[Path]:
    """The logs and tables in ``root`` or its ``results`` folder, or else its one archive."""
    if root.is_file() and root.name.lower().endswith(ARCHIVES):
        return [root]
    for folder in (root / "results", root):
        if logs := _named(folder, (".log",)):
            logs.sort(key=lambda path: (len(path.stem), path.stem))
            return logs + [p for p in _named(folder, _TABLES) if p.name.lower() in _TABLES]
    archives = _named(root, ARCHIVES)
    if len(archives) > 1:
        raise InputError(f"{root} has {len(archives)} archives; name one with --data.root")
    if not archives:
        raise InputError(
            f"found no results/*.log, *.log or .tar.xz archive in {root}; set --data.root to the "
            "folder of DecaRanging logs"
        )
    return archives


def read_campaign(root: Path) -> CIRs:
    """Every log, with the label and true range that the tables give for its link, if any."""
    files = find_files(root)
    if files[0].suffix.lower() != ".log":
        with _unpacked(files[0]) as folder:
            return read_campaign(folder)
    tables = {path.name.lower(): path for path in files if path.name.lower() in _TABLES}
    labels, distances = _labels(tables), _distances_m(tables)
    parts = []
    for path in files[: len(files) - len(tables)]:
        log, link = read_log(path), _key(path.stem)
        label = np.full(len(log), labels.get(link, ""))
        parts.append(replace(log, label=label, error_m=log.range_m - distances.get(link, np.nan)))
    return CIRs.joined(parts)


def read_log(path: Path) -> CIRs:
    """The good receptions of one log. Failed ones (``RX E``) are skipped."""
    if path.stat().st_size > _MOST_LOG_BYTES:
        raise InputError(f"{path} is over 1 GiB; keep at most some 80,000 receptions of a link")
    text = path.read_bytes()
    receptions, line = [], 0
    for part in (b"\n" + text).split(b"\nRX "):
        try:
            if part.startswith(b"OK"):
                receptions.append(_reception(part))
            elif part.startswith(b"E") and b"Accum Len" in part:
                _split(part)
        except ValueError as error:
            raise InputError(
                f"{path}, line {line}: this reception is cut off or damaged ({error}); copy the "
                "log again, or delete the reception"
            ) from None
        line += part.count(b"\n") + 1
    if not receptions:
        raise InputError(f"{path} has no 'RX OK' line; give a DecaRanging log of accumulators")
    if not _WHOLE_LAST_LINE.fullmatch(text[text.rfind(b"\n") + 1 :]):
        raise InputError(f"{path} is cut off within line {line - 1}; copy the log again")
    if len({len(reception.taps) for reception in receptions}) > 1:
        raise InputError(f"{path} mixes accumulator lengths; keep one radio setting per log")
    taps, first_path, preambles, rss_dbm, range_m = map(np.array, zip(*receptions, strict=True))
    known = {"range_m": range_m, "rss_dbm": rss_dbm, "link": path.stem, "file": path.name}
    return from_accumulators(taps, first_path, preambles, **known)


def _split(part: bytes) -> tuple[bytes, list[bytes], bytes]:
    """A reception's first line, its lines of taps, and what follows them."""
    head, _, rest = part.partition(b"\n")
    stated = _LENGTH.match(rest)
    if stated is None or int(stated[1]) < _FEWEST_TAPS:
        raise ValueError("no line 'Accum Len 1016' follows it")
    count = int(stated[1])
    lines = rest[stated.end() :].split(b"\n", count)
    if len(lines) < count or b"," not in lines[count - 1]:
        raise ValueError(f"it has fewer than {count} taps")
    return head, lines[:count], b"".join(lines[count:])


def _reception(part: bytes) -> _Reception:
    head, lines, tail = _split(part)
    try:
        pairs = np.loadtxt(lines, np.float32, delimiter=",", comments=None)
        taps = pairs.reshape(len(lines), 2).view(np.complex64)[:, 0]
    except ValueError:
        raise ValueError("not every tap is a line 're, im'") from None
    fields = dict(_FIELD.findall(head))
    if not {b"HLP", b"PSC"} <= fields.keys():
        raise ValueError("HLP or PSC is missing")
    ranged = _RANGE.search(tail)
    first_path, preambles, rss_dbm = (
        _number(fields.get(k, b"#")) for k in (b"HLP", b"PSC", b"RSL")
    )
    return _Reception(taps, first_path, preambles, rss_dbm, float(ranged[1]) if ranged else np.nan)


def _number(field: bytes) -> float:
    """Windows prints infinities as ``-001.#INF``."""
    return np.nan if b"#" in field else float(field)


def _labels(tables: dict[str, Path]) -> dict[str, str]:
    if "labels.csv" not in tables:
        return {}
    table = read_table(tables["labels.csv"], ["file_id", "label"])
    labels = table.text("label", allow_blank=True)
    return {key: " ".join(labels[row].upper().split()) for key, row in _rows(table, "file_id")}


def _distances_m(tables: dict[str, Path]) -> dict[str, float]:
    present = [name for name in _TABLES[1:] if name in tables]
    if not present:
        return {}
    if missing := [name for name in _TABLES[1:] if name not in tables]:
        raise InputError(f"{tables[present[0]]} gives true ranges only with {missing[0]}; add it")
    pairs = read_table(tables["pairs.csv"], ["file_number", "anchor_location", "tag_location"])
    ends = {end: read_table(tables[f"{end}s.csv"], ["location", "x", "y"]) for end in _ENDS}
    axes = ["x", "y", "z"] if all("z" in table for table in ends.values()) else ["x", "y"]
    positions = []
    for end, table in ends.items():
        places, column = dict(_rows(table, "location")), f"{end}_location"
        wanted = [_key(name) for name in pairs.text(column)]
        for row, key in enumerate(wanted):
            if key not in places:
                raise pairs.error(row, column, f"is not a location in {end}s.csv; add it there")
        positions.append(table.numbers(axes, allow_blank=True)[[places[key] for key in wanted]])
    distances = np.linalg.norm(positions[0] - positions[1], axis=1)
    return {key: distances[row] for key, row in _rows(pairs, "file_number")}


def _rows(table: Table, column: str) -> list[tuple[str, int]]:
    """Each key in a column with its row. Keys must be distinct."""
    rows: dict[str, int] = {}
    for row, name in enumerate(table.text(column)):
        if rows.setdefault(_key(name), row) != row:
            raise table.error(row, column, "is listed twice; keep one row")
    return list(rows.items())


def _key(name: str) -> str:
    """``7``, ``07``, ``7.0`` and ``7.log`` name the same thing."""
    return name.casefold().removesuffix(".log").removesuffix(".0").lstrip("0")


def _named(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    files = sorted(folder.glob("[!.]*")) if folder.is_dir() else []
    return [path for path in files if path.name.lower().endswith(endings) and path.is_file()]


@contextmanager
def _unpacked(archive: Path) -> Iterator[Path]:
    """A temporary folder with the archive's logs and tables. Errors name the archive."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _extract(archive, Path(scratch))
            yield Path(scratch)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(archive))) from None
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise InputError(f"{archive} is cut off or damaged ({cause}); copy it again") from None


def _extract(archive: Path, folder: Path) -> None:
    total = 0
    with tarfile.open(archive) as members:
        for member in members:
            total += member.size
            if total > _MOST_UNPACKED_BYTES:
                raise InputError(f"{archive} holds over 4 GiB; unpack it and name the folder")
            name = Path(member.name).name
            wanted = name.lower().endswith(".log") or name.lower() in _TABLES
            if wanted and member.isfile() and (content := members.extractfile(member)):
                if (folder / name).exists():
                    raise InputError(f"{archive} has two files named {name}; unpack it first")
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
