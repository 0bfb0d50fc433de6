import numpy as np
import pandas as pd
import pytest

from tests.studies.online import headline, predicted, recording, small


@pytest.fixture(scope="module")
def run(aoa, tmp_path_factory):
    out = tmp_path_factory.mktemp("stream")
    assert aoa(*small("stream"), f"--out={out}") == 0
    return out


def test_the_order_gives_nothing_away_and_every_figure_is_reported(run):
    figures = headline(run)
    assert figures["repeat_last_accuracy"] < 0.4 < figures["amf_accuracy"] < figures["accuracy"]
    metrics = pd.read_csv(run / "metrics.csv")
    assert set(metrics["split"]) == {"blocked", "random"}
    assert set(metrics.query("method == 'ARF, music'")["metric"]) >= {
        *("warmup_accuracy", "accuracy", "acceptance_rate", "forgetting_rate"),
        *("backward_transfer", "predict_ms", "update_ms", "model_kb"),
    }


def test_the_model_predicts_and_goes_on_learning(aoa, run, tmp_path):
    answers = predicted(aoa, run, recording(tmp_path, 9))
    assert np.mean((answers["track"] == "9") & (answers["region"] == "LoS")) > 0.8
    assert aoa("finetune", run, "--data.tracks=[11,2]", f"--out={tmp_path}/more") == 0
    figures = headline(tmp_path / "more")
    assert figures["target_error_rate_after"] < 0.4 < figures["target_error_rate_before"]


def test_it_halves_the_errors_of_amf_on_measured_data(aoa, measured, tmp_path):
    data = ("--data=PowderIQ", f"--data.root={measured / 'powder'}")
    quick = ("--learners=[]", "--batches=0", "--paper_trials=0")
    assert aoa("run", "stream", *data, *quick, f"--out={tmp_path}") == 0
    figures = headline(tmp_path)
    assert 1 - figures["accuracy"] <= (1 - figures["amf_accuracy"]) / 2
