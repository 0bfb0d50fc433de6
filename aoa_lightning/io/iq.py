"""Software-radio files: SigMF, and raw samples with no header."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.stored import Index, Sliced, Stored, mapped, reading, require_file

SIGMF_SUFFIXES = (".sigmf", ".sigmf-meta", ".sigmf-data", ".sigmf-collection")


def raw_stored(path: Path, dtype: str, shape: Sequence[int]) -> Stored:
    """A file of bare numbers in C order. The one ``-1`` in ``shape`` follows from its size."""
    require_file(path)
    size, step = path.stat().st_size, -math.prod(shape) * np.dtype(dtype).itemsize
    if size == 0 or size % step:
        raise InputError(
            f"{path} has {size} bytes, not a multiple of the {step} that raw_dtype {dtype} and "
            f"raw_shape {list(shape)} need; correct those, or copy a truncated file again"
        )
    full = tuple(size // step if length == -1 else length for length in shape)
    return Stored(path, "", full, dtype, lambda: np.ndarray(full, dtype, mapped(path)))


def sigmf_streams(path: Path) -> list[tuple[Stored, tuple[Path, ...]]]:
    """The recording, or each of a collection's, as ``[time, channel]`` with its files."""
    import sigmf

    require_file(path)
    with reading(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*integer number of samples")
        found = sigmf.fromfile(path, skip_checksum=True)
        if not isinstance(found, sigmf.SigMFCollection):
            return [_stream(path, found)]
        if not (names := found.get_stream_names()):
            raise ValueError("it lists no recording")
        return [_stream(path.parent / f"{n}.sigmf-meta", found.get_SigMFFile(n)) for n in names]


def _stream(path: Path, file: Any) -> tuple[Stored, tuple[Path, ...]]:
    if file.data_file is None and file.data_buffer is None:
        raise InputError(f"{path} has no .sigmf-data file beside it; copy that too")
    channels = file.num_channels
    if not isinstance(channels, int) or channels < 1:
        raise ValueError(f"it has {channels} channels")

    def fetch(index: Index) -> np.ndarray:
        start, stop, _ = index[0].indices(file.sample_count)
        return file.read_samples(start, stop - start).reshape(-1, channels)[:, *index[1:]]

    paired = path.suffix.lower() != ".sigmf"
    files = (path.with_suffix(".sigmf-meta"), Path(file.data_file)) if paired else (path,)
    datatype = file.get_global_field("core:datatype")
    return Stored(path, "", (file.sample_count, channels), datatype, lambda: Sliced(fetch)), files
