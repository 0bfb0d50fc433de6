"""Every trainable module, on each device. It needs no jsonargparse, River, Optuna or wandb."""

import functools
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

DATA = {
    "SimulatedCampus": {"snapshots": 1200, "subcarriers": 2, "window": 20, "tracks": [6, 9, 1]},
    "SimulatedJammer": {"samples": 80, "spacing_m": 1.5, "walls": [1]},
    "SimulatedCIR": {"links": 2, "repeats": 2, "folds": 3},
    "SimulatedRSS": {"positions": 20, "repeats": 2},
}
ARRAY, HALL, CIR, RSS = DATA
SHARED = {name: {} for name in ("replay", "der", "ewc", "kfac", "mas", "distillation")}
PHYSICS = SHARED | {"physics": {}, "replay": {"min_los": 2}}
OURS = {"inputs": "spectra", "loss": "distance", "symmetry": 0.3, "recolour": True}
NARROW = {"backbone_args": {"width": 2, "pooled_steps": 3}}
CASES = {
    **{kind.__name__: (kind, ARRAY, {}) for kind in (MLPClassifier, CVAE, WGAN, ProtoNet)},
    "xception": (DirectionFinder, HALL, NARROW),
    "spectra": (DirectionFinder, HALL, OURS),
    "Gate": (Gate, HALL, {}),
    "IInsVAE": (IInsVAE, CIR, {}),
    "adam": (FingerprintRegressor, RSS, {"dropout": 0.1}),
    "lm": (FingerprintRegressor, RSS, {"optimizer": "lm"}),
}
CONTINUED = {
    "xception, continued": (DirectionFinder, HALL, NARROW | {"strategies": PHYSICS}),
    "spectra, continued": (DirectionFinder, HALL, OURS | {"strategies": PHYSICS}),
    "adam, continued": (FingerprintRegressor, RSS, {"strategies": SHARED}),
}
ALL = CASES | CONTINUED


@functools.cache
def data_of(name):
    return getattr(datamodules, name)(**DATA[name])


def check_training(folder, case, **trainer):
    kind, name, options = ALL[case]
    data, accepted = data_of(name), inspect.signature(kind).parameters
    torch.manual_seed(0)
    module = kind(**{k: v for k, v in data.model_args().items() if k in accepted}, **options)
    run = Run(folder, hardware=Hardware(TrainerOptions(**trainer)))
    columns, val = data.train_dataloader().columns, data.val_dataloader()
    if kind is Gate:
        columns, val = {"x": run.predict(Statistics(), data.train_dataloader())}, None
    elif kind is DirectionFinder:
        columns = columns | {"los": torch.arange(len(columns["x"])) % 2 == 0}
    if case in CONTINUED:
        module.prepare_once(columns)
        module = module.to(run.hardware.device).consolidated(columns).cpu()
    start = torch.nn.utils.parameters_to_vector(module.parameters()).clone()
    train = Batches(columns, len(columns["x"]) // 4 - 1, shuffle=True)
    run.fit("fit", lambda: module, train, val, epochs=2)
    run.save_module("model", module)

    loaded = load_module(folder / "models/model.ckpt")
    end = torch.nn.utils.parameters_to_vector(loaded.parameters())
    assert end.isfinite().all()
    assert not torch.equal(start, end)
    torch.testing.assert_close(loaded.state_dict(), module.state_dict(), equal_nan=True)


@pytest.mark.parametrize("case", ALL)
def test_it_trains_and_its_checkpoint_loads(tmp_path, case):
    check_training(tmp_path, case, accelerator="cpu")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("case", ALL)
def test_it_trains_on_a_gpu(tmp_path, case, precision):
    check_training(tmp_path, case, precision=precision)
