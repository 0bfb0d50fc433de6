"""Training a generator inside a run, and sampling it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from aoa_lightning.modules.generators import CVAE, GeneratorModule
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.run import Run
from aoa_lightning.studies._online.data import Labelled, Trial

BATCH_SIZE = 128
EPOCH_STEPS = 50
PUBLISHED_CVAE: dict[str, Any] = {"per_class": False, "full_spread": False, "beta": 1.0, "lr": 1e-3}
PUBLISHED_WGAN = {"per_class": False, "critic_steps": 5, "matching": 0.0}


def fit_generator(
    run: Run,
    name: str,
    build: Callable[[], GeneratorModule],
    train: Labelled,
    val: Labelled | None,
    epochs: int,
) -> GeneratorModule:
    """Train for ``epochs`` of about `EPOCH_STEPS` steps, and keep the best validation score.

    An epoch repeats a small training set, so the number of steps does not shrink with the data.
    """

    def prepared() -> GeneratorModule:
        module = build()
        module.prepare_once(Batches({"x": train[0], "y": train[1]}, BATCH_SIZE).columns)
        return module

    repeats = max(1, EPOCH_STEPS * BATCH_SIZE // len(train[1]))
    columns = {"x": np.tile(train[0], (repeats, 1)), "y": np.tile(train[1], repeats)}
    columns["repeated"] = np.arange(len(columns["y"])) >= len(train[1])
    return run.fit(
        name,
        prepared,
        Batches(columns, BATCH_SIZE, shuffle=True),
        val and Batches({"x": val[0], "y": val[1]}, 1024),
        epochs=epochs,
        monitor="val_energy",
    )


def sample(module: GeneratorModule, per_class: int, seed: int) -> Labelled:
    """So many rows of each class, one class after another."""
    y = torch.arange(len(module.hparams["classes"])).repeat_interleave(per_class)
    return module.sample(y, seed).numpy(), y.numpy()


def upsampled(
    run: Run, name: str, trial: Trial, kind: str, per_class: int, epochs: int
) -> Labelled:
    """The paper's enlarged data set: the training windows, then its CVAE's samples."""
    train, val = trial.rows(kind, trial.split.train), trial.rows(kind, trial.split.val)
    build = partial(CVAE, train[0].shape[1], trial.tracks, **PUBLISHED_CVAE)
    x, y = sample(fit_generator(run, name, build, train, val, epochs), per_class, trial.seed)
    return np.vstack([train[0], x]), np.concatenate([train[1], y])
