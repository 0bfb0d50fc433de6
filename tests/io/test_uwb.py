import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb import decaranging, deep, ewine, read_cirs
from aoa_lightning.io.uwb.record import from_accumulators
from tests.io import uwb_files as files


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_measured_archive_has_8233_cirs(measured):
    record = decaranging.read_campaign(measured / "kolakowski")
    assert (len(record), len(set(record.link)), record.usable.all()) == (8233, 27, True)
    assert np.isfinite(record.range_m).sum() == np.isfinite(record.error_m).sum() == 4111
    assert set(record.label) == {"LOS", "NLOS", "NDP NLOS"}
    assert np.nanmean(record.error_m) == pytest.approx(0.649, abs=5e-4)


@given(st.floats(20, 1000))
def test_a_fractional_first_path_lands_on_tap_9(at):
    record = from_accumulators(files.accumulator(at)[None], np.array([at]), np.array([200]))
    assert record.cir.shape == (1, 152)
    assert record.cir[0, 9] == pytest.approx(40, abs=0.5)
    assert record.cir[0, 8] == pytest.approx(record.cir[0, 10], abs=1)
    assert record.noise[0] == pytest.approx(2 * (20 / 200) ** 2, rel=0.2)


def test_a_bad_cir_is_flagged_alone():
    taps = np.stack([files.accumulator()] * 3 + [np.zeros(1016)])
    record = from_accumulators(taps, np.array([745, 745, 5000, 745]), np.array([9, 0, 9, 9]))
    assert record.usable.tolist() == [True, False, False, False]


def test_a_log_skips_failed_receptions_and_their_ranges(tmp_path):
    parts = [
        files.reception(),
        files.reception(status="E\0", range_m=9),
        files.reception(range_m=2).replace(b"-078.2719", b"-001.#INF"),
        files.reception(status="EC"),
    ]
    record = read_cirs(written(tmp_path / "7.LOG", b"".join(parts)))
    np.testing.assert_array_equal(record.range_m, [np.nan, 2])
    np.testing.assert_array_equal(record.rss_dbm, [-78.2719, np.nan])
    assert record.link.tolist() == ["7", "7"]


@pytest.mark.parametrize("keep", [30, 80, 95, 5000, -90, -30, 0])
def test_a_cut_off_log_is_refused(tmp_path, keep):
    first, second = files.reception(), files.reception(range_m=2)
    content = first + second[:keep] if keep else b""
    with pytest.raises(InputError, match=r"1\.log.*(cut off|no 'RX OK')"):
        read_cirs(written(tmp_path / "1.log", content))


@pytest.mark.parametrize("damage", [b"", b"1, 2, 3\r\n", b"17\r\n", b"a, b\r\n"])
def test_a_damaged_accumulator_names_its_line(tmp_path, damage):
    lines = files.reception().splitlines(keepends=True)
    lines[500] = damage
    with pytest.raises(InputError, match="line 1024: this reception"):
        read_cirs(written(tmp_path / "1.log", files.reception() + b"".join(lines) * 2))


def test_an_oversized_log_is_refused_unread(tmp_path):
    with (tmp_path / "1.log").open("wb") as log:
        log.truncate(2 << 30)
    with pytest.raises(InputError, match="over 1 GiB"):
        read_cirs(tmp_path / "1.log")


def test_folder_and_archive_give_the_same_links(tmp_path):
    folder = files.write_campaign(tmp_path / "plain", ["los", "NDP  nlos"])
    archive = shutil.make_archive(tmp_path / "packed" / "links", "xztar", tmp_path / "plain")
    for root in (folder, folder.parent, Path(archive), Path(archive).parent):
        record = decaranging.read_campaign(root)
        assert record.label.tolist() == ["LOS"] * 4 + ["NDP NLOS"] * 4
        np.testing.assert_allclose(record.error_m, [np.nan, 0.5] * 4)
    written(Path(archive), Path(archive).read_bytes()[:3000])
    with pytest.raises(InputError, match=r"links\.tar\.xz is cut off"):
        decaranging.read_campaign(Path(archive))


def test_an_archive_writes_nothing_outside_and_is_named_in_errors(tmp_path):
    log = written(tmp_path / "short.log", files.reception()[:500])
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(log, f"../{tmp_path}/escaped.log")
    with pytest.raises(InputError, match=r"a\.tar/escaped\.log, line 3"):
        read_cirs(tmp_path / "a.tar")
    assert not (tmp_path / "escaped.log").exists()


