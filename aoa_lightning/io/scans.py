"""Scans of received signal strength, and surveys made of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xxhash

from aoa_lightning.io.digest import digest

NO_FLOOR = ""
NOT_HEARD_DBM = 100.0
"""What the UJI data sets, and many after them, write for an access point that is not heard."""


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
        shared = [column for column, name in enumerate(names) if name in own]
        rss_db = np.full((len(self), len(names)), np.nan, np.float32)
        rss_db[:, shared] = self.rss_db[:, [own[names[column]] for column in shared]]
        return replace(self, rss_db=rss_db, access_points=names)

    def places(self, block_m: float = 0.0) -> np.ndarray:
        """[scans] indices from 0, equal for scans at one position (or in one block) and floor."""
        cell = np.floor(self.position_m / block_m) if block_m else self.position_m
        floor = np.unique(self.floor, return_inverse=True)[1]
        return np.unique(np.column_stack([floor, cell]), axis=0, return_inverse=True)[1]

    def digest(self) -> str:
        """Digest of the content."""
        numbers = [xxhash.xxh3_64_hexdigest(a.tobytes()) for a in (self.rss_db, self.position_m)]
        return digest(numbers, self.access_points, self.floor.tolist())

    def identity(self) -> str:
        """Digest that ignores the order of scans and columns, and access points never heard."""
        own = self.aligned(heard_access_points([self]))
        rows = np.hstack([np.nan_to_num(own.rss_db, nan=np.inf), own.position_m])
        return digest(sorted(xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows))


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
    return tuple(
        sorted({s.access_points[i] for s in parts for i in np.flatnonzero(s.heard.any(axis=0))})
    )


def join(parts: Sequence[Scans]) -> Scans:
    """All these scans in order, over the access points that they hear."""
    names = heard_access_points(parts)
    return Scans(
        np.concatenate([part.aligned(names).rss_db for part in parts]),
        names,
        np.concatenate([part.position_m for part in parts]),
        np.concatenate([part.floor for part in parts]),
    )
