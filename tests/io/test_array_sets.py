import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.io.array_sets import manifest_entries, manifest_path, nokia_entries


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()


def test_nokia_tracks_come_in_both_layouts_with_parts_in_natural_order(tmp_path):
    touch(
        tmp_path, "t1_10.mat", "t1_2.mat", "t11/b_10.mat", "t11/b_2.mat", "t11/._b.mat", "t4_1.mat"
    )
    found = {e.track: ([p.name for p in e.files], e.region) for e in nokia_entries(tmp_path)}
    assert found == {
        "1": (["t1_2.mat", "t1_10.mat"], "NLoS"),
        "4": (["t4_1.mat"], "other"),
        "11": (["b_2.mat", "b_10.mat"], "LoS"),
    }
    assert nokia_entries(tmp_path, [4], {"4": "LoS"})[0].region == "LoS"
    with pytest.raises(InputError, match=r"t6/\*\.mat"):
        nokia_entries(tmp_path, [1, 6])


def test_a_spreadsheets_manifest_reads_like_a_plain_one(tmp_path):
    touch(tmp_path, "day/a.npy", "b_2.npy", "b_10.npy")
    (tmp_path / "plain.csv").write_text("file,track,region\nday/a.npy,01,LoS\nb_*.npy,Hall,NLoS\n")
    saved = "\ufeffFile;TRACK;Region\r\n\r\nday\\a.npy;01;LOS\r\n;;\r\nb_*.npy; Hall ;nlos\r\n"
    (tmp_path / "Manifest.CSV").write_text(saved, encoding="utf-8")
    entries = manifest_entries(manifest_path(tmp_path))
    assert entries == manifest_entries(tmp_path / "plain.csv")
    assert [entry.track for entry in entries] == ["01", "Hall"]
    assert [path.name for path in entries[1].files] == ["b_2.npy", "b_10.npy"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.npy,1,x\ngone.npy,2,x", "gone.npy.*is not a file"),
        ("a.npy,1,x\n./a.npy,2,x", "listed twice"),
        ("a.npy,1,x\nb.npy,1,y", "differs from an earlier row"),
        ("a.npy,1,x\nb.npy,2,", "blank"),
    ],
)
def test_a_faulty_manifest_names_its_line(tmp_path, rows, message):
    touch(tmp_path, "a.npy", "b.npy")
    (tmp_path / "m.csv").write_text(f"file,track,region\n{rows}\n")
    with pytest.raises(InputError, match=f"line 3.*{message}"):
        manifest_entries(tmp_path / "m.csv")
