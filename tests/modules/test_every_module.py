"""Every trainable module, on each device. It needs no jsonargparse, River, Optuna or wandb."""

import inspect

import pytest
import torch

from aoa_lightning import datamodules
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.classifier import MLPClassifier
from aoa_lightning.modules.fingerprint import FingerprintRegressor
from aoa_lightning.modules.gate import Gate, Statistics
from aoa_lightning.modules.generators import CVAE, WGAN
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.modules.protonet import ProtoNet
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.run import Run

CAMPUS = (
    "SimulatedCampus",
    {"snapshots": 1200, "subcarriers": 2, "window": 20, "tracks": [6, 9, 1]},
)
HALL = ("SimulatedJammer", {"samples": 16, "spacing_m": 1.5, "walls": [1]})
DATA = {
    **dict.fromkeys([MLPClassifier, CVAE, WGAN, ProtoNet], CAMPUS),
    **dict.fromkeys([DirectionFinder, Gate], HALL),
    IInsVAE: ("SimulatedCIR", {"links": 2, "repeats": 2, "folds": 3}),
    FingerprintRegressor: ("SimulatedRSS", {"positions": 20, "repeats": 2}),
}


@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", DATA)
def test_it_trains_and_its_checkpoint_loads(tmp_path, kind, accelerator):
    if accelerator == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    name, options = DATA[kind]
    data = getattr(datamodules, name)(**options)
    accepted = inspect.signature(kind).parameters
    module = kind(**{key: value for key, value in data.model_args().items() if key in accepted})
    start = torch.nn.utils.parameters_to_vector(module.parameters()).clone()
    run = Run(tmp_path, hardware=Hardware(TrainerOptions(accelerator)))
    train, val = data.train_dataloader(), data.val_dataloader()
    if kind is Gate:
        train, val = Batches({"x": run.predict(Statistics(), train)}, 64), None

    run.save_module("model", run.fit("fit", lambda: module, train, val, epochs=2))

    loaded = load_module(tmp_path / "models/model.ckpt")
    end = torch.nn.utils.parameters_to_vector(loaded.parameters())
    assert end.isfinite().all()
    assert not torch.equal(start, end)
    torch.testing.assert_close(loaded.state_dict(), module.state_dict(), equal_nan=True)
