"""Fast slices of HDF5 data sets, with ``real``/``imag`` compounds as complex numbers.

HDF5 converts compounds element by element and inflates on one thread. So contiguous data is
mapped in place, and gzip chunks, which MATLAB writes by default, are inflated on every core.
"""

import itertools
import math
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from aoa_lightning.doa.cpu.jit import num_threads

_PART_NAMES = [("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")]
_CHUNKS_PER_TASK = 16
_Piece = tuple[int, slice, slice]


def datasets(path: Path) -> list[tuple[str, tuple[int, ...], np.dtype, bool]]:
    """Key, shape and type of each data set, and whether MATLAB wrote it (axes reversed)."""
    found = []

    def visit(key: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None and not key.startswith("#"):
            dtype = _as_complex(np.empty(0, item.dtype)).dtype
            found.append((key, item.shape, dtype, "MATLAB_class" in item.attrs))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return found


def read(path: Path, key: str, index: tuple[slice, ...]) -> np.ndarray:
    """``file[key][index]``, for one slice with no step on each axis."""
    with h5py.File(path, "r") as file:
        data = file[key]
        options = data.id.get_create_plist()
        filters = [options.get_filter(i)[0] for i in range(options.get_nfilters())]
        plain = (
            data.size
            and not data.dtype.hasobject
            and data.id.get_type().get_size() == data.dtype.itemsize
        )
        offset = data.id.get_offset() if data.id.get_storage_size() == data.nbytes else None
        if plain and data.ndim and offset is not None:
            values = np.asarray(np.memmap(path, data.dtype, "r", offset, data.shape)[index])
        elif plain and filters == [h5py.h5z.FILTER_DEFLATE] and _fully_written(data):
            values = _inflate(data, index)
        else:
            values = np.asarray(data[index])
    return _as_complex(values)


def _fully_written(data: h5py.Dataset) -> bool:
    return data.id.get_num_chunks() == np.prod(-(-np.array(data.shape) // data.chunks))


def _inflate(data: h5py.Dataset, index: tuple[slice, ...]) -> np.ndarray:
    bounds = [part.indices(length)[:2] for part, length in zip(index, data.shape, strict=True)]
    chunks, source = data.chunks, data.id
    raw = np.dtype((np.void, data.dtype.itemsize))  # copied as bytes, not field by field
    out = np.empty([high - low for low, high in bounds], raw)
    size = math.prod(chunks) * raw.itemsize

    def place(pieces: list[tuple[_Piece, ...]]) -> None:
        for piece in pieces:
            corner, inside, target = zip(*piece, strict=True)
            skipped, packed = source.read_direct_chunk(corner)
            plain = packed if skipped else zlib.decompress(packed, bufsize=size + 1)
            out[target] = np.frombuffer(plain, raw).reshape(chunks)[inside]

    axes = (_pieces(*bound, step) for bound, step in zip(bounds, chunks, strict=True))
    pieces = list(itertools.product(*axes))
    batches = (pieces[i : i + _CHUNKS_PER_TASK] for i in range(0, len(pieces), _CHUNKS_PER_TASK))
    with ThreadPoolExecutor(num_threads()) as pool:
        list(pool.map(place, batches))
    return out.view(data.dtype)


def _pieces(low: int, high: int, step: int) -> Iterator[_Piece]:
    """Along one axis: where each chunk starts, its part in ``low:high``, and that part's place."""
    for corner in range(low - low % step, high, step):
        first, last = max(low, corner), min(high, corner + step)
        yield corner, slice(first - corner, last - corner), slice(first - low, last - low)


def _as_complex(values: np.ndarray) -> np.ndarray:
    names = {name.lower(): name for name in values.dtype.names or ()}
    for parts in _PART_NAMES:
        if set(parts) == set(names):
            real, imag = (names[part] for part in parts)
            for native in (np.dtype(np.float32), np.dtype(np.float64)):
                if values.dtype == np.dtype([(real, native), (imag, native)]):
                    return values.view(np.result_type(native, np.complex64))
            return values[real] + np.complex64(1j) * values[imag]
    return values