def test_labels_and_true_ranges_may_be_missing_but_not_half_given(tmp_path):
    folder = files.write_campaign(tmp_path)
    written(folder / "labels.csv", "Links\n\nFILE_ID;Label\n02;NLOS\n")
    assert decaranging.read_campaign(tmp_path).label.tolist() == [""] * 4 + ["NLOS"] * 4
    written(folder / "anchors.csv", "location,x,y\n2,0,0\n")
    with pytest.raises(InputError, match=r"pairs\.csv, line 2.*not a location in anchors"):
        decaranging.read_campaign(tmp_path)
    (folder / "anchors.csv").unlink()
    with pytest.raises(InputError, match=r"only with anchors\.csv"):
        decaranging.read_campaign(tmp_path)
    (folder / "pairs.csv").unlink()
    (folder / "tags.csv").unlink()
    assert np.isnan(decaranging.read_campaign(tmp_path).error_m).all()


def test_ewine_localization(tmp_path):
    rows = [
        files.localization_row(3),
        files.localization_row(3, seed=1),
        files.localization_row(5, 1),
    ]
    first = written(tmp_path / "dataset1/tag_room0.csv", ",\r\n".join(rows) + ",\r\n\r\n")
    part = written(tmp_path / "dataset2/tag_room1/tag_room1_part0.csv", rows[0].replace(",", ";"))
    assert ewine.find_files(tmp_path) == [first, part]
    record = read_cirs(first)
    assert record.label.tolist() == ["LOS", "LOS", "NLOS"]
    assert record.link[0] == record.link[1] != record.link[2]
    np.testing.assert_allclose(record.error_m, 0.25, atol=1e-4)
    expected = np.array(rows[0].split(","), float)[24 + 736 : 24 + 888] / 200
    np.testing.assert_allclose(record.cir[0], expected, rtol=1e-6)
    assert (record.room[0], read_cirs(part).room[0]) == ("dataset1/room0", "dataset2/room1")


def test_ewine_rows_may_lack_positions_ranges_or_labels(tmp_path):
    rows = [files.localization_row().split(",") for _ in range(4)]
    rows[0][0] = rows[1][1] = rows[2][5] = ""
    rows[3][4] = "inf"
    path = written(tmp_path / "mine.csv", "\n".join(map(",".join, rows)))
    record = read_cirs(*ewine.find_files(path))
    assert record.link.tolist() == ["mine block 0", "mine block 3", "3,4 to 0,0", "3,4 to 0,0"]
    assert record.label.tolist() == ["LOS", "LOS", "", "LOS"]
    np.testing.assert_array_equal(record.error_m, [np.nan, np.nan, 0.25, np.nan])
    assert np.isnan(record.range_m[3])


def test_ewine_classification_has_no_true_range_or_room(tmp_path):
    lines = [files.EWINE_HEADER.lower(), *map(files.classification_row, (0, 1))]
    record = read_cirs(written(tmp_path / "uwb_dataset_part1.csv", "\n".join(lines)))
    assert record.label.tolist() == ["LOS", "NLOS"]
    assert record.cir.argmax(1).tolist() == [9, 9]
    assert np.isnan(record.error_m).all()
    assert not any(record.room)
    assert record.rss_dbm[0] == pytest.approx(-77.04, abs=0.01)
    written(tmp_path / "tag_room0.csv", "")
    with pytest.raises(InputError, match=r"--data\.layout"):
        ewine.find_files(tmp_path)
    assert len(ewine.find_files(tmp_path, "classification")) == 1


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (files.localization_row()[:900], "line 3: expected 1040 values but found"),
        (files.localization_row().replace(",4,", ",four,", 1), "line 3: .*four"),
        (files.localization_row(nlos=2), "NLOS = 2"),
    ],
    ids=["short", "text", "label"],
)
def test_a_bad_ewine_row_is_named(tmp_path, second, message):
    with pytest.raises(InputError, match=message):
        read_cirs(written(tmp_path / "tag_room0.csv", f"{files.localization_row()}\n\n{second}\n"))


def test_deep_uwb(tmp_path):
    table = files.deep_table()
    table.to_pickle(tmp_path / "dataset.pkl")
    record = read_cirs(deep.find_file(tmp_path))
    assert record.label.tolist() == ["LOS", "wall + glass"] * 2
    assert record.room.tolist() == ["big", "big", "outdoor", "outdoor"]
    np.testing.assert_allclose(record.cir, np.stack(table["CIR"]), rtol=1e-6)
    np.testing.assert_allclose(record.error_m, table["Error"])


@pytest.mark.parametrize(
    ("column", "value"),
    [("CIR", [[1.0] * 9] * 4), ("Room", 7), ("Obstacles", "01"), ("Error", "x")],
)
def test_a_bad_deep_uwb_column_is_named(tmp_path, column, value):
    files.deep_table().assign(**{column: value}).to_pickle(tmp_path / "dataset.pkl")
    with pytest.raises(InputError, match=column):
        read_cirs(tmp_path / "dataset.pkl")
