import subprocess
import sys

import pandas as pd
import pytest
import torch
import yaml

from aoa_lightning.callbacks import StreamCallback
from aoa_lightning.commands.fit_arguments import import_short_names, with_checkpoint_defaults
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.modules.checkpoint import load_module, read_checkpoint, write_checkpoint
from tests.runs import toy
from tests.studies.online import SIZE, predicted, recording

BLOBS = "--data=tests.runs.toy.Blobs"
MLP = ("--model=MLPClassifier", "--model.hidden=[16]", "--model.lr=0.02", BLOBS)
LEARNER = (
    "--trainer.callbacks+=aoa_lightning.callbacks.StreamCallback",
    "--trainer.callbacks.learner=aoa_lightning.learners.streaming_lda.StreamingLDA",
)


def weights(folder):
    return torch.load(folder / "model.ckpt", weights_only=True)["state_dict"]


@pytest.fixture(scope="module")
def fitted(aoa, tmp_path_factory):
    out = tmp_path_factory.mktemp("fit")
    assert aoa("fit", *MLP, *LEARNER, "--trainer.max_epochs=3", f"--out={out}") == 0
    return out


def test_the_data_fills_the_model_and_the_config_repeats_the_fit(aoa, fitted, tmp_path):
    config = yaml.safe_load((fitted / "config.yaml").read_text())
    assert config["model"]["init_args"]["classes"] == ["a", "b", "c"]
    assert load_module(fitted / "model.ckpt").hparams.features == 4
    curves = pd.read_csv(fitted / "history.csv").groupby("curve")["value"].last()
    assert min(curves["val_accuracy"], curves["learner/StreamingLDA/val_accuracy"]) > 0.85
    assert aoa("fit", f"--config={fitted}/config.yaml", f"--out={tmp_path}") == 0
    torch.testing.assert_close(weights(tmp_path), weights(fitted), rtol=0, atol=0)


@pytest.mark.parametrize("command", ["validate", "test"])
def test_a_checkpoint_names_its_own_module_and_data(aoa, fitted, command, capsys):
    assert aoa(command, f"--ckpt_path={fitted}") == 0
    assert "_accuracy" in capsys.readouterr().out


def test_a_signal_stops_the_fit_and_the_same_command_finishes_it(aoa, tmp_path, monkeypatch):
    command = ("fit", "--model=tests.runs.toy.Net", BLOBS, *LEARNER, "--trainer.max_epochs=2")
    assert aoa(*command, f"--out={tmp_path}/whole") == 0
    monkeypatch.setattr(toy, "ticks", [])
    monkeypatch.setenv("TOY_STOP", "train:3:SIGTERM")
    assert aoa(*command, f"--out={tmp_path}/parts") == 75
    assert aoa(*command, f"--out={tmp_path}/parts") == 0
    assert toy.ticks.count("train") == 10
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    torch.testing.assert_close(weights(parts), weights(whole), rtol=0, atol=0)
    assert (parts / "history.csv").read_text() == (whole / "history.csv").read_text()


def test_more_epochs_continue_from_a_checkpoint(aoa, fitted, tmp_path):
    last = f"--ckpt_path={fitted}/last.ckpt"
    assert aoa("fit", last, "--trainer.max_epochs=4", f"--out={tmp_path}/a") == 0
    assert aoa("fit", *MLP, "--trainer.max_epochs=4", f"--out={tmp_path}/b") == 0
    torch.testing.assert_close(weights(tmp_path / "a"), weights(tmp_path / "b"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("fit", "--ckpt_path={}/last.ckpt", "--model.lr=0.5"), "was trained with lr=0.02"),
        (("fit", "--ckpt_path={}"), "weights only"),
        (("fit", *MLP, "--model.lr=0.5", "--out={}"), "--restart"),
        (("fit", *MLP, "--model.depth=3"), "depth"),
        (("fit", *MLP, "--data.classes=a"), "two classes"),
        (("fit", "--model=MLPClassifier"), "--data"),
        (("fit", "--model=MLP", BLOBS), "MLPClassifier"),
        (("fit", *MLP, "--data.root="), "is empty"),
        (("predict", "{}", __file__), "for array data"),
        (("test", *MLP), "needs --ckpt_path"),
        (("test", "--ckpt_path={}", "--data.features=5"), "the data needs 5"),
    ],
)
def test_mistakes_get_one_line(aoa, fitted, words, message, capsys):
    assert aoa(*(word.format(fitted) for word in words)) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1


def test_paths_stay_text(aoa, measured, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "#1").symlink_to(measured / "powder")
    data = ("--data=PowderIQ", "--data.root=#1", "--data.sites=[1,3]")
    assert aoa("fit", "--model=ProtoNet", *data, "--trainer.max_epochs=1", "--out=a: b") == 0
    assert load_module(tmp_path / "a: b/model.ckpt").hparams.classes == ["1", "3"]


def test_a_fit_can_be_fine_tuned(aoa, fitted, tmp_path):
    words = ("--data.classes=abde", "--new_head=true", "--epochs=1", f"--out={tmp_path}")
    assert aoa("finetune", fitted, *words) == 0
    assert list(load_module(tmp_path / "models/model.ckpt").hparams.classes) == list("abde")


@pytest.mark.parametrize("model", ["MLPClassifier", "ProtoNet"])
def test_a_fit_and_its_fine_tuned_run_predict(aoa, model, tmp_path):
    data = ["--data=SimulatedCampus", *(f"--data.{key}={value}" for key, value in SIZE.items())]
    words = (*data, "--data.tracks=[6,1]", "--data.batch_size=8", "--trainer.max_epochs=3")
    fit, new = tmp_path / "fit", tmp_path / "new"
    assert aoa("fit", f"--model={model}", *words, f"--out={fit}") == 0
    words = ("--data.tracks=[11,2]", "--new_head=true", "--epochs=5", f"--out={new}")
    assert aoa("finetune", fit, *words) == 0
    for source, track in ((fit, "6"), (fit / "last.ckpt", "1"), (new, "2")):
        assert (predicted(aoa, source, recording(tmp_path, track))["track"] == track).mean() > 0.8


def test_other_data_keeps_the_checkpoints_preprocessing(fitted, tmp_path):
    checkpoint = read_checkpoint(fitted / "model.ckpt")
    trained_on = {"class_path": "SimulatedCampus", "init_args": {"window": 20, "seed": 3}}
    checkpoint["aoa"]["config"]["data"] = trained_on
    write_checkpoint(tmp_path / "model.ckpt", checkpoint)
    import_short_names()
    words = with_checkpoint_defaults(["test", f"--ckpt_path={tmp_path}", "--data=NokiaCSI"])
    assert yaml.safe_load(words[1].partition("=")[2])["data"]["init_args"] == {"window": 20}


@pytest.mark.slow
def test_two_ranks_teach_a_learner_each_row_once(tmp_path):
    words = ["fit", *MLP, *LEARNER, "--trainer.devices=2", "--trainer.max_epochs=1"]
    words += ["--trainer.accelerator=cpu", f"--out={tmp_path}"]
    subprocess.run([sys.executable, "-m", "aoa_lightning", *words], check=True, timeout=200)
    assert StreamCallback(StreamingLDA()).restore(tmp_path / "model.ckpt").seen == 75
