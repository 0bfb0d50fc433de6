"""Arrays inside NumPy, MATLAB and HDF5 files, read a slice at a time where the format allows."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError

Index = tuple[slice, ...]
KEYED_SUFFIXES = (".npz", ".mat", ".h5", ".hdf5", ".hdf", ".he5")
SUFFIXES = (".npy", *KEYED_SUFFIXES)


@dataclass
class Stored:
    """An array in a file. Its axes are in the order that the writer saw, MATLAB's included.

    Attributes:
        dtype: Its element type, in words.
        fetch: Reads a part. With ``whole`` it can only read everything, which is then kept
            until `close`.
    """

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: str
    fetch: Callable[[Index], np.ndarray]
    whole: bool = False
    _kept: np.ndarray | None = field(default=None, repr=False)

    def __getitem__(self, index: Index) -> np.ndarray:
        with reading(self.path):
            if not self.whole:
                return self.fetch(index)
            if self._kept is None:
                self._kept = self.fetch(())
            return self._kept[index]

    def close(self) -> None:
        self._kept = None

    def __str__(self) -> str:
        return f"{self.path}: {self.key!r}" if self.key else str(self.path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what a format's library raises for a damaged file into one line that names it."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (OSError, ValueError, EOFError, LookupError, TypeError, RuntimeError,
            zipfile.BadZipFile, zlib.error) as error:  # fmt: skip
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path} is truncated, damaged or not a {path.suffix} file ({cause}); copy it again"
        ) from error


def require_file(path: Path) -> None:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}; give the path of a recording")


def list_stored(path: Path) -> dict[str, Stored]:
    """The file's arrays by key, none of them read yet. A ``.npy`` file has the one key ``""``."""
    require_file(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} has an unknown suffix; expected one of {', '.join(SUFFIXES)}")
    with reading(path):
        listing = {".npy": _npy, ".npz": _npz, ".mat": _mat}.get(suffix, _hdf5)
        return {stored.key: stored for stored in listing(path)}


def _npy(path: Path) -> list[Stored]:
    def fetch(index: Index) -> np.ndarray:
        # A new map for each read, so that pages already used leave the process's memory.
        return np.asarray(np.lib.format.open_memmap(path, "r")[index])

    array = fetch(())
    return [Stored(path, "", array.shape, str(array.dtype), fetch)]


def _npz(path: Path) -> Iterator[Stored]:
    def fetch(name: str, _: Index) -> np.ndarray:
        with zipfile.ZipFile(path) as archive, archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        for name in filter(lambda name: name.endswith(".npy"), archive.namelist()):
            with archive.open(name) as file:
                if np.lib.format.read_magic(file) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(file)
            yield Stored(path, name[:-4], shape, str(dtype), partial(fetch, name), whole=True)


def _mat(path: Path) -> list[Stored]:
    import h5py

    if h5py.is_hdf5(path):
        return _hdf5(path, matlab=True)
    import scipy.io

    def call(function: Callable[..., Any], **options: Any) -> Any:
        try:
            return function(path, **options)
        except (scipy.io.matlab.MatReadError, NotImplementedError) as error:
            raise ValueError(error) from error

    def fetch(key: str, _: Index) -> np.ndarray:
        return call(scipy.io.loadmat, variable_names=[key])[key]

    return [
        Stored(path, key, shape, kind, partial(fetch, key), whole=True)
        for key, shape, kind in call(scipy.io.whosmat)
    ]


def _hdf5(path: Path, matlab: bool = False) -> list[Stored]:
    from aoa_lightning.io import hdf5

    def fetch(key: str, axes: int, reverse: bool, index: Index) -> np.ndarray:
        index = index + (slice(None),) * (axes - len(index))
        return hdf5.read(path, key, index[::-1]).T if reverse else hdf5.read(path, key, index)

    found = []
    for key, shape, dtype, marked in hdf5.datasets(path):
        reverse = matlab or marked
        read = partial(fetch, key, len(shape), reverse)
        found.append(Stored(path, key, shape[::-1] if reverse else shape, str(dtype), read))
    return found
