import pandas as pd
import pytest

from aoa_lightning.io.arrays import load_arrays
from aoa_lightning.learners.store import load_estimator
from tests.studies.online import headline, predicted, recording, small


def test_the_loops_recover_and_keep_their_models(aoa, tmp_path):
    run = tmp_path / "run"
    assert aoa(*small("lifecycle"), f"--out={run}") == 0
    figures = headline(run)
    assert 1 - figures["accuracy"] <= (1 - figures["frozen_accuracy"]) / 2
    assert figures["offline_accuracy"] > figures["frozen_accuracy"]
    assert len(list(run.glob("models/offline-v*.npz"))) == figures["promotions"] + 1 > 1
    assert load_estimator(run / "models/offline.npz")[1]["version"] == figures["promotions"]
    assert "7" in load_estimator(run / "models/model.npz")[0].classes_
    assert "7" in load_arrays(run / "repository.npz")[0]["track"]
    assert predicted(aoa, run, recording(tmp_path, 9))["probability"].between(0, 1).all()


def test_measured_data_gets_the_changes_that_it_can_show(aoa, measured, tmp_path):
    data = ("--data=PowderIQ", f"--data.root={measured / 'powder'}")
    assert aoa("run", "lifecycle", *data, "--trials=1", f"--out={tmp_path}") == 0
    scopes = set(pd.read_csv(tmp_path / "metrics.csv")["scope"])
    assert scopes >= {"no change", "phase_drift", "new_track"}
    assert "cannot show the change obstacle" in (tmp_path / "report.html").read_text()
    assert headline(tmp_path)["accuracy"] >= headline(tmp_path)["frozen_accuracy"]


@pytest.mark.slow
def test_after_each_change_both_loops_halve_the_errors(aoa, tmp_path):
    assert aoa("run", "lifecycle", f"--out={tmp_path}") == 0
    metrics = pd.read_csv(tmp_path / "metrics.csv").query("split == 'prequential'")
    errors = 1 - metrics.pivot(index="scope", columns="method", values="value")
    errors = errors.loc[["obstacle", "phase_drift", "new_track"]]
    assert (errors[["offline", "online"]].max(axis=1) <= errors["frozen"] / 2).all()
