"""Jammer recordings: an array of IQ snapshots beside a table of labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import h5py
import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.recording import natural
from aoa_lightning.io.tables import TABLE_SUFFIXES, Table, fold, read_table

GPS_L1_HZ = 1.57542e9
SQUARE_M = ((0.0, 0.0, 0.0), (0.09, 0.0, 0.0), (0.0, 0.09, 0.0), (0.09, 0.09, 0.0))
LARGEST_BYTES = 16e9
FEWEST_SAMPLES = 16
SNAPSHOT_SUFFIXES = (".npy", ".h5", ".hdf5")
COLUMNS = {
    "domain": ("domain",),
    "group": ("group",),
    "x": ("x", "x_m"),
    "y": ("y", "y_m"),
    "z": ("z", "z_m"),
    "azimuth": ("azimuth", "azimuth_deg"),
    "elevation": ("elevation", "elevation_deg"),
}
OPTIONAL_COLUMNS = ("stream", "los")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Labels(NamedTuple):
    """One row per snapshot. Position and angles are the jammer's, as seen from the array."""

    domain: np.ndarray
    group: np.ndarray  # a circle or height; a split never divides it
    position_m: np.ndarray  # [N, 3]
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray
    stream: np.ndarray  # whether incremental training and its tests use the row
    los: np.ndarray  # the true line-of-sight flag: 1, 0, or NaN where unknown


def find_pairs(root: Path) -> list[tuple[Path, Path]]:
    """Each recording in a folder with its label table, in natural order (2 before 10)."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; set data.root to the one with the recordings")
    files = sorted(
        (p for p in root.iterdir() if not p.name.startswith((".", "~$"))),
        key=lambda path: natural(fold(path.stem)),
    )
    recordings = [path for path in files if path.suffix.lower() in SNAPSHOT_SUFFIXES]
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    if not recordings or not tables:
        raise InputError(f"{root} needs a recording (.npy or .h5) and its labels (.csv or .xlsx)")
    if len(recordings) == len(tables) == 1:
        return [(recordings[0], tables[0])]
    for path in (*recordings, *tables):
        partners = tables if path in recordings else recordings
        if (count := sum(fold(other.stem) == fold(path.stem) for other in partners)) != 1:
            kind = "label tables" if path in recordings else "recordings"
            raise InputError(f"{path} has {count} {kind} of its name; keep exactly one beside it")
    return list(zip(recordings, tables, strict=True))


def count_samples(path: Path, antennas: int, key: str | None = None) -> int:
    """The length of a file's snapshots, from its header."""
    with _opened(path, key) as stored:
        _check(path, stored, antennas, FEWEST_SAMPLES)
        return int(stored.shape[-1])


def read_snapshots(path: Path, antennas: int, samples: int, key: str | None = None) -> np.ndarray:
    """The first ``samples`` of each snapshot: complex64 ``[N, antennas, samples]``.

    The file is memory-mapped, or read as an HDF5 slice, so the rest is never loaded.
    """
    with _opened(path, key) as stored:
        _check(path, stored, antennas, samples)
        if 8 * math.prod(stored.shape[:-1]) * samples > LARGEST_BYTES:
            raise InputError(
                f"{path}, cropped to {samples} samples, exceeds {LARGEST_BYTES / 1e9:.0f} GB; "
                "lower data.samples"
            )
        try:
            crop = stored[..., :samples]
        except OSError as error:
            raise InputError(f"{path} is damaged ({error}); copy or save it again") from error
        crop = crop["real"] + 1j * crop["imag"] if crop.dtype.names else crop
        with np.errstate(over="ignore"):
            return np.asarray(crop, dtype=np.complex64).reshape(-1, antennas, samples)


def _check(path: Path, stored: Any, antennas: int, samples: int) -> None:
    shape = stored.shape
    if not stored.size:
        raise InputError(f"{path} holds no snapshots (its shape is {shape}); save it again")
    if stored.dtype.kind != "c" and stored.dtype.names != ("real", "imag"):
        raise InputError(f"{path} holds {stored.dtype} values; save complex IQ (I + 1j * Q)")
    if len(shape) not in (2, 3) or shape[-2] != antennas:
        raise InputError(
            f"{path} has shape {shape}; expected (snapshots, {antennas} antennas, samples): "
            "reorder its axes, or set data.elements_m"
        )
    if shape[-1] < samples:
        raise InputError(
            f"{path} has {shape[-1]} samples per snapshot, and the model needs {samples}; "
            f"record longer ones, or train with a lower data.samples ({FEWEST_SAMPLES} or more)"
        )


