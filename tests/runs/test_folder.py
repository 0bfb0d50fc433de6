import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.runs import folder as folders
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.studies import make_job
from tests.runs import toy
from tests.runs.support import TOY, assert_same_run, finish, start, summary


@pytest.fixture
def done(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "run")


def test_the_folder_has_the_documented_files(reference):
    assert summary(reference).keys() >= {"format_version", "versions", "data_fingerprint"}
    assert (summary(reference)["study"], summary(reference)["source"]) == ("toy", "simulated")
    columns = pd.read_csv(reference / "metrics.csv").columns
    assert list(columns) == ["method", "split", "scope", "metric", "value", "seed"]
    assert "data:image/png;base64" in (reference / "report.html").read_text()
    assert (reference / "figures/01-line.pdf").read_bytes().startswith(b"%PDF")


def test_its_config_repeats_the_run(aoa, reference, tmp_path):
    assert aoa("run", reference / "config.yaml", f"--out={tmp_path}") == 0
    assert_same_run(tmp_path, reference)


def test_harmless_changes_redo_nothing(aoa, done):
    assert aoa("run", TOY, f"--out={done}", "--data.workers=1", "--wandb.name=x") == 0
    assert toy.ticks == []


@pytest.mark.parametrize(
    ("option", "named"),
    [("--lr=0.5", "lr was 0.02 and is now 0.5"), ("--epochs=2", "epochs was 3 and is now 2")],
)
def test_a_changed_option_is_named(aoa, done, reference, capsys, option, named):
    assert aoa("run", TOY, f"--out={done}", option) == 2
    message = capsys.readouterr().err
    assert all(words in message for words in (named, "--restart", "--resume-anyway"))
    assert_same_run(done, reference)


def test_changed_data_and_code_are_named(aoa, done, capsys, monkeypatch):
    monkeypatch.setattr(toy.Blobs, "fingerprint", lambda self: "other")
    monkeypatch.setattr(folders, "code_digest", lambda: "other")
    assert aoa("run", TOY, f"--out={done}") == 2
    assert "the data has changed; the code has changed" in capsys.readouterr().err
    assert aoa("run", TOY, f"--out={done}", "--resume-anyway") == 0
    assert toy.ticks == []
    assert len(summary(done)["resumed_despite"]) == 2


