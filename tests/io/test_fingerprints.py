import numpy as np
import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.io.fingerprints import Conventions, read_scans, read_survey
from aoa_lightning.io.scans import join, unplaced
from aoa_lightning.io.uji import read_levels
from tests.io.rss_files import frame, survey


def read(folder, text, **conventions):
    (folder / "t.csv").write_text(text, encoding="utf-8")
    return read_survey(folder / "t.csv", Conventions(**conventions))


def test_100_is_not_heard_and_not_the_strongest(tmp_path):
    scans = read(tmp_path, "a,b,c,x,y\n-60,100,-70,0,0\n").scans
    np.testing.assert_array_equal(scans.rss_db, [[-60, np.nan, -70]])


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(index=False, sep=";", decimal=","),
        lambda table: "\ufeff" + table.rename(columns=str.upper).to_csv(index=False),
        lambda table: "Survey, May\n\n" + table.to_csv(index=False).replace("\n", "\n\n"),
        lambda table: table.replace(100, None).to_csv(),
        lambda table: table.astype(float).to_csv(index=False, sep="\t"),
        lambda table: table.assign(note="door", phone_id=3, battery=80).to_csv(index=False),
    ],
)
def test_saved_forms_give_the_same_scans(tmp_path, save):
    assert read(tmp_path, save(frame(survey()))).scans.digest() == survey().digest()


def test_uji_levels_may_start_with_a_comment_or_a_silent_scan(tmp_path):
    levels = [[np.nan, np.nan], [-61, -80]]
    np.savetxt(tmp_path / "rss.csv", levels, delimiter=",", header="ap1,ap2")
    np.testing.assert_array_equal(read_levels(tmp_path / "rss.csv").rss_db, levels)


def test_uji_levels_that_end_after_a_comma_are_refused(tmp_path):
    (tmp_path / "rss.csv").write_text("-60,-70,-80\n-61,-80,")
    with pytest.raises(InputError, match="cut off within line 2"):
        read_levels(tmp_path / "rss.csv")


def test_workbook(tmp_path):
    frame(survey()).to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    assert read_survey(tmp_path / "t.xlsx", Conventions()).scans.digest() == survey().digest()


def test_conventions(tmp_path):
    text = "east,north,etage,week,ap1,ap2,tilt\n150,250,G,01,-110,-50,-3\n"
    options = {"x": "East", "y": "north", "floor": "etage", "period": "week", "not_heard": [-110]}
    found = read(tmp_path, text, **options, access_points=["AP*"], metres_per_unit=0.01)
    np.testing.assert_array_equal(found.scans.rss_db, [[np.nan, -50]])
    assert found.scans.position_m.tolist() == [[1.5, 2.5]]
    assert (found.scans.floor[0], found.period[0], found.ignored) == ("g", "1", ["tilt"])


def test_floors_match_in_any_spelling_and_keep_the_first(tmp_path):
    rows = [f"-60;-70;0;0;{floor}" for floor in ("EG", "eg", "1,5", "1.5", "02")]
    found = read(tmp_path, "\n".join(["a;b;x;y;floor", *rows]))
    assert found.scans.floor.tolist() == ["eg", "eg", "1.5", "1.5", "2"]
    assert found.floor_names == {"eg": "EG"}


def test_linear_levels_become_decibels_and_100_is_a_level(tmp_path):
    found = read(tmp_path, "index,L1,L2,x,y\n0,100,10,0,0\n1,0,1000,1,1\n")
    assert (found.unit, found.ignored) == ("linear", ["index"])
    np.testing.assert_allclose(found.scans.rss_db, [[20, 10], [np.nan, 30]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,x,y\n-60,-70,0,0\n127,-70,1,1", r"line 3, column 'a'.*not_heard=\[127\]"),
        ("a,b,x,y\n-60,-70,0,0\n0,-70,1,1", r"not_heard=\[0\]"),
        ("a,b,x,y\n-60 dBm,-70,0,0", "'-60 dBm' is not a number"),
        ("a,b,x,y\n-60,-70,,0", "line 2, column 'x'"),
        ("a,b,east,y\n-60,-70,0,0", "--data.x"),
        ("a,b,lon,lat\n-60,-70,-0.0671,39.9931", "degrees"),
        ("bssid,rssi,x,y\nab:cd,-70,0,0", "two or more access points"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_scans_to_locate_need_no_positions(tmp_path):
    (tmp_path / "t.csv").write_text("Tuesday\nB;other;A\n-70;-1;100\n")
    scans = read_scans(tmp_path / "t.csv", Conventions(), ["a", "b", "c"], "dbm")
    np.testing.assert_array_equal(scans.aligned("abc").rss_db, [[np.nan, -70, np.nan]])


def test_surveys_join_by_name():
    both = join([unplaced([[-1, -2]], ["b", "a"]), unplaced([[-3, np.nan]], ["b", "silent"])])
    assert both.access_points == ("a", "b")
    np.testing.assert_array_equal(both.rss_db, [[-2, -1], [np.nan, -3]])
