import signal

import pandas as pd
import pytest
import yaml

from aoa_lightning.runs.requeue import EXIT_STOPPED
from tests.runs.support import TOY, finish, start, summary

RANGE = "--space={lr: {low: 1e-4, high: 0.1, log: true}}"


def trials(folder):
    return pd.read_csv(folder / "trials.csv")


def test_four_workers_one_killed_finish_exactly_the_budget(tmp_path):
    command = ["tune", TOY, RANGE, "--budget=7", f"--out={tmp_path}"]
    doomed = start(*command, TOY_STOP="train:7:SIGKILL")
    assert doomed.stdout.readline().startswith("Trial 0")
    others = [start(*command) for _ in range(3)]
    finish(doomed, -signal.SIGKILL)
    started = "".join(map(finish, others))
    assert [started.count(f"Trial {n}:") for n in range(8)] == [1] * 7 + [0]
    assert list(trials(tmp_path)["state"]) == ["complete"] * 7
    assert trials(tmp_path)["lr"].is_unique


def test_a_grid_is_covered_once_and_its_best_config_runs(aoa, tmp_path, capsys):
    space = "--space={lr: [0.0001, 0.05], data.shift: [0, 1]}"
    assert aoa("tune", TOY, space, "--budget=9", f"--out={tmp_path / 'sweep'}") == 0
    assert len(trials(tmp_path / "sweep").drop_duplicates(["lr", "data.shift"])) == 4
    for command in ("finetune", "run"):
        assert aoa(command, tmp_path / "sweep" / ("config.yaml" * (command == "run"))) == 2
    assert capsys.readouterr().err.count("a sweep; ") == 2
    best = tmp_path / "sweep/best.yaml"
    assert yaml.safe_load(best.read_text())["lr"] == 0.05
    assert aoa("run", best, f"--out={tmp_path / 'best'}") == 0
    assert summary(tmp_path / "best")["headline"]["val_loss"] == pytest.approx(
        trials(tmp_path / "sweep")["val_loss"].min()
    )


def test_a_torn_journal_is_repaired_and_the_budget_may_grow(aoa, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_STOP", "train:30:SIGUSR1")
    assert aoa("tune", TOY, RANGE, "--budget=2", f"--out={tmp_path}") == EXIT_STOPPED
    with (tmp_path / "trials/journal.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')
    (tmp_path / "trials/journal.log.lock").touch()
    assert aoa("tune", TOY, RANGE, "--budget=3", f"--out={tmp_path}") == 0
    assert list(trials(tmp_path)["state"]) == ["complete"] * 3


def test_trials_that_fall_behind_are_pruned(aoa, tmp_path):
    space = "--space={lr: [0.05, 0.04, 0.03, 0.06, 0.045, 0.000001, 0.000002, 0.000003]}"
    assert aoa("tune", TOY, space, "--prune_on=first/val_loss", f"--out={tmp_path}") == 0
    table = trials(tmp_path)
    assert len(table) == 8
    assert f" {sum(table['state'] == 'pruned')} pruned." in summary(tmp_path)["verdict"]
    assert summary(tmp_path)["best"]["lr"] > 0.01


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--space={rate: [1, 2]}"], "rate"),
        (["--space={lr: {low: 2, high: 1}}"], "gives lr as"),
        (["--space={lr: 3}"], "gives lr as"),
        ([RANGE, "--objective=error"], "--direction"),
        ([RANGE, "--objective=loss", "--direction=minimize"], "not one of error"),
        ([RANGE, "--prune_on=loss"], "not a curve"),
        (["--space={epochs: [0]}"], "no trial"),
    ],
)
def test_a_bad_sweep_is_named(aoa, tmp_path, capsys, options, named):
    assert aoa("tune", TOY, *options, f"--out={tmp_path}") == 2
    assert named in capsys.readouterr().err.splitlines()[-1]


def test_numbers_are_read_as_users_write_them(aoa, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    space = "--space={data.shift: {low: 0, high: 1}, lr: [1e-2]}"
    assert aoa("tune", TOY, space, "--budget=1", "--out=~/sweep") == 0
    best = summary(tmp_path / "sweep")["best"]
    assert 0 < best["data.shift"] < 1
    assert best["lr"] == 0.01
