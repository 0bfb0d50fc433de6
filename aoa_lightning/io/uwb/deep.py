"""The Deep UWB data set (Angarano et al.): one pickled table."""

import re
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
_BLOCKS_PER_SETUP = 6


def find_file(root: Path) -> Path:
    """``root`` itself, or the one ``dataset.pkl`` below it."""
    found = [root] if root.is_file() else sorted(root.rglob("dataset.pkl"))
    if len(found) != 1:
        raise InputError(
            f"expected one dataset.pkl below {root} but found {len(found)}; set --data.root to "
            "the Deep UWB file or its folder"
        )
    return found[0]


def read_file(path: Path) -> CIRs:
    """Only the column ``CIR`` is required.

    The table names no positions, so each set-up (a room with its obstacles) is cut into six
    blocks of consecutive rows, which stand in for links.
    """
    columns = {name.strip().casefold(): cells for name, cells in read_pickled_table(path).items()}
    if "cir" not in columns or not len(columns["cir"]):
        raise InputError(f"{path} has no rows under a column CIR; give Deep UWB's dataset.pkl")
    cir = np.array([_taps(path, row, cell) for row, cell in enumerate(columns["cir"])])
    missing = np.full(len(cir), None)
    room = np.array([_room(path, cell) for cell in columns.get("room", missing)])
    label = np.array([_label(path, cell) for cell in columns.get("obstacles", missing)])
    try:
        error_m = np.asarray(columns.get("error", missing), float)
    except (TypeError, ValueError):
        raise InputError(f"{path}: the column Error must hold numbers, in metres") from None
    setups = np.char.add(np.char.add(room, "/"), label)
    block = np.zeros(len(cir), "U1")
    for setup in np.unique(setups):
        block[setups == setup] = blocks(int(np.sum(setups == setup)), _BLOCKS_PER_SETUP)
    return CIRs.of(
        cir,
        _FIRST_PATH_TAP,
        noise=np.square(cir[:, :_QUIET_TAPS]).mean(1),
        error_m=error_m,
        label=label,
        room=room,
        link=np.char.add(np.char.add(setups, " block "), block),
        file=path.name,
    )


def _taps(path: Path, row: int, cell: object) -> np.ndarray:
    try:
        return np.abs(np.asarray(cell, np.float32)).reshape(_TAPS)
    except (TypeError, ValueError):
        raise InputError(
            f"{path}, row {row}: CIR must hold {_TAPS} numbers; mend the row"
        ) from None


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
