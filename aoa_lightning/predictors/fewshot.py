"""Each window's track, from a few-shot run's prototypes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.predictors.tracks import features_for, predictions
from aoa_lightning.runs.folder import read_json

DATA = ArrayDataModule
META = "model.json"


def predict(folder: Path, files: Sequence[Path], data: ArrayDataModule) -> pd.DataFrame:
    module, meta = load_module(folder / "models/model.ckpt"), read_json(folder / "models" / META)
    table = data.extract(files, meta["layout"], [meta["features"]])
    probabilities = module.probabilities(features_for(meta, table))
    return predictions(table, meta, module.hparams["classes"], probabilities)