def test_restart_keeps_the_old_run_and_happens_once_per_job(aoa, done, reference, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    for _ in range(2):  # typed twice in one interactive allocation
        assert aoa("run", TOY, f"--out={done}", "--lr=0.01", "--restart") == 0
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert aoa("run", TOY, f"--out={done}", "--lr=0.01", "--restart") == 0
    assert sorted(path.name for path in done.parent.iterdir()) == ["run", "run.old-1", "run.old-2"]
    assert_same_run(done.with_name("run.old-1"), reference)


def test_any_progress_is_guarded(tmp_path):
    folders.open_folder(tmp_path, {"lr": 1}, "", "refuse")
    folders.open_folder(tmp_path, {"lr": 2}, "", "refuse")
    (tmp_path / "last.ckpt").touch()
    with pytest.raises(InputError, match="lr was 2"):
        folders.open_folder(tmp_path, {"lr": 3}, "", "refuse")


def test_a_users_own_code_is_guarded(aoa, tmp_path, monkeypatch, capsys):
    code = tmp_path / "own_blobs.py"
    code.write_text("from tests.runs.toy import Blobs\nclass Own(Blobs): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    command = ["run", TOY, "--data=own_blobs.Own", f"--out={tmp_path / 'run'}"]
    assert aoa(*command) == 0
    code.write_text(f"{code.read_text()}Own.extra = 1\n")
    assert aoa(*command) == 2
    assert "the code has changed" in capsys.readouterr().err


class Files(toy.Blobs):
    def __init__(self, root: str, width: int):
        super().__init__()
        self.root = root


@pytest.mark.parametrize("text", ["2024", "#1", "a: b", "null", "[a]"])
def test_paths_stay_text_and_required_options_may_follow(text):
    words = ["--data=Files", f"--data.root={text}", "--data.width=1", "--out", text]
    job = make_job(read_config(TOY), words)
    assert job.out == Path(text)
    assert job.data.root == make_job(job.config).data.root == str(Path(text).absolute())


def test_a_users_files_are_neither_overwritten_nor_moved(aoa, tmp_path, capsys):
    out = tmp_path / "out"
    out.mkdir()
    (out / "metrics.csv").write_text("mine")
    assert aoa("run", TOY, f"--out={out}") == 2
    assert "would overwrite its metrics.csv" in capsys.readouterr().err
    (out / "metrics.csv").rename(out / "notes.txt")
    assert aoa("run", TOY, f"--out={out}") == aoa("run", TOY, f"--out={out}", "--restart") == 0
    assert (out / "notes.txt").read_text() == "mine"


def test_a_second_writer_is_refused(done):
    with folders.locked(done / folders.LOCK):
        assert "another process" in finish(start("run", TOY, f"--out={done}"), 2)


@pytest.mark.parametrize(
    ("argv", "named"),
    [
        (["run", TOY, "--epoch=1"], "--epoch=1"),
        (["run", TOY, "--epochs=many"], "epochs"),
        (["run", TOY, "--data.colour=1"], "colour"),
        (["run", TOY, "--data=Nothing"], "not one of Blobs"),
        (["run", TOY, "--callbacks+=ModelCheckpoint", "--callbacks.mode=up"], "up"),
        (["run", TOY, "--callbacks=[SklearnCallback]"], "estimator"),
        (["run", TOY, "--out="], "--out is empty"),
        (["run", TOY, "--trainer.devices=0"], "trainer.devices"),
        (["run", TOY, "--trainer.num_nodes=2"], "needs srun"),
        (["run", TOY, "--wandb.project=team/radio"], "--wandb.entity"),
        (["run", "nothing"], "neither a YAML file"),
        (["nothing"], "no command"),
        (["predict", "nowhere", TOY], "name a run folder"),
    ],
)
def test_bad_commands_get_one_line(aoa, capsys, argv, named):
    assert aoa(*argv) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line


@pytest.mark.parametrize(
    "content", ["study: tests.runs.toy\nepohcs: 2", "[1", "", "seed: 1", "study:"]
)
def test_bad_yaml_gets_one_line(aoa, tmp_path, capsys, content):
    (tmp_path / "bad.yaml").write_text(content)
    assert aoa("run", tmp_path / "bad.yaml") == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_text_stays_text(aoa, tmp_path):
    out, note = tmp_path / "模型 'a b'", r"=1+1 <b>$\x$"
    assert aoa("run", TOY, f"--out={out}", f"--note={note}", "--data.classes=@=a") == 0
    assert "<b>" not in (out / "report.html").read_text()
    assert set(pd.read_csv(out / "metrics.csv")["scope"]) == {f"'{note}"}
    np.save(tmp_path / "x.npy", toy.Blobs("@=a").test_dataloader().columns["x"])
    assert aoa("predict", out, tmp_path / "x.npy", f"--out={tmp_path / 'p.csv'}") == 0
    assert set(pd.read_csv(tmp_path / "p.csv")["label"]) == {"'@", "'=", "a"}


def test_lightnings_own_callbacks_work_or_get_one_line(aoa, tmp_path, capsys):
    assert aoa("run", TOY, f"--out={tmp_path / 'a'}", "--callbacks=[ModelCheckpoint]") == 0
    assert list(tmp_path.glob("a/resume/first-*/**/epoch=*.ckpt"))
    assert not list(tmp_path.glob("a/resume/features-*"))
    stopping = ["--callbacks+=EarlyStopping", "--callbacks.monitor=nothing"]
    assert aoa("run", TOY, f"--out={tmp_path / 'b'}", *stopping) == 2
    assert "val_loss" in capsys.readouterr().err.splitlines()[-1]
