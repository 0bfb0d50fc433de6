import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from aoa_lightning.runs.requeue import EXIT_STOPPED
from tests.runs import toy
from tests.runs.support import TOY, assert_same_run, environment, finish, start

STEPS = 25  # 5 epochs of 5 batches


@pytest.mark.parametrize(
    "stop",
    [
        "stage:1:SIGTERM",
        *(f"train:{step}:SIGUSR1" for step in (1, 4, 5, 7, 14, 15, 16, 20, 25)),
        "train:8:SIGTERM",
        "val:2:SIGTERM",
        "loop:4:SIGUSR1",
        "trial:2:SIGTERM",
    ],
)
def test_a_signal_saves_and_the_same_command_continues(aoa, tmp_path, monkeypatch, reference, stop):
    monkeypatch.setenv("TOY_STOP", stop)
    assert aoa("run", TOY, f"--out={tmp_path}") == EXIT_STOPPED
    assert not (tmp_path / "summary.json").exists()
    assert aoa("run", TOY, f"--out={tmp_path}") == 0
    assert_same_run(tmp_path, reference)
    done = [toy.ticks.count(place) for place in ("stage", "train", "loop", "trial")]
    assert done == [1, STEPS, 9, 4]


def test_loader_workers_survive_a_signal_to_the_whole_job(tmp_path, reference):
    command = ["run", TOY, f"--out={tmp_path}", "--data.workers=2"]
    finish(start(*command, TOY_STOP="train:7:family"), EXIT_STOPPED)
    finish(start(*command))
    assert_same_run(tmp_path, reference)


def test_sigkill_loses_only_the_step_since_the_last_checkpoint(aoa, tmp_path, reference):
    command = ["run", TOY, f"--out={tmp_path}", "--trainer.checkpoint_every_s=0"]
    finish(start(*command, TOY_STOP="train:18:SIGKILL"), -signal.SIGKILL)
    assert aoa(*command) == 0
    assert toy.ticks.count("train") == STEPS - 17
    assert_same_run(tmp_path, reference)


def test_a_signal_during_imports_stops_cleanly(tmp_path):
    process = start("run", TOY, f"--out={tmp_path}")
    while "torch" not in Path(f"/proc/{process.pid}/maps").read_text():
        time.sleep(0.01)
    process.send_signal(signal.SIGUSR1)
    assert "same command continues" in finish(process, EXIT_STOPPED)


@pytest.mark.parametrize("writes", [1, 3, 6, 20, 52, 56])
def test_a_full_disk_corrupts_nothing(aoa, tmp_path, monkeypatch, capsys, reference, writes):
    command = ["run", TOY, f"--out={tmp_path}", "--trainer.checkpoint_every_s=0"]
    left = iter(range(writes, 0, -1))

    def fsync(descriptor):
        if not next(left, 0):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        status = aoa(*command)
    if status:
        assert f"{tmp_path}" in capsys.readouterr().err.splitlines()[-1]
    assert status == 2 or writes > 50
    assert not list(tmp_path.rglob(".partial-*"))
    assert aoa(*command) == 0
    assert_same_run(tmp_path, reference)


def test_larger_budgets_continue_and_equal_a_fresh_run(aoa, tmp_path, reference):
    assert aoa("run", TOY, f"--out={tmp_path}", "--epochs=2", "--trials=2") == 0
    toy.ticks.clear()
    assert aoa("run", TOY, f"--out={tmp_path}") == 0
    assert toy.ticks.count("train") == 5 + 10  # one more epoch, and the fit that builds on it
    assert toy.ticks.count("trial") == 2
    assert_same_run(tmp_path, reference)


@pytest.mark.slurm  # for the private network: the rendezvous port listens on every interface
def test_two_ranks_count_each_sample_once_and_resume_exactly(tmp_path):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    command = ["run", TOY, "--trainer.devices=2", "--trainer.accelerator=cpu"]
    assert finish(start(*command, f"--out={whole}")).count("Report:") == 1
    history = pd.read_csv(whole / "history.csv")
    assert set(history[history["curve"] == "first/val_rows"]["value"]) == {35}
    finish(start(*command, f"--out={parts}", TOY_STOP="train:17:SIGTERM"), EXIT_STOPPED)
    finish(start(*command, f"--out={parts}"))
    assert_same_run(parts, whole)


def test_progress_that_no_longer_fits_gets_one_line(aoa, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TOY_STOP", "train:3:SIGUSR1")
    command = ["run", TOY, f"--out={tmp_path}", "--resume-anyway"]
    assert aoa(*command) == EXIT_STOPPED
    assert aoa(*command, "--data.features=5") == 2
    next(tmp_path.glob("resume/offset-*")).write_bytes(b"cgone\nClass\n.")
    assert aoa(*command) == 2
    assert capsys.readouterr().err.count("pass --restart") == 2


@pytest.mark.slurm
def test_torchrun_starts_the_ranks(tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = ["--master-addr=127.0.0.1", "-m", "aoa_lightning", "run", TOY, f"--out={tmp_path}"]
    done = subprocess.run([*launcher, *command], env=environment(), capture_output=True, text=True)
    assert done.stdout.count("Report:") == 1, done.stderr
    assert done.returncode == 0, done.stderr
    history = pd.read_csv(tmp_path / "history.csv")
    assert set(history[history["curve"] == "first/val_rows"]["value"]) == {35}
