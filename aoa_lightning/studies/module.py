"""Stands in for a study where a module was trained by ``aoa fit``, so it can be fine-tuned."""

from typing import Any

from aoa_lightning import datamodules
from aoa_lightning.errors import InputError
from aoa_lightning.runs.finetune import FinetuneOptions
from aoa_lightning.runs.study import Results, Study


def run(*_: Any) -> Results:
    raise InputError("a single module trains with `aoa fit`")


for _name in datamodules.__all__:  # --data=NAME finds only classes that have been imported
    getattr(datamodules, _name)

STUDY = Study(name="module", options=FinetuneOptions, data=datamodules.RadioDataModule, run=run)
