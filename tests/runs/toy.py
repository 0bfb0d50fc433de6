"""A small study that uses every kind of step, and can signal itself at a chosen point."""

import multiprocessing
import os
import signal
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn
from torchmetrics import MeanMetric, SumMetric

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.runs import figures, ranks, signals
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.requeue import slurm_job
from aoa_lightning.runs.study import Metric, Results, Section, Study

ticks = []


def tick(place):
    """TOY_STOP="train:7:SIGUSR1" signals the last rank at its seventh training step."""
    ticks.append(place)
    where, count, name = os.environ.get("TOY_STOP", "::").split(":")
    if place != where or ticks.count(place) != int(count) or ranks.rank() != ranks.count() - 1:
        return
    if name == "scancel":
        if "SLURM_RESTART_COUNT" not in os.environ:
            os.system(f"scancel --signal=USR1 {slurm_job()}")
            while not signals.requested():
                time.sleep(0.01)
    elif name == "family":
        for process in [*multiprocessing.active_children(), multiprocessing.current_process()]:
            os.kill(process.pid, signal.SIGTERM)
    else:
        os.kill(os.getpid(), getattr(signal, name))


class Blobs(RadioDataModule):
    source = "simulated"

    def __init__(
        self, classes: str = "abc", features: int = 4, shift: float = 0.0, workers: int = 0
    ):
        super().__init__()
        self.classes, self.features, self.shift, self.workers = classes, features, shift, workers

    def model_args(self):
        return {"features": self.features, "classes": list(self.classes)}

    def batches(self, seed, rows):
        rng = np.random.default_rng(seed)
        y = rng.integers(len(self.classes), size=rows)
        centres = [np.random.default_rng(ord(c)).normal(size=self.features) for c in self.classes]
        x = 3 * np.array(centres)[y] + rng.normal(size=(rows, self.features)) + self.shift
        return Batches({"x": x.astype("f4"), "y": y}, 16, seed == 0, self.workers * (seed == 0))

    def train_dataloader(self):
        return self.batches(0, 75)

    def val_dataloader(self):
        return self.batches(1, 35)

    def test_dataloader(self):
        return self.batches(2, 100)


class Net(Module):
    head = "out"

    def __init__(self, features: int = 4, classes: tuple = ("a", "b", "c"), lr: float = 0.02):
        super().__init__()
        self.save_hyperparameters()
        self.register_buffer("mean", torch.zeros(features))
        self.body = nn.Sequential(nn.Linear(features, 16), nn.BatchNorm1d(16), nn.Dropout(0.2))
        self.out = nn.Linear(16, len(classes))
        self.val_loss, self.val_rows = MeanMetric(), SumMetric()

    def prepare(self, columns):
        self.mean.copy_(columns["x"].mean(0))

    def forward(self, x):
        return self.out(self.body(x - self.mean).relu())

    def errors(self, batch):
        return (self(batch["x"]).argmax(1) != batch["y"]).float()

    def training_step(self, batch, batch_idx):
        tick("train")
        loss = nn.functional.cross_entropy(self(batch["x"]), batch["y"])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, batch_idx):
        tick("val")
        self.val_loss(nn.functional.cross_entropy(self(batch["x"]), batch["y"], reduction="none"))
        self.val_rows(len(batch["y"]))
        self.log_dict({"val_loss": self.val_loss, "val_rows": self.val_rows})

    def predict_step(self, batch, batch_idx):
        return self.errors(batch)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameter_groups(self.hparams.lr))
        decay = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        return [optimizer], [decay]


@dataclass
class Options:
    epochs: int = 3
    trials: int = 4
    lr: float = 0.02
    note: str = ""


def run(run, data, options):
    offset = run.stage("offset", lambda: tick("stage") or float(torch.rand(())))
    train, val = data.train_dataloader(), data.val_dataloader()

    def fresh():
        return Net(**data.model_args(), lr=options.lr)

    def continued():
        module = fresh()
        module.load_state_dict(first.state_dict())
        return module

    first = run.fit("first", fresh, train, val, epochs=options.epochs, monitor="val_loss")
    second = run.stage(
        "inner", lambda: run.fit("second", continued, train, val, epochs=2).state_dict()
    )
    module = fresh()
    module.load_state_dict(second)
    run.save_module("model", module)

    def walk(state, index):
        tick("loop")
        state["sum"] += state["rng"].normal()
        run.log({"walk": state["sum"]}, index)

    def objective(trial):
        tick("trial")
        return trial.suggest_float("x", -1, 1) ** 2

    walked = run.loop("walk", lambda: {"rng": np.random.default_rng(run.seed), "sum": 0.0}, walk, 9)
    study = run.tune("search", objective, options.trials, "minimize", independent=True)
    headline = {
        "error": float(run.predict(module, data.test_dataloader()).mean()),
        "val_loss": [value for curve, _, value in run.history if curve == "second/val_loss"][-1],
        "walk": walked["sum"] + offset,
        "search": study.best_value,
    }
    figure, axes = figures.subplots()
    axes.plot([0, 1], label=options.note or "line")
    axes.legend()
    table = pd.DataFrame({"note": [options.note], "error": [headline["error"]]})
    metrics = [Metric("net", "test", options.note or "all", k, v) for k, v in headline.items()]
    return Results(
        f"Done {options.note}", headline, table, metrics, [Section("Line", "", table, figure)]
    )


def predict(folder, files, data):
    module = load_module(folder / "models/model.ckpt")
    labels = [module(torch.from_numpy(np.load(path))).argmax(1) for path in files]
    return pd.DataFrame({"label": [module.hparams.classes[i] for i in torch.cat(labels)]})


STUDY = Study("toy", Options, Blobs, run, predict, ("val_loss", "minimize"))
