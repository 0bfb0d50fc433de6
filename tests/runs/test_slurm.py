"""Against a real one-node SLURM cluster on loopback."""

import os
import re
import shutil
import subprocess
import tempfile
import time

import pandas as pd
import pytest

from tests.runs.support import ROOT, TOY, assert_same_run, environment, summary

pytestmark = pytest.mark.slurm


def shell(*argv, **variables):
    done = subprocess.run(argv, env=environment(**variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def drain():
    deadline = time.monotonic() + 600
    while queue := shell("squeue", "--noheader"):
        assert time.monotonic() < deadline, queue
        time.sleep(0.5)


def logs(folder):
    return "".join(path.read_text() for path in sorted(folder.rglob("*.out")))


@pytest.fixture(scope="module")
def cluster():
    folder = tempfile.mkdtemp()
    shell(ROOT / "tests/local-slurm", "up", folder)
    os.environ["SLURM_CONF"] = f"{folder}/slurm.conf"
    yield
    shell(ROOT / "tests/local-slurm", "down", folder)
    del os.environ["SLURM_CONF"]
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    print(logs(tmp_path))


def test_a_two_rank_job_requeued_mid_epoch_ends_bit_for_bit(tmp_path):
    submit = ["aoa", "submit", "--tasks_per_node=2", "--", "run", TOY]
    shell(*submit, "--out=whole")
    shell(*submit, "--out=parts", "--restart", TOY_STOP="train:17:scancel")
    drain()
    assert logs(tmp_path).count("requeueing") == 1
    assert_same_run(tmp_path / "parts", tmp_path / "whole")
    assert not (tmp_path / "parts.old-1").exists()
    history = pd.read_csv(tmp_path / "whole/history.csv")
    assert set(history[history["curve"] == "first/val_rows"]["value"]) == {35}


def test_a_job_with_loader_workers_requeued_mid_epoch_ends_bit_for_bit(tmp_path, reference):
    out, log_folder = "my 'run' $HOME", """a "log" #1's %j"""
    command = ["run", TOY, "--data.workers=2", f"--out={out}"]
    shell("aoa", "submit", f"--logs={log_folder}", "--", *command, TOY_STOP="train:7:scancel")
    drain()
    assert "requeueing" in logs(tmp_path / log_folder)
    assert_same_run(tmp_path / out, reference)


def test_a_cancelled_job_saves_and_stays_cancelled(tmp_path):
    job = shell("aoa", "submit", "--", "run", TOY, "--epochs=100000", "--out=run").split()[2]
    while not list(tmp_path.glob("run/resume/offset-*")):
        assert shell("squeue", "--noheader")
        time.sleep(0.2)
    time.sleep(2)
    shell("scancel", job)
    drain()
    assert "JobState=CANCELLED" in shell("scontrol", "show", "job", job)
    assert list(tmp_path.glob("run/resume/first-*/last.ckpt"))


def test_an_array_of_three_seeds_gives_one_report_with_intervals(tmp_path):
    command = ["--seeds", "0", "1", "2", "--", "run", TOY, "--out=seeds"]
    shell("aoa", "submit", *command, TOY_STOP="loop:3:scancel")
    drain()
    assert logs(tmp_path).count("requeueing") == 3
    assert set(pd.read_csv(tmp_path / "seeds/metrics.csv")["seed"]) == {0, 1, 2}
    assert re.search(r"Over 3 seeds: error \S+ ± ", (tmp_path / "seeds/report.html").read_text())


def test_a_refused_job_is_explained(aoa, capsys):
    assert aoa("submit", "--partition=nowhere", "--", "doctor") == 2
    assert "partition" in capsys.readouterr().err


def test_doctor_finds_the_cluster(aoa, capsys):
    assert aoa("doctor") == 0
    assert "usable, with partitions local" in capsys.readouterr().out


SCRIPTS = {
    "one-gpu": [TOY, "--out=out"],
    "ddp": [TOY, "--out=out"],
    "array": ["out", TOY],
    "sweep": [TOY, "--space={lr: [0.01, 0.02, 0.03]}", "--out=out"],
}


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("slurm/*.sbatch")))
def test_shipped_scripts_run(tmp_path, name):
    text = (ROOT / f"slurm/{name}.sbatch").read_text()
    (tmp_path / "job").write_text(re.sub(r"#SBATCH --gres.*\n", "", text))
    job = shell("sbatch", "--parsable", "--nodes=1", "job", *SCRIPTS[name])
    if name == "array":
        shell("sbatch", f"--dependency=afterany:{job}", "--wrap=aoa gather out/seed* --out=out")
    drain()
    assert summary(tmp_path / "out")["headline"]["val_loss"] < 0.5
