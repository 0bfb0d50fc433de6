import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aoa_lightning.learners.store import load_estimator
from aoa_lightning.simulate.campus import Campus
from tests.recordings import LINE, noise, save_v73, signal

SMALL = (Path(__file__).parents[1] / "small/localize.args").read_text().split()
QUICK = ["--trials=0", "--folds=2", "--stack=[]", "--features=[spectrum]", "--classifiers=[svm]"]


def headline(folder):
    return json.loads((folder / "summary.json").read_text())["headline"]


def own_data(root, recordings, layout=LINE):
    root.mkdir(exist_ok=True)
    for name, samples in recordings.items():
        np.save(root / f"{name}.npy", samples)
    (root / "manifest.csv").write_text(
        "file,track\n" + "".join(f"{n}.npy,{n}\n" for n in recordings)
    )
    (root / "array.yaml").write_text(layout + "axes: [antenna, subcarrier, time]\n")
    return ["--data=ArrayFiles", f"--data.root={root}"]


def test_the_default_halves_the_papers_errors_and_predicts_a_second_pass(aoa, tmp_path):
    size = ["--data.snapshots=2400", "--data.subcarriers=3", "--data.seed=5"]
    panel = "--features=[panel]"
    assert aoa("run", "localize", *size, *QUICK, panel, f"--out={tmp_path / 'run'}") == 0
    found = headline(tmp_path / "run")
    assert 1 - found["accuracy"] <= (1 - found["paper_accuracy"]) / 4
    assert found["second_pass_accuracy"] >= found["paper_second_pass_accuracy"]
    assert found["paper_random_accuracy"] < 0.95

    again = Campus(3, 2400, seed=5).recording("13", visit=2).read(0, 2400).copy()
    again[..., :40] = np.nan
    files = [
        save_v73(tmp_path / "13.mat", again),
        save_v73(tmp_path / "noise.mat", noise(64, 3, 400)),
    ]
    assert aoa("predict", tmp_path / "run", *files, f"--out={tmp_path / 'p.csv'}") == 0
    table = pd.read_csv(tmp_path / "p.csv", dtype={"track": str})
    assert list(table) == ["file", "window", "region", "track", "probability", "unknown"]
    known, stranger = (table[table["file"] == str(path)] for path in files)
    assert known["window"].tolist() == list(range(119))
    assert known["track"][:2].isna().all()
    assert known["unknown"][:2].all()
    assert ((known["track"] == "13") & (known["region"] == "NLoS")).mean() > 0.8
    assert known["unknown"].mean() < 0.15
    assert stranger["unknown"].all()


def test_pure_noise_scores_at_chance_in_blocks_and_leaks_at_random(aoa, tmp_path):
    data = own_data(tmp_path, {f"n{i}": noise(8, 1, 10_000, seed=i) for i in range(5)})
    options = ["--features=[covariance]", "--classifiers=[knn]"]
    assert aoa("run", "localize", *data, *QUICK, *options, f"--out={tmp_path / 'run'}") == 0
    metrics = pd.read_csv(tmp_path / "run/metrics.csv").query("metric == 'accuracy'")
    scores = metrics.query("method == 'covariance + knn'").set_index("split")["value"]
    assert abs(scores["blocked"] - 0.2) < 0.1
    assert abs(headline(tmp_path / "run")["accuracy"] - 0.2) < 0.1
    assert scores["random"] > scores["blocked"] + 0.2


def test_test_windows_change_no_model_and_predict_needs_no_training_files(aoa, tmp_path):
    recordings = {f"s{a}": signal(a, snapshots=3000, seed=a) for a in (10, 11)}
    models = []
    for name in ("first", "second"):
        data = own_data(tmp_path / "data", recordings)
        assert (
            aoa("run", "localize", *data, *QUICK, "--data.fold=4", f"--out={tmp_path / name}") == 0
        )
        models.append(dict(np.load(tmp_path / name / "models/model.npz")))
        recordings["s10"][..., -400:] = noise(8, 1, 400)
    assert headline(tmp_path / "first") != headline(tmp_path / "second")
    np.testing.assert_equal(models[0], models[1])
    assert "skops" not in str(models[0]["meta"])
    shutil.rmtree(tmp_path / "data")
    np.save(tmp_path / "new.npy", signal(11, seed=50))
    assert (
        aoa("predict", tmp_path / "first", tmp_path / "new.npy", f"--out={tmp_path / 'p.csv'}") == 0
    )
    assert set(pd.read_csv(tmp_path / "p.csv")["track"]) == {"s11"}


