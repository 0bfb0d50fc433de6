import math
import os
import time

import pytest

from aoa_lightning.runs import requeue


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A job in its second allocation, whose squeue answers $ANSWER and whose scontrol logs."""
    for name, line in {"squeue": "echo $ANSWER", "scontrol": f"echo $@ > {tmp_path}/asked"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "resume/fit").mkdir(parents=True)
    for folder in ("resume", "resume/fit"):
        os.utime(tmp_path / folder, (0, 0))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    monkeypatch.setenv("ANSWER", "RUNNING 3:58:00 2:00")
    monkeypatch.setattr(requeue, "_began", time.time() - 1)
    monkeypatch.setattr(requeue, "_progress_folders", [])
    requeue.watch_progress(tmp_path / "resume", tmp_path / "no cache yet")
    return tmp_path


def test_a_job_that_saved_nothing_in_a_whole_allocation_ends(job, capsys):
    assert requeue.requeue() == 2
    assert "longer --time" in capsys.readouterr().err
    assert not (job / "asked").exists()


@pytest.mark.parametrize("reason", ["saved", "first allocation", "pre-empted early", "no limit"])
def test_any_other_job_is_requeued(job, monkeypatch, reason):
    if reason == "saved":
        (job / "resume/fit/last.ckpt").touch()
    elif reason == "first allocation":
        monkeypatch.delenv("SLURM_RESTART_COUNT")
    else:
        left = "UNLIMITED" if reason == "no limit" else "1-00:00:00"
        monkeypatch.setenv("ANSWER", f"RUNNING 10:00 {left}")
    assert requeue.requeue() == requeue.EXIT_STOPPED
    assert (job / "asked").read_text() == "requeue 7\n"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("5", 300), ("2:30", 150), ("1:00:01", 3601), ("1-2", 93600), ("INVALID", math.inf)],
)
def test_slurms_spellings_of_a_time(text, seconds):
    assert requeue.duration_s(text) == seconds
