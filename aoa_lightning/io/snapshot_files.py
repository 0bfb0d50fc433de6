"""Files of jammer snapshots: complex ``(snapshots, antennas, samples)`` in ``.npy`` or HDF5."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.formats import list_stored
from aoa_lightning.io.recording import natural
from aoa_lightning.io.snapshots import FEWEST_SAMPLES
from aoa_lightning.io.stored import Sliced, Stored, complex_from, reading
from aoa_lightning.io.tables import TABLE_SUFFIXES, fold

SUFFIXES = (".npy", ".h5", ".hdf5")
BLOCK_BYTES = 2**24


class SnapshotFile:
    """A file whose header has been checked. It holds ``count`` snapshots of ``samples``.

    Args:
        path: The file. One snapshot may also be stored as ``(antennas, samples)``.
        antennas: How many it must have.
        key: The array to read, if an HDF5 file has several.
    """

    def __init__(self, path: Path, antennas: int, key: str | None = None) -> None:
        if not path.is_file() or path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} is no {' or '.join(SUFFIXES)} file; check the path")
        self.path, self.antennas = path, antennas
        self._stored, self._chunk_rows = _chosen(path, key), 1
        if self._stored.key:
            self._stored, self._chunk_rows = _as_on_disk(self._stored)
        shape = self._stored.shape
        if not math.prod(shape):
            raise InputError(f"{path} holds no snapshots (its shape is {shape}); save it again")
        dtype = self._stored[(slice(0, 0),) * len(shape)].dtype
        paired = dtype.names == ("real", "imag") and {dtype[0].kind, dtype[1].kind} <= {*"iuf"}
        if dtype.kind != "c" and not paired:
            raise InputError(f"{path} holds {dtype} values; save complex IQ (I + 1j * Q)")
        if len(shape) not in (2, 3) or shape[-2] != antennas:
            raise InputError(
                f"{path} has shape {shape}; expected (snapshots, {antennas} antennas, samples): "
                "reorder its axes, or set data.elements_m"
            )
        self.count, self.samples = math.prod(shape[:-2]), shape[-1]
        self._require(FEWEST_SAMPLES)

    def blocks(self, samples: int) -> Iterator[np.ndarray]:
        """The first ``samples`` of every snapshot, as complex64 ``[n, antennas, samples]``."""
        chunks = math.ceil(BLOCK_BYTES / (8 * self.antennas * samples * self._chunk_rows))
        step = chunks * self._chunk_rows  # so that no compressed chunk is inflated twice
        for start in range(0, self.count, step):
            crop = self._crop(slice(start, start + step), samples)
            with reading(self.path):
                crop = complex_from(crop["real"], crop["imag"]) if crop.dtype.names else crop
                block = np.asarray(crop, np.complex64)
            yield block

    def in_place(self, samples: int) -> np.ndarray | None:
        """All that `blocks` gives, as a memory map, if a ``.npy`` file stores it that way."""
        if self._stored.key:
            return None
        crop = self._crop(slice(None), samples)
        return crop if crop.dtype == np.complex64 and crop.strides[2] == crop.itemsize else None

    def _crop(self, rows: slice, samples: int) -> np.ndarray:
        self._require(samples)
        if len(self._stored.shape) == 2:
            return self._stored[:, :samples][None]
        return self._stored[rows, :, :samples]

    def _require(self, samples: int) -> None:
        if self.samples < samples:
            raise InputError(
                f"{self.path} has {self.samples} samples per snapshot, and the model needs "
                f"{samples}; record longer ones, or train with a lower data.samples "
                f"({FEWEST_SAMPLES} or more)"
            )


def _chosen(path: Path, key: str | None) -> Stored:
    found = list_stored(path)
    if "" in found:
        return found[""]
    names = [name for name, stored in found.items() if len(stored.shape) >= 2]
    if not names:
        raise InputError(f"{path} has no array of (snapshots, antennas, samples); save one")
    cubes = [name for name in names if len(found[name].shape) == 3] or names
    chosen = cubes if key is None else [name for name in names if name == key.strip("/")]
    if len(chosen) != 1:
        raise InputError(f"{path} has the arrays {names[:8]}; set data.key to the one with the IQ")
    return found[chosen[0]]


def _as_on_disk(stored: Stored) -> tuple[Stored, int]:
    """An HDF5 array with the axes that h5py shows, even if MATLAB wrote it; and a chunk's rows."""
    import h5py

    with reading(stored.path), h5py.File(stored.path) as file:
        data = file[stored.key]
        chunk_rows = data.chunks[0] if data.chunks else 1
        if "MATLAB_class" not in data.attrs:
            return stored, chunk_rows
    turned = Sliced(lambda index: stored[index[::-1]].T)
    return replace(stored, shape=stored.shape[::-1], open=lambda: turned), chunk_rows


def read_snapshots(files: Sequence[SnapshotFile], samples: int) -> np.ndarray:
    """The first ``samples`` of all files' snapshots: complex64 ``[N, antennas, samples]``.

    A lone ``.npy`` file of that type stays on disk. Anything else is held in memory, once.
    """
    if len(files) == 1 and (mapped := files[0].in_place(samples)) is not None:
        return mapped
    shape = (sum(file.count for file in files), files[0].antennas, samples)
    if (needed := 8 * math.prod(shape)) > _memory_bytes():
        raise InputError(
            f"the snapshots in {files[0].path.parent} need {needed / 1e9:.0f} GB, more than this "
            "machine has; lower data.samples, or save them as one complex64 .npy file"
        )
    iq, start = np.empty(shape, np.complex64), 0
    for block in (block for file in files for block in file.blocks(samples)):
        iq[start : start + len(block)] = block
        start += len(block)
    return iq


def _memory_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def find_pairs(root: Path) -> list[tuple[Path, Path]]:
    """Each recording in a folder with its label table, in natural order (2 before 10)."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; set data.root to the one with the recordings")
    files = sorted(path for path in root.iterdir() if not path.name.startswith((".", "~$")))
    recordings = [path for path in files if path.suffix.lower() in SUFFIXES]
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    if not recordings or not tables:
        raise InputError(f"{root} needs a recording (.npy or .h5) and its labels (.csv or .xlsx)")
    if len(recordings) == len(tables) == 1:
        return [(recordings[0], tables[0])]
    named: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((recordings, tables)):
        for path in paths:
            named[fold(path.stem)][side].append(path)
    for own, labels in named.values():
        if own and len(labels) != 1:
            raise _unpaired(own[0], f"{len(labels)} label tables")
        if len(own) != 1:
            raise _unpaired(labels[0], f"{len(own)} recordings")
    return [(named[name][0][0], named[name][1][0]) for name in sorted(named, key=natural)]


def _unpaired(path: Path, partners: str) -> InputError:
    return InputError(f"{path} has {partners} of its name; keep exactly one beside it")
