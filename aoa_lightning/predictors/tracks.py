"""Each window's track, from the model of an augment, stream or lifecycle run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.store import load_estimator

DATA = ArrayDataModule
MODEL = "model.npz"


def features_for(meta: dict[str, Any], table: FeatureTable) -> np.ndarray:
    """The features that the model takes."""
    x = table.x(meta["features"])
    if x.shape[1] != meta["width"]:
        raise InputError(
            f"{table.recording[0]} gives {x.shape[1]} {meta['features']} features and the model "
            f"takes {meta['width']}; use recordings of the array that it was trained on"
        )
    return x


def predictions(
    table: FeatureTable, meta: dict[str, Any], tracks: Sequence[str], probabilities: np.ndarray
) -> pd.DataFrame:
    """A line per window. One with no valid feature gets no answer."""
    track = pd.Series(np.asarray(tracks)[probabilities.argmax(1)])
    valid = np.isfinite(table.x(meta["features"])).any(1)
    columns = {
        "file": table.recording,
        "window": table.window,
        "region": track.map(meta["regions"]).where(valid, ""),
        "track": track.where(valid, ""),
        "probability": np.where(valid, probabilities.max(1), np.nan),
        "valid": valid,
    }
    return pd.DataFrame(columns)


def predict(folder: Path, files: Sequence[Path], data: ArrayDataModule) -> pd.DataFrame:
    estimator, meta = load_estimator(folder / "models" / MODEL)
    table = data.extract(files, meta["layout"], [meta["features"]])
    probabilities = estimator.predict_proba(features_for(meta, table))
    return predictions(table, meta, estimator.classes_, probabilities)