def usable(iq: np.ndarray) -> np.ndarray:
    """Whether each snapshot is finite, with a signal on every antenna: ``[N]``."""
    blocks = (iq[start : start + 1024] for start in range(0, len(iq), 1024))
    return np.concatenate([(np.isfinite(b).all(2) & b.any(2)).all(1) for b in blocks])


@contextmanager
def _opened(path: Path, key: str | None) -> Iterator[Any]:
    if not path.is_file() or path.suffix.lower() not in SNAPSHOT_SUFFIXES:
        raise InputError(f"{path} is no {' or '.join(SNAPSHOT_SUFFIXES)} file; check the path")
    is_numpy = path.suffix.lower() == ".npy"
    try:
        stored: Any = np.lib.format.open_memmap(path, mode="r") if is_numpy else h5py.File(path)
    except (ValueError, OSError, SyntaxError, TokenError) as error:
        raise InputError(f"{path} is damaged or of another format ({error})") from error
    if is_numpy:
        yield stored
        return
    with stored as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "ndim", 0) >= 2]
        if not names:
            raise InputError(f"{path} has no array of (snapshots, antennas, samples); save one")
        cubes = [name for name in names if file[name].ndim == 3] or names
        chosen = cubes if key is None else [name for name in names if name == key.strip("/")]
        if len(chosen) != 1:
            raise InputError(f"{path} has the arrays {names}; set data.key to the one with the IQ")
        yield file[chosen[0]]


def read_labels(path: Path, columns: Mapping[str, str]) -> Labels:
    """Read a label table. ``columns`` maps the roles in `COLUMNS` to other column names."""
    choices = {**COLUMNS, **{role: (name,) for role, name in columns.items()}}
    table = read_table(path, required=list(choices.values()))
    name = {role: next(n for n in names if n in table) for role, names in choices.items()}
    name |= {role: role for role in OPTIONAL_COLUMNS if role in table and role not in name}
    labels = Labels(
        domain=table.text(name["domain"]),
        group=table.text(name["group"]),
        position_m=table.numbers([name["x"], name["y"], name["z"]]),
        azimuth_deg=table.numbers(name["azimuth"]),
        elevation_deg=table.numbers(name["elevation"]),
        stream=_flags(table, name.get("stream"), default=1.0) == 1,
        los=_flags(table, name.get("los"), default=np.nan),
    )
    if (steep := np.flatnonzero(np.abs(labels.elevation_deg) > 90)).size:
        raise table.error(steep[0], name["elevation"], "is outside ±90°; measure from the horizon")
    if angle_gap_deg(labels, 180 / np.pi) < angle_gap_deg(labels) / 4:
        raise InputError(f"{path}: the angles match the positions only as radians; give degrees")
    return labels


def joined(tables: Sequence[Labels]) -> Labels:
    """All rows. Names that differ only in letter case are one, spelled as it first appears."""
    labels = Labels(*map(np.concatenate, zip(*tables, strict=True)))
    return labels._replace(domain=_respelled(labels.domain), group=_respelled(labels.group))


def _respelled(names: np.ndarray) -> np.ndarray:
    spelling: dict[str, str] = {}
    return np.array([spelling.setdefault(name.casefold(), name) for name in names.tolist()])


def _flags(table: Table, column: str | None, default: float) -> np.ndarray:
    if column is None:
        return np.full(len(table), default)
    texts = table.text(column, allow_blank=True)
    words = [fold(text.removesuffix(".0")) for text in texts]
    for row, word in enumerate(words):
        if word and word not in _FLAGS:
            raise table.error(row, column, "is not a flag; write 1 or 0")
    return np.array([_FLAGS.get(word, default) for word in words], dtype=float)


def angle_gap_deg(labels: Labels, degrees_per_unit: float = 1.0) -> float:
    """How far the angles lie from those that the positions imply: the larger of the two means."""
    x, y, z = labels.position_m.T
    implied = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    given = degrees_per_unit * np.array([labels.azimuth_deg, labels.elevation_deg])
    return float(np.abs((implied - given + 180) % 360 - 180).mean(1).max())
