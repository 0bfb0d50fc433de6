import numpy as np
import pytest
import torch

from aoa_lightning.modules.checkpoint import load_module
from tests.studies.online import headline, predicted, recording, small, with_other_test_data


@pytest.fixture(scope="module")
def run(aoa, tmp_path_factory):
    out = tmp_path_factory.mktemp("fewshot")
    assert aoa(*small("fewshot"), "--shots=[1,500]", f"--out={out}") == 0
    return out


def test_the_headline_and_the_shots_that_do_not_fit(run):
    figures = headline(run)
    assert figures["accuracy"] >= figures["paper_accuracy"] > 0.5
    assert figures["unseen_accuracy"] > 0.5
    assert "too small for shots [500]" in (run / "report.html").read_text()


def test_too_few_windows_for_any_of_the_shots(aoa, tmp_path, capsys):
    assert aoa(*small("fewshot"), "--shots=[500]", f"--out={tmp_path}") == 2
    assert "needs 500 support windows" in capsys.readouterr().err


def test_a_track_from_a_file_is_added_without_retraining(aoa, run, tmp_path):
    shown, later = recording(tmp_path, 11, visit=1), recording(tmp_path, 11, visit=2)
    assert "gate" not in set(predicted(aoa, run, later)["track"])
    words = ("--track=gate", f"--files=[{shown}]", "--region=LoS", "--shots=5")
    assert aoa("finetune", run, *words, f"--out={tmp_path}/new") == 0
    answers = predicted(aoa, tmp_path / "new", later)
    assert np.mean((answers["track"] == "gate") & (answers["region"] == "LoS")) > 0.7
    old, new = (load_module(f / "models/model.ckpt").net for f in (run, tmp_path / "new"))
    torch.testing.assert_close(old.state_dict(), new.state_dict(), rtol=0, atol=0)


def test_the_new_tracks_of_a_data_set_are_added(aoa, run, tmp_path, capsys):
    assert aoa("finetune", run, "--data.tracks=[6,11]", "--shots=5", f"--out={tmp_path}/a") == 0
    figures = headline(tmp_path / "a")
    assert figures["new_accuracy_before"] == 0 < 0.5 < figures["new_accuracy_after"]
    assert aoa("finetune", run, "--data.tracks=[6,11]", "--shots=999", f"--out={tmp_path}/b") == 2
    assert "too few for 999 shots" in capsys.readouterr().err


def test_other_test_data_changes_no_weight_or_prototype(aoa, run, tmp_path):
    quick = ("--paper_trials=0", "--continual_shots=[]")
    assert aoa(*with_other_test_data("fewshot"), *quick, f"--out={tmp_path}") == 0
    assert headline(tmp_path)["accuracy"] < 0.6
    ours, theirs = (load_module(f / "models/model.ckpt").state_dict() for f in (run, tmp_path))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.slow
def test_the_default_halves_the_errors_of_the_paper(aoa, tmp_path):
    assert aoa("run", "fewshot", "--paper_trials=0", f"--out={tmp_path}") == 0
    figures = headline(tmp_path)
    for key in ("accuracy", "accuracy_5_shot"):
        assert 1 - figures[key] <= (1 - figures[f"paper_{key}"]) / 2
