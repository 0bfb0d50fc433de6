import numpy as np
import pytest
import scipy.io

from aoa_lightning.datamodules import ArrayFiles, KULeuvenCSI, NokiaCSI, PowderIQ, SimulatedCampus
from aoa_lightning.errors import InputError
from tests.recordings import save_v5, save_v73, signal


def test_campus_loaders_hold_the_split_and_work_without_a_trainer():
    data = SimulatedCampus(tracks=[6, 1], snapshots=600, subcarriers=2, window=20)
    loaders = (data.train_dataloader(), data.val_dataloader(), data.test_dataloader())
    assert [loader.rows for loader in loaders] == [len(rows) for rows in data.split[:3]]
    assert len(set(np.concatenate(data.split[:3]))) == sum(loader.rows for loader in loaders)
    assert data.model_args() == {"features": 64, "classes": ["1", "6"]}
    assert next(iter(loaders[0]))["x"].shape[1] == 64
    assert data.visit(2, ["new_track"]).tracks == ["1", "6", "7"]
    assert not np.allclose(data.second_pass().x("music"), data.table().x("music"))
    turned = data.table(gains=np.exp(-0.5j * np.arange(64))).x("bearing") - data.table().x(
        "bearing"
    )
    assert np.median(turned) > 8


def test_nokia_joins_parts_of_both_versions_and_reports_its_cut(tmp_path):
    first, second = (signal(a, 16, 4, 200, rows=5)[:68] for a in (-35, 10))
    save_v5(tmp_path / "t11/part_2.mat", first)
    save_v73(tmp_path / "t11/part_10.mat", second)
    table = NokiaCSI(str(tmp_path), subcarriers=3, window=100).table()
    assert table.x("music").shape == (7, 12)
    np.testing.assert_allclose(table.x("music")[[0, 2, 4, 6]].mean(1), [-35, -35, 10, 10], atol=0.1)
    assert set(table.region) == {"LoS"}
    assert table.notes == ("t11: cut from 68 antennas × 4 subcarriers to 64 × 3",)
    for options, named in (({"rows": 5}, "--data.rows"), ({}, "--data.subcarriers")):
        with pytest.raises(InputError, match=named):
            NokiaCSI(str(tmp_path), window=100, **options).table()


def test_a_track_outside_the_paper_is_pointed_out_until_it_has_a_region(tmp_path):
    save_v5(tmp_path / "t77_1.mat", signal(0, 16, rows=4))
    small = {"subcarriers": 1, "window": 100}
    assert "--data.los_tracks" in NokiaCSI(str(tmp_path), **small).table().notes[0]
    table = NokiaCSI(str(tmp_path), nlos_tracks=[77], features="panel", **small).table()
    assert (table.notes, set(table.region), table.x("panel").shape) == ((), {"NLoS"}, (7, 336))


@pytest.mark.parametrize("kind", [NokiaCSI, PowderIQ, KULeuvenCSI, ArrayFiles])
def test_missing_files_raise_and_never_fall_back(tmp_path, kind):
    data = kind(str(tmp_path / "nowhere"))
    with pytest.raises(InputError, match="nowhere"):
        data.fingerprint()


def test_the_fingerprint_follows_content_and_not_place(tmp_path):
    for folder, azimuth_deg in (("a", 10), ("b", 10), ("c", 11)):
        save_v73(tmp_path / folder / "t6_1.mat", signal(azimuth_deg))
    a, b, c = (NokiaCSI(str(tmp_path / folder)).fingerprint() for folder in "abc")
    assert a == b != c


def test_powder_angles_are_within_the_survey(measured):
    data = PowderIQ(str(measured / "powder"))
    table, truth = data.table(), data.true_angles_deg()
    errors_deg = np.abs(table.x("bearing")[:, 0] - [truth[track] for track in table.track])
    assert errors_deg[table.track != "2"].mean() < 1.2
    assert (len(table), np.isnan(table.x("music")).sum()) == (160, 3)


def test_powder_exported_and_read_back_gives_the_same(measured, tmp_path):
    for site in range(1, 9):
        stored = scipy.io.loadmat(measured / f"powder/client_x{site}_for_az.mat")
        np.save(
            tmp_path / f"{site}.npy", [stored[f"output_samples_frame_{i + 1}"] for i in range(20)]
        )
    (tmp_path / "manifest.csv").write_text(
        "file,track\n" + "".join(f"{s}.npy,{s}\n" for s in range(1, 9))
    )
    (tmp_path / "array.yaml").write_text(
        "axes: [frame, row, antenna, time]\nrows: 6\nelements: 4\nspacing_wavelengths: 0.9396092\n"
        "sector_deg: [-32.1, 32.1]\nwindow: 128\nhop: 128\n"
    )
    ours, theirs = ArrayFiles(str(tmp_path)), PowderIQ(str(measured / "powder"))
    for kind, values in theirs.table().features.items():
        np.testing.assert_allclose(ours.table().x(kind), values, atol=1e-3)
    np.testing.assert_array_equal(ours.split.test, theirs.split.test)


@pytest.mark.parametrize(("scenario", "count"), [("ULA", 11), ("URA", 3), ("DIS", 3)])
def test_ku_leuven_files_load(measured, scenario, count):
    table = KULeuvenCSI(str(measured / f"kuleuven/{scenario}_lab_LoS")).table()
    assert table.x("covariance").shape == (count, 512)
    assert np.isfinite(table.x("covariance")).all()
    assert table.position_m is None
