import os
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.runs.fanout import fan_out
from aoa_lightning.runs.slurm import Site, script
from tests.runs.support import ROOT, TOY, summary

words = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1)


@given(
    st.lists(words | st.sampled_from(["$(id)", "a 'b' \"c\"", "`id`;*"]), min_size=1, max_size=4)
)
def test_words_reach_the_command_unchanged(arguments):
    site = Site(setup=['exec() { printf "%s\\0" "$@"; }'])
    text = script(site, [["run", "other"], ["run", *arguments]])
    variables = os.environ | {"SLURM_ARRAY_TASK_ID": "1"}
    shell = subprocess.run(["bash"], input=text.encode(), env=variables, capture_output=True)
    assert shell.stdout.decode().split("\0")[-len(arguments) - 1 : -1] == arguments


def test_options_override_the_profile(aoa, capsys):
    profile = f"--profile={ROOT / 'slurm/site.yaml'}"
    assert aoa("submit", profile, "--gpus=4", "--nodes=2", "--dry-run", "--", "run", TOY) == 0
    lines = capsys.readouterr().out.splitlines()
    expected = ["partition=gpu", "time=04:00:00", "nodes=2", "ntasks-per-node=4", "gres=gpu:4"]
    assert {f"#SBATCH --{option}" for option in expected} <= set(lines)
    assert "module load cuda" in lines


def test_times_and_accounts_stay_as_written(aoa, tmp_path, capsys):
    (tmp_path / "site.yaml").write_text("time: 12:00:00\naccount: 007\n")
    assert aoa("submit", "--profile", tmp_path / "site.yaml", "--dry-run", "--", "doctor") == 0
    assert "#SBATCH --account=007\n#SBATCH --time=12:00:00" in capsys.readouterr().out


def test_time_limits_are_read_as_slurm_reads_them():
    times = {"5": 300, "5:30": 330, "1:00:00": 3600, "2-3": 183600, "1-0:30": 88200}
    assert {time: Site(time=time).limit_s for time in times} == times
    assert Site(time="UNLIMITED").limit_s == Site(time="0").limit_s == float("inf")


def test_an_array_does_not_gather_an_earlier_submissions_results(aoa, reference, tmp_path, capsys):
    old = shutil.copytree(reference, tmp_path / "seed0")
    os.utime(old / "summary.json", (0, 0))
    assert aoa("submit", "--dry-run", "--seeds=0", "--", "run", TOY, f"--out={tmp_path}") == 0
    words = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert aoa(*words[words.index("gather") :]) == 2
    assert "have not finished" in capsys.readouterr().err


def test_every_combination_gets_its_own_output():
    plan = fan_out(["run", "--out", "o"], seeds=[0, 1], configs=["a/x.yaml", "b/x.yaml"])
    outs = [task[-1].removeprefix("--out=") for task in plan.tasks]
    assert len(set(outs)) == 4
    assert plan.tasks[1][:3] == ["run", "a/x.yaml", "--seed=1"]
    assert plan.gather == ["gather", *outs, "--out=o"]
    files = fan_out(["predict", "run", "--out=o"], recordings=["t 1.mat", "t2.mat"])
    assert files.tasks[0] == ["predict", "run", "t 1.mat", "--out=o/t_1.csv"]


@pytest.mark.parametrize(
    ("argv", "named"),
    [
        (["--partition=a\nrm x", "--", "doctor"], "not one sbatch option"),
        (["--partiton=a", "--", "doctor"], "partiton"),
        (["--gpus=1"], "after `--`"),
        (["--", "run", "jamer"], "jamer"),
        (["--", "rnu", "jammer"], "rnu"),
        (["--workers=2", "--", "run", TOY], "tune"),
        (["--gpus=2", "--", "features", "x.mat"], "one process"),
        (["--gpus=2", "--", "tune", TOY], "--workers"),
        (["--time=2:30", "--", "run", TOY], "requeue for ever"),
    ],
)
def test_a_bad_submission_is_named(aoa, capsys, argv, named):
    assert aoa("submit", "--dry-run", *argv) == 2
    assert named in capsys.readouterr().err


def test_gather_separates_settings_and_names_what_is_missing(aoa, reference, tmp_path, capsys):
    assert aoa("run", TOY, "--seed=1", f"--out={tmp_path / 'one'}") == 0
    assert aoa("run", TOY, "--lr=0.001", f"--out={tmp_path / 'slow'}") == 0
    runs = [reference, tmp_path / "one", tmp_path / "slow"]
    assert aoa("gather", *runs, tmp_path / "lost", f"--out={tmp_path}") == 2
    assert "lost" in capsys.readouterr().err.splitlines()[-1]
    walks = [summary(run)["headline"]["walk"] for run in runs]
    assert summary(tmp_path)["headline"]["run/walk"] == pytest.approx(sum(walks[:2]) / 2)
    assert summary(tmp_path)["headline"]["slow/walk"] == walks[2]
    assert "differ in lr." in summary(tmp_path)["verdict"]
    assert "±" in (tmp_path / "report.html").read_text()
    twin = shutil.copytree(reference, tmp_path / "twin")
    assert aoa("gather", reference, twin, f"--out={tmp_path}") == 2


def test_gather_joins_predictions(aoa, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"file,track,x\n{name},007,-1e-05\n")
    assert aoa("gather", tmp_path / "a.csv", tmp_path / "b.csv", f"--out={tmp_path}") == 0
    assert (tmp_path / "all.csv").read_text() == "file,track,x\na,007,-1e-05\nb,007,-1e-05\n"
