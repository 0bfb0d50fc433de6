"""Logs of Decawave's DecaRanging application, alone or in a folder or archive."""

import gzip
import lzma
import re
import shutil
import tarfile
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb.record import COMPILE_FROM_BYTES, CIRs, from_accumulators

ARCHIVES = (".tar.xz", ".tar.gz", ".tgz", ".tar")
_TABLES = ("labels.csv", "pairs.csv", "anchors.csv", "tags.csv")
_MOST_UNPACKED_BYTES = 4 << 30
_MOST_LOG_BYTES = 1 << 30
_MOST_PADDING_BYTES = 1 << 20
_FEWEST_TAPS = 512
_CHUNK_RECEPTIONS = 256
_FIELD = re.compile(rb"\b(HLP|PSC|RSL)\(([^()]*)\)")
_LENGTH = re.compile(rb"\s*Accum Len (\d{1,4})\s*")
_RANGE = re.compile(rb"\bDist: *(-?[\d.]+) m")
_START = re.compile(rb"\nRX ")
_WHOLE_LAST_LINE = re.compile(rb"(-?\d+, *-?\d+|.*\bDist: *[^\s:]+ m.*)?")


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
    from aoa_lightning.io.uwb import link_tables  # only tables need pandas

    tables = {path.name.lower(): path for path in files if path.name.lower() in _TABLES}
    labels, distances = link_tables.labels(tables), link_tables.distances_m(tables)
    logs, parts = files[: len(files) - len(tables)], []
    many = sum(path.stat().st_size for path in logs) > COMPILE_FROM_BYTES
    for path in logs:
        log, link = read_log(path, many), link_tables.link_key(path.stem)
        label = np.full(len(log), labels.get(link, ""))
        parts.append(replace(log, label=label, error_m=log.range_m - distances.get(link, np.nan)))
    return CIRs.joined(parts)


def read_log(path: Path, compiled: bool = False) -> CIRs:
    """The good receptions of one log. ``compiled`` uses the scanner even if the log is short."""
    size = path.stat().st_size
    _check_size(path, size)
    receptions = _receptions(path, compiled or size > COMPILE_FROM_BYTES)
    parts, lengths = [], set()
    while chunk := list(islice(receptions, _CHUNK_RECEPTIONS)):
        lengths |= {len(reception.taps) for reception in chunk}
        if len(lengths) > 1:
            raise InputError(f"{path} mixes accumulator lengths; keep one radio setting per log")
        taps, first_path, preambles, rss_dbm, range_m = map(np.array, zip(*chunk, strict=True))
        known = {"range_m": range_m, "rss_dbm": rss_dbm, "link": path.stem, "file": path.name}
        parts.append(from_accumulators(taps, first_path, preambles, **known))
    return CIRs.joined(parts)


def _check_size(log: Path, size: int) -> None:
    if size > _MOST_LOG_BYTES:
        raise InputError(f"{log} is over 1 GiB; keep at most some 80,000 receptions of a link")


def _receptions(path: Path, compiled: bool) -> Iterator[_Reception]:
    """Failed receptions (``RX E``) are skipped, but they too must be whole."""
    text, found = path.read_bytes().removeprefix(BOM_UTF8), False
    for start, stop in pairwise([0, *(m.start() + 1 for m in _START.finditer(text)), len(text)]):
        part = text[start:stop]
        try:
            if part.startswith(b"RX OK"):
                yield _reception(part, compiled)
                found = True
            elif part.startswith(b"RX E") and b"Accum Len" in part:
                _accumulator(part.partition(b"\n")[2], compiled, failed=True)
        except ValueError as error:
            line = text.count(b"\n", 0, start) + 1
            raise InputError(
                f"{path}, line {line}: this reception is cut off or damaged ({str(error)[:80]}); "
                "copy the log again, or delete the reception"
            ) from None
    if not found:
        raise InputError(f"{path} has no 'RX OK' line; give a DecaRanging log of accumulators")
    if not _WHOLE_LAST_LINE.fullmatch(text[text.rfind(b"\n") + 1 :].strip()):
        line = text.count(b"\n") + 1
        raise InputError(f"{path} is cut off within line {line}; copy the log again")


def _reception(part: bytes, compiled: bool) -> _Reception:
    head, _, rest = part.partition(b"\n")
    taps, tail = _accumulator(rest, compiled)
    fields = dict(_FIELD.findall(head))
    if not {b"HLP", b"PSC"} <= fields.keys():
        raise ValueError("HLP or PSC is missing")
    if b"Accum Len" in tail:  # a range after it would be taken for this reception's
        raise ValueError("a second accumulator follows, without its RX line")
    ranged = _RANGE.search(tail)
    first_path, preambles, rss_dbm = (
        _number(fields.get(k, b"#")) for k in (b"HLP", b"PSC", b"RSL")
    )
    return _Reception(taps, first_path, preambles, rss_dbm, float(ranged[1]) if ranged else np.nan)


def _accumulator(text: bytes, compiled: bool, failed: bool = False) -> tuple[np.ndarray, bytes]:
    """The complex taps at the start of ``text``, and what follows. ``failed`` only counts them."""
    stated = _LENGTH.match(text)
    if stated is None or int(stated[1]) < _FEWEST_TAPS:
        raise ValueError("no line 'Accum Len 1016' follows it")
    count, text = int(stated[1]), text[stated.end() :]
    pairs = np.zeros((count, 2), np.float32)
    taps = pairs.view(np.complex64)[:, 0]
    if compiled:
        from aoa_lightning.io.scanner import scan

        rows, used = scan(np.frombuffer(text, np.uint8), ord(","), pairs)
        if rows == count:
            return taps, text[used:]
    lines = text.split(b"\n", count)
    if len(lines) < count or b"," not in lines[count - 1]:
        raise ValueError(f"it has fewer than {count} taps")
    if not failed:
        try:
            values = np.loadtxt(lines[:count], np.float32, delimiter=",", comments=None)
            pairs[:] = values.reshape(count, 2)
        except ValueError:
            raise ValueError("not every tap is a line 're, im'") from None
    return taps, b"".join(lines[count:])


def _number(field: bytes) -> float:
    """Windows prints infinities as ``-001.#INF``."""
    return np.nan if b"#" in field else float(field)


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
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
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
                _check_size(archive / name, member.size)
                if (folder / name).exists():
                    raise InputError(f"{archive} has two files named {name}; unpack it first")
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        _check_end(members)


def _check_end(members: Any) -> None:
    """tarfile takes a damaged or missing header for the end, and stops short of the checksum."""
    whole = members.fileobj.tell() == members.offset + tarfile.BLOCKSIZE
    if not whole or members.fileobj.read(_MOST_PADDING_BYTES).strip(b"\0"):
        raise tarfile.ReadError("its list of files breaks off")
