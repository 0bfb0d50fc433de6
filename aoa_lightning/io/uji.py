"""The UJI long-term layout: ``db/MM/{trn,tst}NN{rss,crd}.csv``, unpacked or in its archive."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.cells import is_blank, is_number
from aoa_lightning.io.scans import NO_FLOOR, NOT_HEARD_DBM, WEAKEST_DBM, Scans, unplaced
from aoa_lightning.io.tables import read_headless

_MEMBER = re.compile(r"(?:^|/)(\d{1,9})/((?:trn|tst)\d+)(rss|crd)\.csv$", re.IGNORECASE)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)
_UNSUPPORTED = (NotImplementedError, RuntimeError, UnicodeError)  # as with a zip's password


def read_uji(
    root: Path, months: Sequence[int] | None, sets: Sequence[str]
) -> dict[int, dict[str, Scans]]:
    """Those of the named sets (such as ``trn01``) that each month has; by default all months."""
    present: set[int] = set()
    files: dict[tuple[int, str, str], tuple[str, np.ndarray]] = {}
    for name, open_member in _members(root):
        if not (match := _MEMBER.search(name)):
            continue
        month, set_name, kind = int(match[1]), match[2].lower(), match[3].lower()
        present.add(month)
        if (months is None or month in months) and set_name in sets:
            if twin := files.get((month, set_name, kind)):
                raise InputError(f"{name} and {twin[0]} are the same set; keep one under the root")
            with _unpacking(name), open_member() as file:
                files[month, set_name, kind] = (
                    name,
                    (_levels if kind == "rss" else _matrix)(name, file),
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
    with path.open("rb") as file:
        rss_db = _levels(str(path), file)
    return unplaced(rss_db, _names(rss_db))


def _members(root: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each file's name, and a way to open it. Archives are read in place, never unpacked."""
    if not root.exists():
        raise InputError(f"{root} does not exist; set --data.root to the UJI long-term data set")
    paths = sorted(root.rglob("*")) if root.is_dir() else [root]
    if unpacked := [path for path in paths if _MEMBER.search(path.as_posix())]:
        yield from ((path.as_posix(), partial(path.open, "rb")) for path in unpacked)
        return
    for path in (path for path in paths if path.name.lower().endswith(_ARCHIVES)):
        with _unpacking(path):
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as zipped:
                    yield from ((f"{path}/{n}", partial(zipped.open, n)) for n in zipped.namelist())
            else:
                with tarfile.open(path) as tar:
                    files = filter(tarfile.TarInfo.isfile, tar)
                    yield from ((f"{path}/{m.name}", partial(tar.extractfile, m)) for m in files)


@contextmanager
def _unpacking(name: object) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, *_UNSUPPORTED) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be unpacked ({cause}); download it again") from None


def _matrix(name: str, file: IO[bytes]) -> np.ndarray:
    table = read_headless(name, file)
    first = table.grid.cells(0)
    if not any(map(is_number, first)) and not all(map(is_blank, first)):
        raise InputError(
            f"{name} must hold numbers only; read a table that has a header with "
            "--data=FingerprintTable"
        )
    return table.numbers(table.columns, allow_blank=True, compact=True)


def _levels(name: str, file: IO[bytes]) -> np.ndarray:
    values = _matrix(name, file)
    np.putmask(values, values == NOT_HEARD_DBM, np.nan)
    if (wrong := (values > 0) | (values < WEAKEST_DBM)).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"{name}, scan {row + 1}, column {column + 1}: {values[row, column]:g} is no level in "
            "dBm; write 100 for an access point that is not heard"
        )
    return values.astype(np.float32, copy=False)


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
    floor = [f"{place[2]:g}" if len(place) > 2 else NO_FLOOR for place in places.tolist()]
    return Scans(rss_db, _names(rss_db), places[:, :2].astype(float), np.array(floor))


def _names(rss_db: np.ndarray) -> tuple[str, ...]:
    """These files name no access points, so their columns' numbers do."""
    return tuple(f"ap{column:03d}" for column in range(1, rss_db.shape[1] + 1))
