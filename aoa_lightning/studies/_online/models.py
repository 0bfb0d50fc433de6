"""A run's track model: saving it, applying it to files, and teaching it more."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.runs.finetune import before_and_after
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.studies._online.data import main_part

MODEL = "model.npz"


def describe(data: ArrayDataModule, table: FeatureTable) -> dict[str, Any]:
    """What reading new files as in training takes, and each track's region."""
    return {
        "features": data.features,
        "width": table.x(data.features).shape[1],
        "layout": data.remember(),
        "regions": dict(zip(table.track.tolist(), table.region.tolist(), strict=True)),
    }


def save_model(run: Run, estimator: Any, meta: dict[str, Any]) -> None:
    """Write ``models/model.npz``. The estimator's labels are track names."""
    with run.write(f"models/{MODEL}") as path:
        save_estimator(path, estimator, meta)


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
    """``aoa predict`` for a run that called `save_model`."""
    estimator, meta = load_estimator(folder / "models" / MODEL)
    table = data.extract(files, meta["layout"])
    probabilities = estimator.predict_proba(features_for(meta, table))
    return predictions(table, meta, estimator.classes_, probabilities)


@dataclass
class ContinueOptions:
    """The stream learner goes on learning, from all of the data but its test blocks."""


def continue_learning(
    run: Run, source: Source, data: ArrayDataModule, options: ContinueOptions
) -> Results:
    """``aoa finetune`` for a run whose model is a `StreamingLDA`."""
    before, meta = load_estimator(source.models / MODEL)
    if not hasattr(before, "partial_fit"):
        raise InputError(f"the model of {source.path} cannot go on learning; use --deploy=online")
    after = load_estimator(source.models / MODEL)[0]
    table = main_part(data, "development")
    after.partial_fit(features_for(meta, table), table.track)
    regions = meta["regions"] | describe(data, table)["regions"]
    save_model(run, after, meta | {"regions": regions, "layout": data.remember()})
    errors = {}
    for domain, domain_data in (("target", data), ("source", source.data())):
        if domain_data is not None:
            test = main_part(domain_data, "test")
            for moment, model in (("before", before), ("after", after)):
                wrong = model.predict(features_for(meta, test)) != test.track
                errors[moment, domain] = float(wrong.mean())
    return before_and_after(errors, "error_rate")
