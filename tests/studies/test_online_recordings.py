"""The four online studies on recordings that hold nothing, or have gaps."""

import numpy as np
import pandas as pd
import pytest

from tests.recordings import noise, save_v5, signal
from tests.studies.online import headline, small

LAYOUT = ("--data.rows=1", "--data.elements=8", "--data.subcarriers=2", "--data.window=20")


def run_on(aoa, study, recordings, folder, *words):
    for track, samples in zip((6, 9, 10), recordings, strict=True):
        save_v5(folder / f"t{track}_a.mat", samples)
    options = [word for word in small(study) if not word.startswith("--data.")]
    data = ("--data=NokiaCSI", f"--data.root={folder}", *LAYOUT)
    assert aoa(*options, *data, *words, f"--out={folder}/run") == 0
    return folder / "run"


@pytest.mark.parametrize(
    ("study", "key"),
    [
        ("augment", "cvae_test_accuracy"),
        ("stream", "accuracy"),
        ("fewshot", "accuracy_2_shot"),
        ("lifecycle", "accuracy"),
    ],
)
def test_windows_with_no_valid_feature_are_left_out(aoa, study, key, tmp_path, capsys):
    recordings = [signal(40 * i - 40, 8, 2, 1200, seed=10 * i) for i in range(3)]
    recordings[0][..., :500] = recordings[1][..., 450:750] = np.nan
    words = "--changes=[phase_drift]" if study == "lifecycle" else "--paper_trials=0"
    run = run_on(aoa, study, recordings, tmp_path, words)
    assert "81 of 357 windows have no valid feature" in "".join(capsys.readouterr())
    metrics = pd.read_csv(run / "metrics.csv")
    ours = metrics[(metrics["metric"] == key) & metrics["method"].str.startswith("our")]
    assert (ours["value"].mean() if study == "fewshot" else headline(run)[key]) > 0.9


def test_the_continual_form_scores_chance_on_overlapping_noise(aoa, tmp_path):
    recordings = [noise(8, 2, 500, seed=i) for i in range(3)]
    words = ("--data.hop=1", "--paper_trials=0", "--continual_shots=[1,3]")
    metrics = pd.read_csv(run_on(aoa, "fewshot", recordings, tmp_path, *words) / "metrics.csv")
    figures = metrics.groupby("metric")["value"].mean()
    assert figures["episodes"] <= 500 / 20 / 2
    assert max(figures["online_accuracy"], figures["accuracy_1_shot"]) < 0.5
