import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aoa_lightning.learners.store import load_estimator
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.studies.rss.claims import judge
from aoa_lightning.studies.rss.scores import Scores
from tests.io.rss_files import frame, survey, write_uji

QUICK = ["--seeds=2", "--epochs=4", "--update_epochs=2", "--shares=[]", "--radio_map.points=256"]
SMALL = (Path(__file__).parents[1] / "small/rss.args").read_text().split()


def headline(folder):
    return json.loads((folder / "summary.json").read_text())["headline"]


@pytest.fixture(scope="module")
def trained(aoa, tmp_path_factory):
    """A run on two months of a table, which is then deleted."""
    folder = tmp_path_factory.mktemp("rss")
    months = [frame(survey(month, places=60), month=month) for month in (1, 2)]
    pd.concat(months).to_csv(folder / "old.csv", index=False)
    data = ["--data=FingerprintTable", f"--data.root={folder / 'old.csv'}"]
    assert aoa("run", "rss", *data, *QUICK, f"--out={folder / 'run'}") == 0
    (folder / "old.csv").rename(folder / "moved.csv")
    return folder / "run"


def test_every_method_is_scored_for_every_seed(trained):
    metrics = pd.read_csv(trained / "metrics.csv")
    final = metrics.query("split == 'test' and scope == 'all' and metric == 'error_m'")
    seeds = final.groupby("method")["seed"].nunique()
    assert set(seeds.index) >= {"scratch", "replay", "der", "ewc", "mas", "distillation", "joint"}
    assert set(seeds.index) >= {"replay_dropout", "joint_dropout"}
    assert set(seeds.drop(["knn", "centre"])) == {2}
    assert "test by rows" in set(metrics["split"])
    figures = headline(trained)
    assert figures["error_m"] == pytest.approx(final.query("method == 'radio_map'")["value"].mean())
    assert figures["error_m"] < figures["knn_error_m"] < figures["finetune_error_m"]
    assert figures["kept_share"] <= 0.2


def test_predict_matches_names_and_flags_deaf_scans(aoa, trained, tmp_path):
    scans = survey(9)
    table = frame(scans)[["d", "b", "a", "c"]].rename(columns=str.upper).assign(stranger=-30)
    table.iloc[3, :4] = 100
    table.to_csv(tmp_path / "scans.csv", sep=";", index=False)
    assert aoa("predict", trained, tmp_path / "scans.csv", f"--out={tmp_path / 'p.csv'}") == 0
    found = pd.read_csv(tmp_path / "p.csv")
    assert found["flag"].notna().to_numpy().nonzero()[0].tolist() == [3]
    assert found.loc[3, ["x_m", "y_m", "floor", "radius_m"]].isna().all()
    assert np.nanmean(np.linalg.norm(found[["x_m", "y_m"]] - scans.position_m, axis=1)) < 1
    assert np.mean(found["floor"] == scans.floor.astype(int)) > 0.9


def test_finetune_learns_new_access_points_without_the_old_surveys(aoa, trained, tmp_path):
    frame(survey(3, places=60, names="aefg")).to_csv(tmp_path / "new.csv", index=False)
    out = tmp_path / "out"
    words = [f"--data.root={tmp_path / 'new.csv'}", "--epochs=3", f"--out={out}"]
    assert aoa("finetune", trained, *words) == 0
    assert headline(out)["target_error_m_after"] < headline(out)["target_error_m_before"] / 2
    model, old = load_estimator(out / "models/radio_map.npz")[0], survey(8)
    assert [len(scans) for scans in model.memory.values()] == [24, 24, 24]
    assert np.linalg.norm(model.locate(old).position_m - old.position_m, axis=1).mean() < 1.2
    assert load_module(out / "models/model.ckpt").hparams["access_points"] == list("abcdefg")


def test_finetune_learns_only_the_new_period_of_a_grown_table(aoa, trained, tmp_path, capsys):
    table = tmp_path / "grown.csv"
    shutil.copy(trained.parent / "moved.csv", table)
    words = ["finetune", trained, f"--data.root={table}", "--epochs=1"]
    assert aoa(*words, f"--out={tmp_path / 'same'}") != 0
    assert "already learned these scans" in capsys.readouterr().err
    frame(survey(3), month=3).to_csv(table, index=False, header=False, mode="a")
    assert aoa(*words, f"--out={tmp_path / 'out'}") == 0
    model = load_estimator(tmp_path / "out/models/radio_map.npz")[0]
    assert list(model.surveyed.values()) == [120, 120, 60]


