"""An array inside a file, and what the readers of all formats share."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError, brief

Index = tuple[slice, ...]
MAX_INFLATION = 1032  # no deflate stream shrinks its content further


@dataclass
class Stored:
    """An array in a file. Its axes are in the order that the writer saw, MATLAB's included.

    Attributes:
        dtype: Its element type, in words.
        open: Gives something that can be indexed like the array. It is called for each read, so
            that mapped pages leave the process's memory once they have been used.
        whole: `open` reads everything, so its result is kept until `close`.
    """

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: str
    open: Callable[[], Any]
    whole: bool = False
    _kept: Any = field(default=None, repr=False)

    def __getitem__(self, index: Index) -> np.ndarray:
        with reading(self.path):
            array = self.open() if self._kept is None else self._kept
            self._kept = array if self.whole else None
            return array[index]

    def close(self) -> None:
        self._kept = None

    def __str__(self) -> str:
        return f"{self.path}: {self.key!r}" if self.key else str(self.path)


@dataclass
class Sliced:
    """Lets a function of an index stand for an array."""

    read: Callable[[Index], np.ndarray]

    def __getitem__(self, index: Index) -> np.ndarray:
        return self.read(index)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises for a damaged file into one line that names it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (InputError, PermissionError):
        raise
    except MemoryError as error:
        raise InputError(
            f"{path} does not fit in memory; save it uncompressed, or as HDF5 in small chunks"
        ) from error
    except Exception as error:
        cause = brief(error)
        raise InputError(
            f"{path} is truncated, damaged or not a {path.suffix} file ({cause}); copy it again"
        ) from error


def require_file(path: Path) -> None:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}; give the path of a recording")


def mapped(path: Path, start: int = 0, size: int | None = None) -> memoryview:
    """Bytes of a file, which are read when they are used."""
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if size is not None and start + size > len(content):
        raise ValueError(f"it ends after {len(content)} of {start + size} bytes")
    return content[start:][:size]


def inflated(packed: bytes | memoryview, size: int, bare: bool = False) -> bytearray:
    """The ``size`` bytes in a zlib stream, or in a ``bare`` deflate stream."""
    import deflate

    if size > MAX_INFLATION * len(packed):
        raise ValueError(f"{len(packed)} compressed bytes cannot hold {size}")
    if size > os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE:
        raise MemoryError
    try:
        plain = (deflate.deflate_decompress if bare else deflate.zlib_decompress)(packed, size)
    except deflate.DeflateError:
        raise ValueError("a compressed part is invalid") from None
    if len(plain) != size:
        raise ValueError(f"a compressed part holds {len(plain)} of {size} bytes")
    return plain


def complex_from(real: np.ndarray, imag: np.ndarray, dtype: Any = None) -> np.ndarray:
    """``real + 1j * imag`` with no temporary array, in the memory order of the parts."""
    values = np.empty_like(real, dtype or np.result_type(real, imag, np.complex64))
    values.real, values.imag = real, imag
    return values
