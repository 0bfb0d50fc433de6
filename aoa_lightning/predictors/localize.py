"""``aoa predict`` on a run of ``localize``."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.learners.confidence import sharpened
from aoa_lightning.learners.store import load_estimator

DATA = ArrayDataModule
MODEL = "models/model.npz"
POSITION_KIND = "covariance"


def predict(folder: Path, files: Sequence[Path], data: ArrayDataModule) -> pd.DataFrame:
    """One row a window. A window with no valid feature has no answer, and is ``unknown``."""
    parts, meta = load_estimator(folder / MODEL)
    hierarchy, regressor = parts["hierarchy"], parts["regressor"]
    kinds = [*meta["widths"], *[POSITION_KIND] * (regressor is not None)]
    table = data.extract(files, meta["layout"], kinds)
    for kind, width in meta["widths"].items():
        if table.x(kind).shape[1] != width:
            raise InputError(
                f"{table.recording[0]} gives {table.x(kind).shape[1]} {kind} features, and the "
                f"model in {folder} takes {width}; use the array that it was trained on"
            )
    x = table.x(meta["features"])
    track, probability = hierarchy.locate(x)
    answers = pd.DataFrame({"region": hierarchy.region(track), "track": track})
    chosen = track[:, None] == hierarchy.classes_
    answers["probability"] = sharpened(probability, parts["power"])[chosen]
    if regressor is not None:
        answers[["x_m", "y_m"]] = regressor.predict(table.x(POSITION_KIND))
    invalid = np.isnan(x).all(1)
    answers.loc[invalid] = np.nan
    answers.insert(0, "file", table.recording)
    answers.insert(1, "window", table.window)
    novel = parts["novelty"].predict(table.x(novelty_kind(meta["features"])))
    answers.insert(5, "unknown", invalid | novel)
    return answers


def novelty_kind(chosen: str) -> str:
    """Panel features need rows whose phases hold, which is known only if they validated best."""
    return "panel" if chosen == "panel" else "spectrum"