def test_short_tracks_work_and_an_empty_one_is_named(aoa, tmp_path, capsys):
    recordings = {f"s{a}": signal(a, snapshots=800, seed=a) for a in (0, 20, 40)}
    command = ["run", "localize", *own_data(tmp_path, recordings), *QUICK, "--folds=3"]
    assert aoa(*command, f"--out={tmp_path / 'run'}") == 0
    assert headline(tmp_path / "run")["accuracy"] == 1
    np.save(tmp_path / "s20.npy", 0 * recordings["s20"])
    assert aoa(*command, f"--out={tmp_path / 'empty'}") == 2
    assert "Track s20 has no valid window" in capsys.readouterr().err.splitlines()[-1]


def test_powder_sites_are_told_apart(aoa, tmp_path, measured):
    data = ["--data=PowderIQ", f"--data.root={measured / 'powder'}"]
    assert aoa("run", "localize", *data, "--trials=0", f"--out={tmp_path}") == 0
    assert headline(tmp_path)["accuracy"] >= 0.99


def test_the_papers_tables_tuning_and_a_users_learner(aoa, tmp_path):
    own = ["--learner=sklearn.naive_bayes.GaussianNB", "--classifiers=[]", "--trials=1"]
    assert aoa("run", "localize-paper", *SMALL, *own, f"--out={tmp_path}") == 0
    metrics = pd.read_csv(tmp_path / "metrics.csv")
    scopes = {
        "table 3, window 24",
        "table 3, window 16, 20% training",
        "table 4, LoS",
        "table 5, NLoS",
    }
    assert scopes <= set(metrics["scope"])
    assert {"esprit + stacking of 2", "spectrum + learner"} <= set(metrics["method"])
    assert {"accuracy", "f1", "auc", "train_s", "predict_ms"} <= set(metrics["metric"])
    assert "Table 5" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert load_estimator(tmp_path / "models/model.npz")[0]["hierarchy"].classes_.size == 4


def test_ku_leuven_positions_are_regressed(aoa, tmp_path, capsys):
    (tmp_path / "samples").mkdir()
    grid_m = np.stack(np.meshgrid(np.arange(14) * 0.15 - 1, np.arange(14) * 0.15 + 2), -1).reshape(
        -1, 2
    )
    antennas_m = np.column_stack([0.07 * (31.5 - np.arange(64)), np.zeros(64)])
    for index, position_m in enumerate(grid_m):
        path_m = np.linalg.norm(position_m - antennas_m, axis=1)[:, None]
        csi = np.exp(-2j * np.pi * path_m * np.linspace(2.6e9, 2.62e9, 100) / 3e8)
        np.save(
            tmp_path / f"samples/channel_measurement_{index:06d}.npy",
            csi + 0.1 * noise(64, 100, seed=index),
        )
    command = ["run", "localize", "--data=KULeuvenCSI", f"--data.root={tmp_path}", *QUICK]
    assert aoa(*command, f"--out={tmp_path / 'unlabelled'}") == 2
    assert "user_positions.npy is missing" in capsys.readouterr().err.splitlines()[-1]

    np.save(tmp_path / "user_positions.npy", np.column_stack([1000 * grid_m, np.full(196, 400)]))
    assert aoa(*command, f"--out={tmp_path / 'run'}") == 0
    assert headline(tmp_path / "run")["error_m"] < 0.1
    sample = tmp_path / "samples/channel_measurement_000100.npy"
    assert aoa("predict", tmp_path / "run", sample, f"--out={tmp_path / 'p.csv'}") == 0
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "p.csv")[["x_m", "y_m"]], grid_m[[100]], atol=0.1
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--data.tracks=[6]"], "two or more labelled tracks"),
        (["--data.window=200"], "too few for"),
        (["--tables.enabled=true", "--tables.windows=[200]"], "--tables.windows has 200"),
        (["--classifiers=[tree]"], "choose from logistic_regression"),
    ],
)
def test_too_little_data_or_a_wrong_option_gets_one_line(aoa, tmp_path, capsys, words, message):
    assert aoa("run", "localize", *SMALL, *words, f"--out={tmp_path}") == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
