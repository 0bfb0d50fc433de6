"""What a jammer recording is made of: IQ snapshots, and a table of labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.tables import Table, fold, read_table

GPS_L1_HZ = 1.57542e9
SQUARE_M = ((0.0, 0.0, 0.0), (0.09, 0.0, 0.0), (0.0, 0.09, 0.0), (0.09, 0.09, 0.0))
FEWEST_SAMPLES = 16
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


def usable(iq: np.ndarray) -> np.ndarray:
    """Whether each snapshot of ``[N, M, T]`` is finite, with a signal on every antenna: ``[N]``."""
    good = np.empty(len(iq), bool)
    step = 1 + 2**16 // iq[0].size
    for start in range(0, len(iq), step):
        block = np.ascontiguousarray(iq[start : start + step])
        parts = block.view(block.real.dtype)  # NumPy tests real numbers far more quickly
        good[start : start + step] = np.isfinite(parts).all((1, 2)) & (parts != 0).any(2).all(1)
    return good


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
    texts, spelling = names.tolist(), dict[str, str]()
    first = {name: spelling.setdefault(name.casefold(), name) for name in dict.fromkeys(texts)}
    return names if len(first) == len(spelling) else np.array([*map(first.get, texts)])


def _flags(table: Table, column: str | None, default: float) -> np.ndarray:
    if column is None:
        return np.full(len(table), default)
    texts, index = np.unique(table.text(column, allow_blank=True), return_inverse=True)
    words = [fold(text.removesuffix(".0")) for text in texts]
    if (strange := np.array([word not in (*_FLAGS, "") for word in words])[index]).any():
        raise table.error(int(strange.argmax()), column, "is not a flag; write 1 or 0")
    return np.array([_FLAGS.get(word, default) for word in words], dtype=float)[index]


def angle_gap_deg(labels: Labels, degrees_per_unit: float = 1.0) -> float:
    """How far the angles lie from those that the positions imply: the larger of the two means."""
    x, y, z = labels.position_m.T
    implied = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    given = degrees_per_unit * np.array([labels.azimuth_deg, labels.elevation_deg])
    return float(np.abs((implied - given + 180) % 360 - 180).mean(1).max())
