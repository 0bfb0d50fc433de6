"""What an earlier release stored must open, and give the answers that it gave then.

Each archive holds what a release wrote on simulated data: every study at the sizes in
tests/small (without resume/ and the report), a folder of `aoa fit`, a feature file, a calibration,
each kind of classifier with its answers in estimators/, and in answers/ what its `aoa predict` made
of inputs/. format-1 is from commit e8456b6, with scikit-learn 1.9 and XGBoost 3.2.
"""

import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aoa_lightning import doa
from aoa_lightning.io.arrays import load_arrays
from aoa_lightning.io.yamls import read_yaml
from aoa_lightning.learners.store import load_estimator
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.studies import make_job
from tests.runs.support import summary

STUDIES = ["localize", "augment", "stream", "fewshot", "lifecycle", "jammer", "uwb", "rss"]
FINETUNE = {"stream": [], "lifecycle": [], "fewshot": ["--data.tracks=[6,9,2]"]} | {
    name: ["--epochs=1"] for name in ("augment", "jammer", "uwb", "rss", "fit")
}


@pytest.fixture(scope="module", params=["format-1"])
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def _inside(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


@pytest.mark.parametrize("run", [*STUDIES, "fit"])
def test_predictions_are_the_same(aoa, tmp_path, run):
    then = pd.read_csv(f"answers/{run}.csv")
    assert aoa("predict", run, then["file"][0], f"--out={tmp_path}/now.csv") == 0
    now = pd.read_csv(tmp_path / "now.csv")[then.columns]
    pd.testing.assert_frame_equal(now, then, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("run", STUDIES)
def test_the_configuration_and_every_model_load(run):
    config = read_config(f"{run}/config.yaml")
    assert make_job(config).config["study"] == run
    for path in Path(run, "models").glob("*.ckpt"):
        assert load_module(path).state_dict()
    for path in Path(run, "models").glob("*.npz"):
        assert load_estimator(path)[0] is not None


@pytest.mark.slow
@pytest.mark.parametrize("run", FINETUNE)
def test_it_can_be_fine_tuned(aoa, tmp_path, run):
    assert aoa("finetune", run, *FINETUNE[run], f"--out={tmp_path}") == 0
    assert summary(tmp_path)["weights_from"]["path"].endswith(run)


@pytest.mark.filterwarnings("error")
def test_every_kind_of_classifier_answers_the_same():
    paths = sorted(Path("estimators").iterdir())
    assert len(paths) == 13
    for path in paths:
        model, then = load_estimator(path)
        np.testing.assert_allclose(model.predict_proba(np.array(then["x"])), then["probabilities"])


def test_runs_can_be_gathered(aoa, tmp_path):
    assert aoa("gather", "rss", f"--out={tmp_path}") == 0
    assert summary(tmp_path)["headline"] == pytest.approx(summary(Path("rss"))["headline"])


def test_a_fit_restores_its_attached_learners(aoa, capsys):
    attached = json.dumps(read_yaml(Path("fit/config.yaml"))["trainer"]["callbacks"])
    assert aoa("validate", "--ckpt_path=fit", f"--trainer.callbacks={attached}") == 0
    shown = capsys.readouterr().out
    assert re.search(r"RidgeClassifier.*0\.97", shown)
    assert re.search(r"GaussianNB.*\b1\b", shown)


def test_features_and_calibrations_open():
    assert load_arrays(Path("features.npz"))[0]["music"].shape == (7, 8)
    gains = doa.Calibration.load("calibration.json").gains
    np.testing.assert_allclose(np.angle(gains), [0, 0.1, 0.2, 0.3], atol=1e-6)


@pytest.mark.parametrize("run", ["localize", "augment", "stream", "rss"])
def test_a_model_without_a_network_predicts_without_torch(tmp_path, run):
    code = "import sys; from aoa_lightning import cli, startup; startup.own_process()\n"
    code += "sys.exit(cli.main() or 'torch' in sys.modules)"
    words = [
        "predict",
        run,
        pd.read_csv(f"answers/{run}.csv")["file"][0],
        f"--out={tmp_path}/p.csv",
    ]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    assert len(pd.read_csv(tmp_path / "p.csv"))