def test_labels_stay_as_written_through_an_update(aoa, tmp_path):
    old, new, run, out = (tmp_path / name for name in ("old.csv", "new.xlsx", "run", "out"))
    frame(survey(1, floors=("=1+1", "<b>OG")), period="<i>$a_$").to_csv(old, index=False)
    frame(survey(2, floors=("Roof", "<B>og"), names="abef")).to_excel(new, index=False)
    data = ["--data=FingerprintTable", f"--data.root={old}", "--methods=[]", "--other_split=false"]
    assert aoa("run", "rss", *data, *QUICK, f"--out={run}") == 0
    assert aoa("finetune", run, f"--data.root={new}", "--epochs=1", f"--out={out}") == 0
    assert aoa("predict", out, old, new, f"--out={tmp_path / 'p.csv'}") == 0
    assert set(pd.read_csv(tmp_path / "p.csv")["floor"]) == {"'=1+1", "<b>OG", "Roof"}


def test_test_scans_never_reach_the_model(aoa, tmp_path):
    found = []
    for name in ("a", "b"):
        root = write_uji(tmp_path / name)
        if name == "b":
            shutil.copy(root / "db/01/tst01rss.csv", root / "db/02/tst01rss.csv")
        data = ["--data=UJILongTerm", f"--data.root={root}", "--methods=[]"]
        assert aoa("run", "rss", *data, *QUICK, f"--out={root / 'run'}") == 0
        assert (
            aoa("predict", root / "run", root / "db/01/trn01rss.csv", f"--out={root / 'p.csv'}")
            == 0
        )
        found.append(pd.read_csv(root / "p.csv").drop(columns="file"))
    pd.testing.assert_frame_equal(*found)
    assert headline(tmp_path / "a/run")["error_m"] < headline(tmp_path / "b/run")["error_m"]


def test_the_report_has_the_papers_tables(aoa, tmp_path):
    assert aoa("run", "rss-paper", *SMALL, f"--out={tmp_path}") == 0
    page = (tmp_path / "report.html").read_text()
    assert all(f"Table {number}: " in page for number in (3, 4, 5, 6))
    assert "of 4 tables" in page


def test_claims_follow_the_intervals():
    def scores(old, new):
        final = [np.array(errors, float)[:, None] for errors in (old, new)]
        matrix = np.array([[[1, np.nan], pair] for pair in zip(old, new, strict=True)])
        return Scores(matrix, final=final)

    methods = {"finetune": scores([3, 3.1, 3], [1, 1, 1]), "ours": scores([4, 4, 4.1], [2, 0, 1])}
    verdicts = [row["verdict"].partition(":")[0] for row in judge(methods, "ours")]
    assert verdicts == ["holds", "does not hold", "not shown"]


@pytest.mark.parametrize(
    "word",
    ["--memory=20", "--methods=[magic]", "--seeds=0", "--data.periods=[9]", "--radio_map.maps=1"],
)
def test_bad_options_get_one_line(aoa, tmp_path, capsys, word):
    assert aoa("run", "rss", word, f"--out={tmp_path}") != 0
    assert len(capsys.readouterr().err.strip().splitlines()) == 1


@pytest.mark.slow
def test_five_measured_months_meet_their_targets(aoa, measured, tmp_path):
    data = ["--data=UJILongTerm", f"--data.root={measured / 'uji_longterm'}"]
    words = ["--data.periods=[1,6,12,18,25]", "--methods=[replay_dropout,joint_dropout]"]
    assert aoa("run", "rss", *data, *words, "--shares=[]", f"--out={tmp_path}") == 0
    figures = headline(tmp_path)
    assert figures["error_m"] <= 2.40 < figures["knn_error_m"] < figures["finetune_error_m"] < 3.10
    assert figures["forgetting_m"] <= figures["finetune_forgetting_m"] / 2
    assert figures["joint_dropout_error_m"] < min(2.49, figures["replay_dropout_error_m"])
    assert 0.85 <= figures["coverage"] <= 0.95
