"""From files in any supported format to a `Recording`, by a description that is never guessed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import numpy as np

from aoa_lightning.errors import InputError, brief
from aoa_lightning.io.formats import SUFFIXES, list_stored
from aoa_lightning.io.iq import SIGMF_SUFFIXES, raw_stored, sigmf_streams
from aoa_lightning.io.recording import Recording, join_channels, join_in_time, natural
from aoa_lightning.io.stored import Stored, complex_from

AXES = ("row", "antenna", "subcarrier", "frame", "time", "iq")  # in the order of merging


@dataclass(frozen=True, kw_only=True)
class Storage:
    """Where the samples are in a file.

    Args:
        key: The array's name in a .mat, .npz or HDF5 file. With ``*``, the matching arrays
            follow one another in time, in natural order.
        axes: The array's axes, from row, antenna, subcarrier, frame, time and iq, in the order
            that MATLAB or NumPy shows. With no antenna axis, each file is one antenna.
        iq_order: Which part comes first, where the two are stored as real numbers.
        raw_dtype: Type of a raw file's numbers, such as float32, int16, uint8 or >i2.
        raw_shape: A raw file's length on each axis, with -1 for time.
    """

    key: str | None = None
    axes: list[str] | None = None
    iq_order: Literal["iq", "qi"] | None = None
    raw_dtype: str | None = None
    raw_shape: list[int] | None = None

    def __post_init__(self) -> None:
        axes = self.axes or ["time"]
        if set(axes) - set(AXES) or len(set(axes)) < len(axes) or "time" not in axes:
            raise InputError(f"axes {axes} must include time, and name each of {AXES} at most once")
        if "iq" in axes and self.iq_order is None:
            raise InputError("axes include iq, so give iq_order: iq (I comes first) or qi")
        if self.raw_dtype is None and self.raw_shape is None:
            return
        shape = self.raw_shape or []
        if len(shape) != len(axes) or sorted(n for n in shape if n < 1) != [-1]:
            raise InputError(f"raw_shape {shape} needs a length for each of {axes}, -1 for time")
        try:
            known = self.raw_dtype is not None and np.dtype(self.raw_dtype).kind in "iufc"
        except (TypeError, ValueError, SyntaxError):
            known = False
        if not known:
            raise InputError(
                f"raw_dtype {self.raw_dtype!r} is no number type; try float32 or int16"
            )

    @property
    def file_per_antenna(self) -> bool:
        return self.axes is not None and not {"row", "antenna"} & set(self.axes)

    def open(self, paths: Sequence[Path], name: str | None = None) -> Recording:
        """One recording from its files: parts in time, or one file for each antenna."""
        metas = {path for path in paths if path.suffix == ".sigmf-meta"}
        paths = [p for p in paths if p in metas or p.with_suffix(".sigmf-meta") not in metas]
        join = join_channels if self.file_per_antenna else join_in_time
        return join([self._open_file(path) for path in paths], name or str(paths[0]))

    def _open_file(self, path: Path) -> Recording:
        suffix = path.suffix.lower()
        if suffix in SIGMF_SUFFIXES:
            streams = [
                replace(Storage(axes=["time", "antenna"])._view(stored), files=files)
                for stored, files in sigmf_streams(path)
            ]
            return join_channels(streams, str(path))
        if self.raw_dtype and self.raw_shape and suffix not in SUFFIXES:
            return self._view(raw_stored(path, self.raw_dtype, self.raw_shape))
        return join_in_time([self._view(stored) for stored in self._chosen(path)], str(path))

    def _chosen(self, path: Path) -> list[Stored]:
        found = list_stored(path)
        if "" in found:
            return [found[""]]
        wanted = (self.key or "").lstrip("/")
        keys = [wanted] if wanted in found else [k for k in found if fnmatchcase(k, wanted)]
        if not keys:
            names = [brief(key, 80) for key in list(found)[:8]] + ["..."] * (len(found) > 8)
            listed = ", ".join(names) or "no arrays"
            cause = f"has no array {self.key!r}" if self.key else "needs a key"
            raise InputError(f"{path} {cause}; it holds {listed}: set key to the samples' name")
        return [found[key] for key in sorted(keys, key=natural)]

    def _view(self, stored: Stored) -> Recording:
        axes = self.axes or []
        size = dict.fromkeys(AXES, 1) | dict(zip(axes, stored.shape, strict=False))
        if not axes or len(axes) != len(stored.shape) or ("iq" in axes and size["iq"] != 2):
            raise InputError(
                f"{stored} has shape {stored.shape}, which does not fit axes {axes}; name each "
                "axis in order (`aoa inspect` prints a start)"
            )
        if 0 in stored.shape and size["time"] * size["frame"]:
            raise InputError(f"{stored} has shape {stored.shape}, so it is empty; save it again")
        antennas, per_frame = size["row"] * size["antenna"], size["time"]
        order = [axes.index(axis) for axis in AXES if axis in axes]
        outer, step = ("frame", per_frame) if "frame" in axes else ("time", 1)

        def read(start: int, stop: int) -> np.ndarray:
            first, last = start // step, math.ceil(stop / step)
            index = tuple(slice(first, last) if axis == outer else slice(None) for axis in axes)
            values = self._complex(stored[index].transpose(order), stored)
            values = values.reshape(antennas, size["subcarrier"], -1)
            return values[..., start - first * step : stop - first * step]

        shape = (antennas, size["subcarrier"], size["frame"] * per_frame)
        return Recording(str(stored), shape, read, (stored.path,), stored.close)

    @np.errstate(all="ignore")  # what overflows float32 is reported as invalid
    def _complex(self, values: np.ndarray, stored: Stored) -> np.ndarray:
        paired = "iq" in (self.axes or ())
        if values.dtype.kind not in ("iuf" if paired else "c"):
            remedy = "remove the iq axis" if paired else "save complex samples, or name an iq axis"
            raise InputError(
                f"{stored} holds {values.dtype} {stored.shape}, and angles need phases; {remedy}"
            )
        if paired:
            first, second = values[..., 0], values[..., 1]
        elif self.iq_order == "qi":
            first, second = values.real, values.imag
        else:
            return values.astype(np.complex64, copy=False)
        parts = (second, first) if self.iq_order == "qi" else (first, second)
        samples = complex_from(*parts, np.complex64)
        if values.dtype.kind == "u":  # offset binary, as an RTL-SDR writes
            samples -= np.iinfo(values.dtype).max / 2 * (1 + 1j)
        return samples
