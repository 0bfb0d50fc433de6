"""Stands in for a study where ``aoa fit`` trained the module, for fine-tuning and predicting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from aoa_lightning import datamodules
from aoa_lightning.errors import InputError
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.classifier import MLPClassifier
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.modules.protonet import ProtoNet
from aoa_lightning.predictors import jammer
from aoa_lightning.predictors.tracks import features_for, predictions
from aoa_lightning.runs.finetune import FinetuneOptions
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Results, Study

_BLOCK_ROWS = 1024


def run(*_: Any) -> Results:
    raise InputError("a single module trains with `aoa fit`")


def predict(path: Path, files: Sequence[Path], data: Any) -> pd.DataFrame:
    """Each snapshot's bearing, or each window's track. A checkpoint does not know the regions."""
    module = load_module(Source(path).checkpoint_path)
    if isinstance(module, DirectionFinder):
        return jammer.predict(path, files, data)
    if not (
        isinstance(module, MLPClassifier | ProtoNet)
        and isinstance(data, datamodules.ArrayDataModule)
    ):
        raise InputError(
            f"{path} holds a {type(module).__name__} for {type(data).__name__}; name the folder of "
            "an `aoa run`, a DirectionFinder, or an MLPClassifier or ProtoNet for array data"
        )
    meta = {"features": data.features, "width": module.hparams["features"], "regions": {}}
    table = data.extract(files)
    blocks = torch.from_numpy(features_for(meta, table)).split(_BLOCK_ROWS)
    with torch.no_grad():
        probabilities = torch.cat([module.predict_step({"x": x}) for x in blocks]).numpy()
    answers = predictions(table, meta, module.hparams["classes"], probabilities)
    return answers.drop(columns="region")


for _name in datamodules.__all__:  # --data=NAME finds only classes that have been imported
    getattr(datamodules, _name)

STUDY = Study(
    name="module",
    options=FinetuneOptions,
    data=datamodules.RadioDataModule,
    run=run,
    predict=predict,
)
