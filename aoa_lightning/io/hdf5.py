"""Fast slices of HDF5 data sets, with ``real``/``imag`` compounds as complex numbers.

HDF5 converts compounds element by element and inflates on one thread. So contiguous data is
mapped in place, and gzip chunks, which MATLAB writes by default, are inflated on every core.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.stored import (
    MAX_INFLATION,
    Index,
    Sliced,
    Stored,
    complex_from,
    inflated,
    mapped,
)
from aoa_lightning.threads import in_threads

_PART_NAMES = [("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")]
_MAX_UNWRITTEN_BYTES = 256 << 20
_Piece = tuple[int, slice, slice]


def datasets(path: Path, matlab: bool = False) -> Iterator[Stored]:
    """The file's data sets. MATLAB stores its arrays with their axes reversed."""
    found: list[Stored] = []
    room = max(_MAX_UNWRITTEN_BYTES, MAX_INFLATION * path.stat().st_size)

    def visit(key: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None and not key.startswith("#"):
            reverse = matlab or "MATLAB_class" in item.attrs
            shape = item.shape[::-1] if reverse else item.shape
            dtype = _as_complex(np.empty(0, item.dtype)).dtype
            read = partial(_read, path, key, reverse, room)
            found.append(Stored(path, key, shape, str(dtype), partial(Sliced, read)))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return iter(found)


def _read(path: Path, key: str, reverse: bool, room: int, index: Index) -> np.ndarray:
    """``index`` has slices with no step. No data set in this file can exceed ``room`` bytes."""
    with h5py.File(path, "r") as file:
        data = file[key]
        size = math.prod(data.shape) * data.dtype.itemsize
        if size > room and not (data.is_virtual or data.external):
            raise InputError(
                f"{path}: {key!r} claims {size / 1e9:.3g} GB, and next to none of that was "
                "written; resize it to what was recorded, or copy a damaged file again"
            )
        index += (slice(None),) * (data.ndim - len(index))
        values = _as_complex(_slice(path, data, index[::-1] if reverse else index))
    return values.T if reverse else values


def _slice(path: Path, data: h5py.Dataset, index: Index) -> np.ndarray:
    dtype, options = data.dtype, data.id.get_create_plist()
    if data.ndim and data.size and not dtype.hasobject:
        same_layout = data.id.get_type().get_size() == dtype.itemsize
        filters = [options.get_filter(i)[0] for i in range(options.get_nfilters())]
        if same_layout and filters == [h5py.h5z.FILTER_DEFLATE] and data.id.get_storage_size():
            return _inflate(data, index)
        offset = data.id.get_offset()  # None unless contiguous
        if same_layout and offset is not None and data.id.get_storage_size() == data.nbytes:
            return np.ndarray(data.shape, dtype, mapped(path, offset, data.nbytes))[index]
    return np.asarray(data[index])


def _inflate(data: h5py.Dataset, index: Index) -> np.ndarray:
    bounds = [part.indices(length)[:2] for part, length in zip(index, data.shape, strict=True)]
    chunks, source = data.chunks, data.id
    raw = np.dtype((np.void, data.dtype.itemsize))  # copied as bytes, not field by field
    out = np.empty([high - low for low, high in bounds], raw)
    size = math.prod(chunks) * raw.itemsize

    def place(piece: tuple[_Piece, ...]) -> None:
        corner, inside, target = zip(*piece, strict=True)
        try:
            skipped, packed = source.read_direct_chunk(corner)
        except (RuntimeError, OSError):  # never written, so HDF5 fills it in; or damaged
            own = (slice(at + s.start, at + s.stop) for at, s in zip(corner, inside, strict=True))
            out[target] = data[*own].view(raw)
        else:
            plain = packed if skipped else inflated(packed, size)
            out[target] = np.frombuffer(plain, raw).reshape(chunks)[inside]

    axes = (_pieces(*bound, step) for bound, step in zip(bounds, chunks, strict=True))
    in_threads(place, list(itertools.product(*axes)))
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
            return complex_from(values[real], values[imag])
    return values
