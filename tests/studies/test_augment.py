import numpy as np
import pytest
import torch

from aoa_lightning.io.arrays import load_arrays
from tests.studies.online import headline, predicted, recording, small, with_other_test_data


@pytest.fixture(scope="module")
def run(aoa, tmp_path_factory):
    out = tmp_path_factory.mktemp("augment")
    assert aoa(*small("augment"), f"--out={out}") == 0
    return out


def test_samples_are_labelled_and_are_not_copies(run):
    figures = headline(run)
    assert min(figures["cvae_accuracy"], figures["wgan_accuracy"]) > 0.7
    assert figures["cvae_copied_share"] == 0
    arrays, _ = load_arrays(run / "generated.npz")
    assert arrays["cvae"].shape == arrays["wgan"].shape == (48, 64)
    assert set(arrays["track"]) == {"6", "9", "1", "13"}


def test_other_test_data_changes_no_scaler_or_generator(aoa, run, tmp_path):
    assert aoa(*with_other_test_data("augment"), "--paper_trials=0", f"--out={tmp_path}") == 0
    assert headline(tmp_path)["real_test_accuracy"] < headline(run)["real_test_accuracy"] - 0.3
    for name in ("model", "wgan"):
        ours, theirs = (
            torch.load(f / f"models/{name}.ckpt", weights_only=True) for f in (run, tmp_path)
        )
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)


def test_fine_tuning_to_other_tracks_reaches_predict(aoa, run, tmp_path):
    words = ("--data.tracks=[11,2]", "--new_head=true", "--epochs=2", f"--out={tmp_path}/new")
    assert aoa("finetune", run, *words) == 0
    answers = predicted(aoa, tmp_path / "new", recording(tmp_path, 11))
    assert np.mean(answers["track"] == "11") > 0.8


def test_fine_tuning_keeps_the_sources_size_and_regions(aoa, run, tmp_path):
    assert aoa("finetune", run, "--data.tracks=[6,9]", "--epochs=1", f"--out={tmp_path}/new") == 0
    assert load_arrays(tmp_path / "new/generated.npz")[0]["cvae"].shape == (48, 64)
    answers = predicted(aoa, tmp_path / "new", recording(tmp_path, 13))
    assert set(answers.query("track == '13'")["region"]) == {"NLoS"}


@pytest.mark.parametrize("study", ["augment", "stream", "fewshot", "lifecycle"])
def test_a_single_class_is_refused(aoa, study, tmp_path, capsys):
    assert aoa(*small(study), "--data.tracks=[6]", f"--out={tmp_path}") == 2
    assert "single class" in capsys.readouterr().err


@pytest.mark.slow
def test_the_default_generators_are_faithful(aoa, tmp_path):
    assert aoa("run", "augment", "--paper_trials=0", f"--out={tmp_path}") == 0
    figures = headline(tmp_path)
    for name in ("cvae", "wgan"):
        assert figures[f"{name}_accuracy"] >= 0.9
        assert figures[f"{name}_test_accuracy"] >= figures["real_test_accuracy"] - 0.05
        assert 0.7 <= figures[f"{name}_spread"] <= 1.3
