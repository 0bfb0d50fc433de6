"""Fast slices of HDF5 data sets, with ``real``/``imag`` compounds as complex numbers.

HDF5 converts compounds element by element and inflates on one thread. So contiguous data is
mapped in place, and gzip chunks, which MATLAB writes by default, are inflated on every core.
"""

import itertools
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from aoa_lightning.doa.cpu.jit import num_threads

_PART_NAMES = [("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")]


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
    low, high, _ = np.array([s.indices(n) for s, n in zip(index, data.shape, strict=True)]).T
    chunks, dtype, source = data.chunks, data.dtype, data.id
    raw = np.dtype((np.void, dtype.itemsize))  # copied as bytes, not field by field
    out = np.empty(high - low, raw)

    def place(corner: tuple[int, ...]) -> None:
        skipped, packed = source.read_direct_chunk(corner)
        chunk = np.frombuffer(packed if skipped else zlib.decompress(packed), raw).reshape(chunks)
        first, last = np.maximum(low, corner), np.minimum(high, np.add(corner, chunks))
        inside = tuple(map(slice, first - corner, last - corner))
        out[tuple(map(slice, first - low, last - low))] = chunk[inside]

    corners = (range(a - a % step, b, step) for a, b, step in zip(low, high, chunks, strict=True))
    with ThreadPoolExecutor(num_threads()) as pool:
        list(pool.map(place, itertools.product(*corners)))
    return out.view(dtype)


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
