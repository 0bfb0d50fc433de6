"""Locating scans with an RSS run's radio map."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.rss import RSSDataModule
from aoa_lightning.io.scans import NO_FLOOR
from aoa_lightning.learners.store import load_estimator
from aoa_lightning.runs.console import say

DATA = RSSDataModule
MAP_FILE = "radio_map.npz"
UNHEARD = "no known access point heard"


def predict(folder: Path, files: Sequence[Path], data: RSSDataModule) -> pd.DataFrame:
    """One row for each scan: position, floor, radius, and a flag if it could not be located."""
    model, meta = load_estimator(folder / "models" / MAP_FILE)
    known, tables = model.blend.atlas.access_points, []
    for path in files:
        scans = data.read_scans(path, known, meta["unit"])
        fixes = model.locate(scans)
        if absent := len(set(known) - set(scans.access_points)):
            say(f"{path} has no column for {absent} of the model's {len(known)} access points.")
        if lost := np.sum(fixes.heard == 0):
            say(f"{path}: {lost} of {len(scans)} scans hear no known access point.")
        columns = {"file": str(path), "scan": np.arange(len(scans))}
        columns |= {"x_m": fixes.position_m[:, 0], "y_m": fixes.position_m[:, 1]}
        if NO_FLOOR not in model.blend.atlas.floors:
            columns["floor"] = _floor_column(fixes.floor, meta["floor_names"])
        columns |= {"radius_m": fixes.radius_m, "heard": fixes.heard}
        tables.append(pd.DataFrame(columns | {"flag": np.where(fixes.heard, "", UNHEARD)}))
    return pd.concat(tables, ignore_index=True)


def _floor_column(floors: np.ndarray, names: Mapping[str, str]) -> Any:
    """Whole numbers stay numbers, so that a spreadsheet does not take −1 for text."""
    if all(re.fullmatch(r"-?\d{1,15}", floor) for floor in set(floors) - {NO_FLOOR}):
        return pd.array([int(floor) if floor else None for floor in floors], dtype="Int64")
    return [names.get(floor, floor) for floor in floors.tolist()]
