"""The studies that train networks, from data to results, at the sizes in tests/small.

They need no jsonargparse, River, Optuna or wandb.
"""

from pathlib import Path

import numpy as np
import pytest
import torch

from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.run import Run
from tests.studies.direct import run_study

NEEDS = {"augment": "skops", "jammer": "shap", "uwb": "skops", "fewshot": "torch", "rss": "torch"}
ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.mark.parametrize(
    ("name", "accelerator"),
    [("rss", "cpu"), *(pytest.param(name, "cuda", marks=ON_GPU) for name in [*NEEDS, "rss-paper"])],
)
def test_it_runs_and_continues_to_the_same_results(tmp_path, name, accelerator):
    study, hardware = name.removesuffix("-paper"), Hardware(TrainerOptions(accelerator))
    pytest.importorskip(NEEDS[study])
    words = (Path(__file__).parents[1] / f"small/{study}.args").read_text().split()
    first, again = (run_study(Run(tmp_path, hardware=hardware), name, words) for _ in range(2))
    assert np.isfinite(list(first.headline.values())).all()
    assert again.headline == first.headline
    assert load_module(tmp_path / "models/model.ckpt").device.type == "cpu"
