"""Scans of received signal strength, and surveys made of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import xxhash

from aoa_lightning.io.digest import digest

NO_FLOOR = ""
NOT_HEARD_DBM = 100.0
"""What the UJI data sets, and many after them, write for an access point that is not heard."""
WEAKEST_DBM = -1000.0
_SCANS_PER_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Scans:
    """What a receiver heard, and where.

    Attributes:
        rss_db: [scans, access points] float32 levels. NaN is "not heard".
        access_points: The columns' names, by which surveys are matched.
        position_m: [scans, 2] float64; NaN if unknown.
        floor: [scans] labels; `NO_FLOOR` where the site has none.
    """

    rss_db: np.ndarray
    access_points: tuple[str, ...]
    position_m: np.ndarray
    floor: np.ndarray

    def __len__(self) -> int:
        return len(self.rss_db)

    def __getitem__(self, rows: np.ndarray | slice) -> "Scans":
        return Scans(self.rss_db[rows], self.access_points, self.position_m[rows], self.floor[rows])

    @property
    def heard(self) -> np.ndarray:
        """[scans, access points] booleans."""
        return ~np.isnan(self.rss_db)

    def aligned(self, access_points: Sequence[str]) -> "Scans":
        """The same scans over these access points. Those that are not ours are not heard."""
        names = tuple(access_points)
        if names == self.access_points:
            return self
        own = {name: column for column, name in enumerate(self.access_points)}
        columns = np.array([own.get(name, -1) for name in names], int)
        if own:
            rss_db = self.rss_db.take(columns, axis=1).astype(np.float32, copy=False)
        else:
            rss_db = np.empty((len(self), len(names)), np.float32)
        rss_db[:, columns < 0] = np.nan
        return replace(self, rss_db=rss_db, access_points=names)

    def places(self, block_m: float = 0.0) -> np.ndarray:
        """[scans] indices from 0, equal for scans at one position (or in one block) and floor."""
        cell = np.floor(self.position_m / block_m) if block_m else self.position_m
        floor = np.unique(self.floor, return_inverse=True)[1]
        return unique_rows(np.column_stack([floor, cell]))[1]

    def digest(self) -> str:
        """Digest of the content."""
        numbers = [xxhash.xxh3_64_hexdigest(a.ravel().data) for a in (self.rss_db, self.position_m)]
        return digest(numbers, self.access_points, self.floor.tolist())

    def identity(self) -> str:
        """Digest that ignores the order of scans and columns, and access points never heard."""
        names, hashes = heard_access_points([self]), []
        for start in range(0, len(self), _SCANS_PER_BLOCK):
            own = self[start : start + _SCANS_PER_BLOCK].aligned(names)
            rows = np.hstack([np.fmin(own.rss_db, np.inf), own.position_m])
            hashes += [xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows]
        return digest(sorted(hashes))


class Period(NamedTuple):
    """One survey, such as a month: scans to learn from, and scans to score on."""

    name: str
    train: Scans
    test: Scans


def unplaced(rss_db: np.ndarray, access_points: Sequence[str]) -> Scans:
    """Scans whose positions are yet to be found."""
    count = len(rss_db)
    nowhere = np.full((count, 2), np.nan), np.full(count, NO_FLOOR)
    return Scans(np.asarray(rss_db, np.float32), tuple(access_points), *nowhere)


def heard_access_points(parts: Iterable[Scans]) -> tuple[str, ...]:
    """The access points that any of these scans hears, sorted by name."""
    names: set[str] = set()
    for part in parts:
        strongest = np.fmax.reduce(part.rss_db, axis=0, initial=np.nan)
        names.update(compress(part.access_points, ~np.isnan(strongest)))
    return tuple(sorted(names))


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``np.unique(rows, axis=0, return_inverse=True)``, in a fifth of its time."""
    order = np.lexsort(rows.T[::-1])
    ordered, new, index = rows[order], np.ones(len(rows), bool), np.empty(len(rows), int)
    new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    index[order] = new.cumsum() - 1
    return ordered[new], index


def join(parts: Sequence[Scans]) -> Scans:
    """All these scans in order, over the access points that they hear."""
    names = heard_access_points(parts)
    if len(parts) == 1:
        return parts[0].aligned(names)
    return Scans(
        np.concatenate([part.aligned(names).rss_db for part in parts]),
        names,
        np.concatenate([part.position_m for part in parts]),
        np.concatenate([part.floor for part in parts]),
    )
