import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import torch

ROOT = Path(__file__).parents[2]
TOY = str(Path(__file__).with_name("toy.yaml"))


def environment(**more):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PYTHONPATH": str(ROOT), "PATH": path, "OMP_NUM_THREADS": "1"} | more


def start(*argv, **variables):
    """The command in a new process, with its messages in ``stdout``."""
    return subprocess.Popen(
        [sys.executable, "-m", "aoa_lightning", *map(str, argv)],
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, expect=0):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == expect, output
    return output


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def metrics(folder):
    """metrics.csv as text, without timings."""
    rows = pd.read_csv(folder / "metrics.csv", dtype=str, keep_default_na=False)
    return rows[~rows["metric"].str.endswith(("_s", "_ms", "_us"))].to_numpy().tolist()


def weights(folder):
    return torch.load(folder / "models/model.ckpt", weights_only=True)["state_dict"]


def assert_same_run(folder, reference):
    torch.testing.assert_close(weights(folder), weights(reference), rtol=0, atol=0)
    assert metrics(folder) == metrics(reference)
    assert (folder / "history.csv").read_text() == (reference / "history.csv").read_text()
