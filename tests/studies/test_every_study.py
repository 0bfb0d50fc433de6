"""What holds for every shipped configuration, at the sizes in tests/small."""

import multiprocessing
import random
import shutil
import time

import pytest

from aoa_lightning.cli import main
from aoa_lightning.runs.shipped import read_config, shipped_names
from tests.runs.support import ROOT, metrics, summary

STUDIES = sorted({read_config(name)["study"] for name in shipped_names()})
KILLS = 10


def small(name):
    words = (ROOT / f"tests/small/{read_config(name)['study']}.args").read_text().splitlines()
    return ["run", name, *filter(None, words)]


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_names())
def test_it_runs_and_its_config_continues_it(aoa, tmp_path, recwarn, name):
    assert aoa(*small(name), f"--out={tmp_path}") == 0
    assert [str(w.message) for w in recwarn if issubclass(w.category, UserWarning)] == []
    first = metrics(tmp_path)
    assert first
    assert summary(tmp_path)["source"] == "simulated"
    assert None not in summary(tmp_path)["headline"].values()
    assert aoa("run", tmp_path / "config.yaml", f"--out={tmp_path}") == 0
    assert metrics(tmp_path) == first


@pytest.fixture(scope="module")
def attempt():
    """Run a command in a process that has its imports done, and kill it after some seconds."""
    context = multiprocessing.get_context("forkserver")
    modules = [f"aoa_lightning.studies.{study}" for study in STUDIES]
    context.set_forkserver_preload([*modules, "aoa_lightning.runs.execute", "torch._dynamo"])

    def run(argv, seconds):
        process = context.Process(target=main, args=(argv,))
        process.start()
        began = time.monotonic()
        process.join(seconds)
        killed = process.is_alive()
        process.kill()
        process.join()
        return killed, time.monotonic() - began

    return run


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_sigkill_at_random_moments_changes_no_metric(attempt, tmp_path, study):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    command = [*small(study), "--trainer.checkpoint_every_s=0.05"]
    _, duration = attempt([*command, f"--out={whole}"], 900)
    rng, kills = random.Random(study), 0
    while kills < KILLS:
        killed, _ = attempt([*command, f"--out={parts}"], rng.uniform(0.02, 0.4) * duration)
        kills += killed
        if not killed:
            assert metrics(parts) == metrics(whole)
            shutil.rmtree(parts)
    attempt([*command, f"--out={parts}"], 900)
    assert metrics(parts) == metrics(whole)
