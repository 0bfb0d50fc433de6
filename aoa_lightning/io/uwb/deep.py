"""The Deep UWB data set (Angarano et al.): one pickled table."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.pickled_table import read_pickled_table
from aoa_lightning.io.uwb.record import LOS, OUTDOOR, CIRs, blocks

ROOMS = ("cross-room", "big", "medium", "small", OUTDOOR)
OBSTACLES = (
    *("wall", "polystyrene", "plastic", "plywood", "cardboard"),
    *("LCD TV", "metal plate", "wood door", "glass", "metal window"),
)
_TAPS = 157
_FIRST_PATH_TAP = 5
_QUIET_TAPS = 3
_BLOCKS = 6  # of each set-up
_MOST_ROWS = 5_000_000


def find_file(root: Path) -> Path:
    """``root`` itself, or the one ``dataset.pkl`` below it."""
    found = [root] if root.is_file() else sorted(root.rglob("dataset.pkl"))
    if len(found) != 1:
        raise InputError(
            f"expected one dataset.pkl below {root} but found {len(found)}; set --data.root to "
            "the Deep UWB file or its folder"
        )
    return found[0]


@np.errstate(over="ignore", invalid="ignore")  # `CIRs.usable` flags such rows
def read_file(path: Path) -> CIRs:
    """Only the column ``CIR`` is required.

    The table names no positions, so each set-up (a room with its obstacles) is cut into six
    blocks of consecutive rows, which stand in for links.
    """
    columns = {name.strip().casefold(): cells for name, cells in read_pickled_table(path).items()}
    if "cir" not in columns or not len(columns["cir"]):
        raise InputError(f"{path} has no rows under a column CIR; give Deep UWB's dataset.pkl")
    if len(columns["cir"]) > _MOST_ROWS:
        raise InputError(f"{path} has over {_MOST_ROWS:,} rows; keep a part of the table")
    cir = _magnitudes(path, columns["cir"])
    missing = np.full(len(cir), None)
    rooms, room = _named(columns.get("room", missing), partial(_room, path))
    labels, label = _named(columns.get("obstacles", missing), partial(_label, path))
    try:
        error_m = np.asarray(columns.get("error", missing), float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: the column Error must hold numbers, in metres") from None
    setups, setup, sizes = np.unique(
        room * len(labels) + label, return_inverse=True, return_counts=True
    )
    block = np.empty(len(cir), int)
    block[np.argsort(setup, kind="stable")] = np.concatenate([blocks(n, _BLOCKS) for n in sizes])
    names = rooms[setups // len(labels)] + "/" + labels[setups % len(labels)] + " block "
    links = names[:, None] + np.arange(_BLOCKS).astype("U1")
    return CIRs.of(
        cir,
        _FIRST_PATH_TAP,
        noise=np.square(cir[:, :_QUIET_TAPS]).mean(1),
        error_m=error_m,
        label=labels[label],
        room=rooms[room],
        link=links[setup, block],
        file=path.name,
    )


def _magnitudes(path: Path, cells: np.ndarray) -> np.ndarray:
    cir = np.empty((len(cells), _TAPS), np.float32)
    for row, cell in enumerate(cells):
        try:
            cir[row] = np.asarray(cell, np.float32).reshape(_TAPS)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{path}, row {row}: CIR must hold {_TAPS} numbers; mend the row"
            ) from None
    return np.abs(cir, out=cir)


def _named(cells: np.ndarray, name: Callable[[object], str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct names of a column's cells, and each cell's place among them."""
    cached = lru_cache(typed=True)(name)
    found = [cached(c) if isinstance(c, str | int | float) else name(c) for c in cells.tolist()]
    places = {text: place for place, text in enumerate(dict.fromkeys(found))}
    return np.array(list(places)), np.array([places[text] for text in found])


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and np.isnan(cell))


def _room(path: Path, cell: object) -> str:
    if _is_missing(cell):
        return ""
    if not re.fullmatch(r"[0-4](\.0)?", str(cell)):
        raise InputError(f"{path} has Room {str(cell)[:20]!r}; use a number from 0 to 4")
    return ROOMS[int(str(cell)[0])]


def _label(path: Path, cell: object) -> str:
    if _is_missing(cell):
        return ""
    if not (isinstance(cell, str) and re.fullmatch("[01]{10}", cell)):
        raise InputError(f"{path} has Obstacles {str(cell)[:20]!r}; use ten characters 0 or 1")
    return " + ".join(name for name, flag in zip(OBSTACLES, cell, strict=True) if int(flag)) or LOS
