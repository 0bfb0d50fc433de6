import shutil

import numpy as np
import pandas as pd
import pytest

from aoa_lightning.datamodules import FingerprintTable, SimulatedRSS, UJILongTerm
from aoa_lightning.errors import InputError
from tests.io.rss_files import frame, survey, write_uji


def positions(scans):
    return set(map(tuple, scans.position_m))


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_uji_archive_reads_like_the_unpacked_folder(tmp_path, kind):
    root = write_uji(tmp_path / "unpacked")
    shutil.make_archive(tmp_path / "packed" / "all", kind, root)
    data = UJILongTerm(tmp_path / "packed")
    assert data.fingerprint() == UJILongTerm(root).fingerprint()
    np.testing.assert_array_equal(data.surveys[1].train.rss_db, survey(20).rss_db)
    assert data.surveys[1].test.floor.tolist() == survey(21).floor.tolist()


def test_uji_faults_are_named(tmp_path):
    root = write_uji(tmp_path / "uji")
    archive = tmp_path / "all.tar.gz"
    shutil.make_archive(tmp_path / "all", "gztar", root)
    archive.write_bytes(archive.read_bytes()[:-900])
    (root / "db/01/trn01crd.csv").write_text("1,2,3\n")
    (root / "db/02/tst01rss.csv").write_text("a,b\n-1,-2\n")
    for data, message in [
        (UJILongTerm(tmp_path / "absent"), "does not exist"),
        (UJILongTerm(archive), "cannot be unpacked"),
        (UJILongTerm(root, periods=[3]), r"no month 3.*\[1, 2\]"),
        (UJILongTerm(root, periods=[1]), "trn01crd.csv.*60 scans"),
        (UJILongTerm(root, periods=[2]), "tst01rss.csv must hold numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            data.fingerprint()


def test_uji_columns_must_agree_within_a_month(tmp_path, capsys):
    root = write_uji(tmp_path)
    for name in ("trn01", "tst01"):
        path = root / f"db/02/{name}rss.csv"
        path.write_text(path.read_text().replace("\n", ",-70\n"))
        if name == "trn01":
            with pytest.raises(InputError, match=r"month 2 .* number of columns"):
                UJILongTerm(root).fingerprint()
    assert UJILongTerm(root).model_args()["access_points"][-1] == "ap005"
    assert "4 to 5 columns" in "".join(capsys.readouterr())


def test_a_stray_position_and_too_many_periods_are_refused(tmp_path):
    table = frame(survey(places=60))
    table.assign(period=range(120)).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="120 periods"):
        FingerprintTable(tmp_path).fingerprint()
    table["y"] += 4864900
    table.loc[7, ["x", "y"]] = 0
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"a scan at \(0, 0\)"):
        FingerprintTable(tmp_path).fingerprint()


def test_uji_without_test_sets_holds_out_positions(tmp_path):
    [period] = UJILongTerm(write_uji(tmp_path, [7], ["trn01"])).surveys
    assert (len(period.train), len(period.test)) == (42, 18)


def test_a_position_is_on_one_side_in_every_period(tmp_path):
    pd.concat([frame(survey(), month=m) for m in (10, 2)]).to_csv(tmp_path / "t.csv", index=False)
    first, second = FingerprintTable(tmp_path).surveys
    assert (first.name, second.name) == ("2", "10")
    assert not positions(first.train) & (positions(first.test) | positions(second.test))
    assert len(first.train) + len(first.test) == 60


def test_the_papers_split_shares_positions():
    ours = SimulatedRSS([1])
    [theirs] = ours.changed(split="rows").surveys
    assert not positions(ours.surveys[0].train) & positions(ours.surveys[0].test)
    assert len(positions(theirs.train) & positions(theirs.test)) > 100


def test_each_table_is_a_period_and_test_files_stay_apart(tmp_path):
    for seed, name in enumerate(["week10", "week9"]):
        frame(survey(seed)).to_csv(tmp_path / f"{name}.CSV", index=False)
    assert [p.name for p in FingerprintTable(tmp_path).surveys] == ["week9", "week10"]
    [period] = FingerprintTable(tmp_path, test_files="*10*").surveys
    assert (period.train.digest(), period.test.digest()) == (survey(1).digest(), survey(0).digest())
    with pytest.raises(InputError, match="no period may"):
        FingerprintTable(tmp_path, periods=["May"]).fingerprint()


def test_loaders_keep_validation_positions_apart():
    data = SimulatedRSS(positions=20)
    train, val = data.train_dataloader().columns, data.val_dataloader().columns
    assert train["x"].shape[1] == len(data.model_args()["access_points"]) == 17
    assert not set(train["y"][:, 0].tolist()) & set(val["y"][:, 0].tolist())


@pytest.mark.parametrize(
    ("folder", "scans", "heard", "floors", "unit"),
    [("ujiindoorloc", 1111, 367, 5, "dbm"), ("massey_vlp", 7344, 11, 1, "linear")],
)
def test_measured_tables(measured, folder, scans, heard, floors, unit):
    data = FingerprintTable(measured / folder)
    [period] = data.surveys
    assert len(period.train) + len(period.test) == scans
    assert (len(period.train.access_points), data.unit) == (heard, unit)
    assert len(set(period.train.floor)) == floors
