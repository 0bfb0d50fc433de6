"""The share of a run that goes into saving progress.

    python benchmarks/checkpointing.py [STUDY [options]]

It runs the study on one core, and times every checkpoint, stored stage and stop poll within it.
"""

import sys
import tempfile
import time

import torch

from aoa_lightning.runs.execute import execute
from aoa_lightning.runs.resume import Resume
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.studies import make_job

spent = []


def timed(function):
    def wrapper(*args):
        began = time.perf_counter()
        function(*args)
        spent.append(time.perf_counter() - began)

    return wrapper


for hook in ("_checkpoint", "on_train_end"):
    setattr(Resume, hook, timed(getattr(Resume, hook)))
Resume._write_end = timed(Resume._write_end)
Run._store = staticmethod(timed(Run._store))

torch.set_num_threads(1)  # or workers would do the steps, unseen
study, *options = sys.argv[1:] or ["augment"]
with tempfile.TemporaryDirectory(dir=".") as folder:
    job = make_job(read_config(study), [*options, f"--out={folder}"])
    began = time.perf_counter()
    execute(job)
    total = time.perf_counter() - began
print(f"{study}: {sum(spent):.2f} s of {total:.1f} s, {sum(spent) / total:.1%}, saves progress")
