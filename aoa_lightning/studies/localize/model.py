"""The saved model, and ``aoa predict``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.extract import Extractor
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.confidence import sharpened
from aoa_lightning.learners.novelty import Novelty
from aoa_lightning.learners.positions import PositionRegressor
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.runs.console import say
from aoa_lightning.studies.localize import positions
from aoa_lightning.studies.localize.pipelines import Outcome
from aoa_lightning.studies.localize.search import Search

MODEL = "models/model.npz"


def save_model(
    search: Search, data: ArrayDataModule, chosen: Outcome, regressor: PositionRegressor | None
) -> None:
    """Fit the chosen pipeline once more and write it, with what tells unknown windows."""
    table = data.table() if search.options.refit else search.table
    subcarriers = table.x("music").shape[1] // data.layout.subarrays
    kind = _novelty_kind(chosen.kind)
    origin = Extractor(data.layout, device="cpu").of_white_noise(kind, subcarriers)
    parts: dict[str, Any] = {
        "hierarchy": search.fit(chosen.hierarchy, chosen.kind, table),
        "power": chosen.power,
        "novelty": Novelty(origin).fit(table.x(kind), table.track, search.folds_of(table)),
        "regressor": regressor and positions.fit_regressor(regressor, table),
    }
    widths = {name: table.x(name).shape[1] for name in (chosen.kind, kind)}
    meta = {"features": chosen.kind, "widths": widths, "layout": data.remember()}
    try:
        with search.run.write(MODEL) as path:
            save_estimator(path, parts, meta)
    except InputError as error:
        (search.run.folder / MODEL).unlink(missing_ok=True)
        say(f"note: no model is saved for `aoa predict`: {error}")


def predict(folder: Path, files: Sequence[Path], data: ArrayDataModule) -> pd.DataFrame:
    """One row a window. A window with no valid feature has no answer, and is ``unknown``."""
    parts, meta = load_estimator(folder / MODEL)
    data.request(meta["widths"])
    table = data.extract(files, meta["layout"])
    _check_fit(table, meta, folder)
    x, hierarchy = table.x(meta["features"]), parts["hierarchy"]
    track, probability = hierarchy.locate(x)
    answers = pd.DataFrame({"region": hierarchy.region(track), "track": track})
    answers["probability"] = sharpened(probability, parts["power"])[
        track[:, None] == hierarchy.classes_
    ]
    if parts["regressor"] is not None:
        answers[["x_m", "y_m"]] = parts["regressor"].predict(table.x(positions.KIND))
    invalid = np.isnan(x).all(1)
    answers.loc[invalid] = np.nan
    answers.insert(0, "file", table.recording)
    answers.insert(1, "window", table.window)
    novel = parts["novelty"].predict(table.x(_novelty_kind(meta["features"])))
    answers.insert(5, "unknown", invalid | novel)
    return answers


def _novelty_kind(chosen: str) -> str:
    """Panel features need rows whose phases hold, which is known only if they validated best."""
    return "panel" if chosen == "panel" else "spectrum"


def _check_fit(table: FeatureTable, meta: dict[str, Any], folder: Path) -> None:
    for kind, width in meta["widths"].items():
        if table.x(kind).shape[1] != width:
            raise InputError(
                f"{table.recording[0]} gives {table.x(kind).shape[1]} {kind} features, and the "
                f"model in {folder} takes {width}; use the array that it was trained on"
            )
