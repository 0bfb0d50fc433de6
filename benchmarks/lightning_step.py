"""A training step inside a run, against the same step in a bare torch loop.

Both take the same module, optimiser and batches. The run adds Lightning's loop, and our callbacks
for exact resuming and curves. A Trainer with neither callbacks nor logger tells the two apart.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from lightning.pytorch import Callback, Trainer

from aoa_lightning.modules.classifier import MLPClassifier
from aoa_lightning.modules.generators import CVAE, WGAN
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import quiet_libraries
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.run import Run

STEPS, FEATURES, CLASSES = 200, 200, list("0123456789")
CASES = [
    ("MLPClassifier", MLPClassifier, 64),
    ("CVAE", CVAE, 128),
    ("WGAN", WGAN, 128),
    ("CVAE", CVAE, 512),
    ("MLPClassifier, 1024 × 1024", partial(MLPClassifier, hidden=(1024, 1024)), 128),
]


class Clock(Callback):
    def __init__(self):
        self.ticks = []

    def on_train_batch_start(self, *_):
        self.ticks.append(time.perf_counter())


def step_ms(ticks):
    """The median, over stretches of 20 steps, of the mean step."""
    return 1e3 * np.median(np.diff(ticks[::20])) / 20


def in_a_run(build, batches):
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), hardware=Hardware(TrainerOptions(accelerator="cpu")))
        run.fit("step", build, batches, epochs=1, callbacks=[clock])
    return step_ms(clock.ticks)


def in_a_trainer(build, batches):
    clock, module = Clock(), build()
    module.prepare_once(batches.columns)
    off = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    options = dict.fromkeys(off, False) | {"accelerator": "cpu", "limit_val_batches": 0}
    Trainer(max_epochs=1, callbacks=[clock], **options).fit(module, batches)
    return step_ms(clock.ticks)


def bare(build, batches):
    module, ticks = build(), []
    module.prepare_once(batches.columns)
    optimizer = module.configure_optimizers()
    for index, batch in enumerate(batches):
        ticks.append(time.perf_counter())
        optimizer.zero_grad()
        module.training_step(batch, index).backward()
        optimizer.step()
    return step_ms(ticks)


def main():
    quiet_libraries()
    rng = np.random.default_rng(0)
    print(f"{'module':28} batch  bare ms  Trainer ms  run ms  run/bare")
    for name, kind, size in CASES:
        x = rng.standard_normal((STEPS * size, FEATURES), np.float32)
        batches = Batches({"x": x, "y": rng.integers(len(CLASSES), size=len(x))}, size, True)
        build = partial(kind, FEATURES, CLASSES)
        rounds = [[way(build, batches) for way in (bare, in_a_trainer, in_a_run)] for _ in range(2)]
        loop, trainer, run = np.min(rounds, axis=0)
        print(f"{name:28} {size:5} {loop:8.2f} {trainer:11.2f} {run:7.2f} {run / loop:8.2f}x")


if __name__ == "__main__":
    main()
