"""A recording: complex samples ``[antenna, subcarrier, time]``, read a stretch at a time."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from aoa_lightning.errors import InputError


@dataclass(frozen=True)
class Recording:
    """One continuous recording, whatever its format or number of files.

    Attributes:
        name: What messages and tables call it.
        shape: ``(antennas, subcarriers, snapshots)``.
        read: ``read(start, stop)`` gives complex64 ``[antennas, subcarriers, stop - start]``,
            in any memory order.
        files: The files that hold it.
        close: Frees what reading has kept in memory. It can be read again afterwards.
        origin: With no files, JSON values that determine its samples, if there are such.
    """

    name: str
    shape: tuple[int, int, int]
    read: Callable[[int, int], np.ndarray]
    files: tuple[Path, ...] = ()
    close: Callable[[], None] = lambda: None
    origin: object = None


def from_array(samples: np.ndarray, name: str = "array") -> Recording:
    """A recording of samples ``[antenna, subcarrier, time]`` that are already in memory."""
    if samples.ndim != 3 or samples.dtype.kind != "c":
        raise InputError(
            f"{name} is {samples.dtype} {samples.shape}; expected complex with three axes"
        )
    values = samples.astype(np.complex64, copy=False)
    return Recording(name, values.shape, lambda start, stop: values[..., start:stop])


def join_in_time(parts: Sequence[Recording], name: str) -> Recording:
    """Parts that follow one another."""
    if len(parts) == 1:
        return replace(parts[0], name=name)
    _require_alike(parts, slice(0, 2), "antennas and subcarriers")
    edges = [0, *accumulate(part.shape[2] for part in parts)]
    in_use: set[int] = set()

    def read(start: int, stop: int) -> np.ndarray:
        needed = range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1))
        for finished in in_use.difference(needed):
            parts[finished].close()
        in_use.clear()
        in_use.update(needed)
        out = None
        for i in (i for i in needed if edges[i + 1] > edges[i]):
            low, high = max(start, edges[i]), min(stop, edges[i + 1])
            piece = parts[i].read(low - edges[i], high - edges[i])
            if len(needed) == 1:
                return piece
            if out is None:
                out = np.empty_like(piece, shape=(*piece.shape[:2], stop - start))
            out[..., low - start : high - start] = (
                piece  # at once, as a mapped piece is an open file
            )
        return np.asarray(out)

    return _combined(parts, name, (*parts[0].shape[:2], edges[-1]), read)


def join_channels(parts: Sequence[Recording], name: str) -> Recording:
    """Parts that were recorded at the same time, on different antennas."""
    _require_alike(parts, slice(1, 3), "subcarriers and snapshots")

    def read(start: int, stop: int) -> np.ndarray:
        return np.concatenate([part.read(start, stop) for part in parts])

    return _combined(parts, name, (sum(part.shape[0] for part in parts), *parts[0].shape[1:]), read)


def natural(name: object) -> list[str | int]:
    """Sort key that puts ``_2`` before ``_10``.

    >>> sorted(["t1_10", "t1_2"], key=natural)
    ['t1_2', 't1_10']
    """
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", str(name).lower()))]


def _combined(
    parts: Sequence[Recording],
    name: str,
    shape: tuple[int, int, int],
    read: Callable[[int, int], np.ndarray],
) -> Recording:
    def close() -> None:
        for part in parts:
            part.close()

    files = tuple(dict.fromkeys(path for part in parts for path in part.files))
    return Recording(name, shape, read, files, close)


def _require_alike(parts: Sequence[Recording], axes: slice, what: str) -> None:
    for part in parts:
        if part.shape[axes] != parts[0].shape[axes]:
            raise InputError(
                f"{part.name} has {part.shape[axes]} {what} and {parts[0].name} has "
                f"{parts[0].shape[axes]}; the parts of one recording must agree"
            )
