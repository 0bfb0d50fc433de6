"""The UJI long-term layout: ``db/MM/{trn,tst}NN{rss,crd}.csv``, unpacked or in its archive."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.scans import NO_FLOOR, NOT_HEARD_DBM, Scans, unplaced

_MEMBER = re.compile(r"(?:^|/)(\d+)/((?:trn|tst)\d+)(rss|crd)\.csv$", re.IGNORECASE)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")


def read_uji(
    root: Path, months: Sequence[int] | None, sets: Sequence[str]
) -> dict[int, dict[str, Scans]]:
    """Those of the named sets (such as ``trn01``) that each month has; by default all months."""
    present: set[int] = set()
    files: dict[tuple[int, str, str], tuple[str, np.ndarray]] = {}
    for name, read in _members(root):
        if not (match := _MEMBER.search(name)):
            continue
        month, set_name, kind = int(match[1]), match[2].lower(), match[3].lower()
        present.add(month)
        if (months is None or month in months) and set_name in sets:
            if twin := files.get((month, set_name, kind)):
                raise InputError(f"{name} and {twin[0]} are the same set; keep one under the root")
            files[month, set_name, kind] = (
                name,
                (_levels if kind == "rss" else _matrix)(name, read()),
            )
    if not present:
        raise InputError(f"{root} has no db/MM/trnNNrss.csv; set --data.root to the data set")
    if missing := [month for month in months or () if month not in present]:
        raise InputError(
            f"{root} has no month {missing[0]}; choose --data.periods from {sorted(present)}"
        )
    found = {(month, set_name) for month, set_name, _ in files}
    return {
        month: {name: _scans(files, month, name) for name in sets if (month, name) in found}
        for month in months or sorted(present)
    }


def read_levels(path: Path) -> Scans:
    """One ``rss`` file: no header, one scan a line, one access point a column."""
    rss_db = _levels(str(path), path.read_bytes())
    return unplaced(rss_db, _names(rss_db))


def _members(root: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each file's name, and a way to read it. Archives are read in place, never unpacked."""
    if not root.exists():
        raise InputError(f"{root} does not exist; set --data.root to the UJI long-term data set")
    paths = sorted(root.rglob("*")) if root.is_dir() else [root]
    if unpacked := [path for path in paths if _MEMBER.search(path.as_posix())]:
        yield from ((path.as_posix(), path.read_bytes) for path in unpacked)
        return
    for path in (path for path in paths if path.name.lower().endswith(_ARCHIVES)):
        yield from _archived(path)


def _archived(path: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    faults = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, OSError)

    def damaged(error: Exception) -> InputError:
        cause = str(error).partition("\n")[0]
        return InputError(f"{path} cannot be unpacked ({cause}); download it again")

    def reader(open_member: Callable[..., object], member: object) -> Callable[[], bytes]:
        def read() -> bytes:
            try:
                return open_member(member).read()  # type: ignore[attr-defined]
            except faults as error:
                raise damaged(error) from None

        return read

    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                yield from ((f"{path}/{n}", reader(zipped.open, n)) for n in zipped.namelist())
        else:
            with tarfile.open(path) as tar:
                files = filter(tarfile.TarInfo.isfile, tar)
                yield from ((f"{path}/{m.name}", reader(tar.extractfile, m)) for m in files)
    except faults as error:
        raise damaged(error) from None


def _matrix(name: str, content: bytes) -> np.ndarray:
    try:
        text = content.decode("utf-8-sig")
        if ";" in text or "\t" in text:
            text = text.replace(",", ".").replace(";", ",").replace("\t", ",")
        lines = [line.rstrip(", ") for line in text.splitlines() if line.strip(", ")]
        if not lines:
            raise ValueError("it is empty")
        values = np.loadtxt(lines, delimiter=",", quotechar='"', ndmin=2)
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise InputError(
            f"{name} must hold numbers only, with no header ({cause}); correct it, or read a "
            "table that has a header with --data=FingerprintTable"
        ) from None
    return values


def _levels(name: str, content: bytes) -> np.ndarray:
    values = _matrix(name, content).astype(np.float32)
    values[values == NOT_HEARD_DBM] = np.nan
    if len(wrong := np.argwhere((values > 0) | np.isinf(values))):
        row, column = wrong[0]
        raise InputError(
            f"{name}, scan {row + 1}, column {column + 1}: {values[row, column]:g} is no level in "
            "dBm; write 100 for an access point that is not heard"
        )
    return values


def _scans(
    files: dict[tuple[int, str, str], tuple[str, np.ndarray]], month: int, set_name: str
) -> Scans:
    for kind, other in (("rss", "crd"), ("crd", "rss")):
        if (month, set_name, kind) not in files:
            raise InputError(f"{files[month, set_name, other][0]} lacks its {kind} file; add it")
    (_, rss_db), (name, places) = files[month, set_name, "rss"], files[month, set_name, "crd"]
    if places.shape not in ((len(rss_db), 2), (len(rss_db), 3)) or not np.isfinite(places).all():
        raise InputError(
            f"{name} must give finite x, y and floor for each of {len(rss_db)} scans; it has "
            f"{len(places)} rows of {places.shape[1]}"
        )
    floor = [f"{place[2]:g}" if len(place) > 2 else NO_FLOOR for place in places]
    return Scans(rss_db, _names(rss_db), places[:, :2], np.array(floor))


def _names(rss_db: np.ndarray) -> tuple[str, ...]:
    """These files name no access points, so their columns' numbers do."""
    return tuple(f"ap{column:03d}" for column in range(1, rss_db.shape[1] + 1))
