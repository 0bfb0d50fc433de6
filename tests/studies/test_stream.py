import numpy as np
import pandas as pd
import pytest

from aoa_lightning.evaluate.prequential import Feedback
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.stream import passes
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


class Goldfish:
    """Answers with the last label that it learned."""

    label = -1

    def learn_one(self, x, y):
        self.label = y

    def predict_proba_one(self, x):
        return {self.label: 1.0}

    def predict(self, x):
        return np.full(len(x), self.label)


def test_a_learner_that_forgets_has_negative_backward_transfer(tmp_path):
    y, parts = np.arange(5).repeat(4), np.array([0, 1, 2, 3, 3])
    stream = passes.Stream(np.zeros((20, 1)), y, np.zeros((5, 1)), np.arange(5), parts)
    for _ in ("fresh", "resumed"):
        figures = passes.learn(Run(tmp_path), "fish", Goldfish(), stream, Feedback(), 0).figures
        assert (figures["test_accuracy"], figures["backward_transfer"]) == (0.2, 0.2 - 0.8)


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
