"""Damaged, oversized and awkward input to the commands that every study shares."""

import shutil

import numpy as np
import pandas as pd
import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.io.arrays import load_arrays, save_arrays
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.io.yamls import read_yaml
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.studies import make_job
from tests.fuzzing import capped, damaged, fuzz
from tests.runs.support import TOY

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture
def done(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "a run – 实验")


def test_damaged_configurations(done):
    path = done / "config.yaml"
    fuzz(path, lambda: make_job(read_config(str(path))), 100)


def test_damaged_array_files(tmp_path):
    path, weights = tmp_path / "model.npz", np.arange(50.0)
    save_arrays(path, {"weights": weights}, {"kind": "linear"})

    def read():
        arrays, meta = load_arrays(path)
        assert meta == {"kind": "linear"}
        np.testing.assert_array_equal(arrays["weights"], weights)

    fuzz(path, read)


def test_a_damaged_checkpoint_is_refused_or_unchanged(done):
    path = done / "models/model.ckpt"
    good = load_module(path).state_dict()

    def read():
        state = load_module(path).state_dict()
        assert all(state[key].equal(good[key]) for key in good)

    fuzz(path, read, 100)


@pytest.mark.parametrize("name", ["run.json", "summary.json", "config.yaml", "metrics.csv"])
def test_a_damaged_run_folder_gets_one_line(aoa, done, tmp_path, capsys, monkeypatch, name):
    np.save(tmp_path / "x.npy", np.zeros((2, 4), "f4"))
    monkeypatch.setattr("aoa_lightning.runs.report._save", lambda *_: "")
    commands = [("gather", done, f"--out={tmp_path}/all")]
    commands += [("predict", done, tmp_path / "x.npy", f"--out={tmp_path}/p.csv")]
    if name == "run.json":
        commands = [("run", TOY, "--lr=0.5", f"--out={done}")]
    for content in damaged((done / name).read_bytes(), 25):
        (done / name).write_bytes(content)
        for command in commands:
            status, lines = aoa(*command), capsys.readouterr().err.splitlines()
            assert status == 0 or (status == 2 and len(lines) == 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LAUGHS, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 2000, "not valid YAML"),
        ("a: 2027-13-01", "not valid YAML"),
    ],
    ids=["doubling", "endless", "deep", "date"],
)
def test_yaml_that_would_explode_is_refused(tmp_path, content, cause):
    (tmp_path / "x.yaml").write_text(content)
    with capped(), pytest.raises(InputError, match=cause):
        read_yaml(tmp_path / "x.yaml")


def test_a_recording_named_as_the_configuration_is_not_read(tmp_path):
    with (tmp_path / "track.mat").open("wb") as file:
        file.truncate(50 << 30)
    with capped(), pytest.raises(InputError, match="over 1 MiB"):
        read_config(str(tmp_path / "track.mat"))


@pytest.mark.parametrize("text", ["#1", "a: b", "run #2", "[x", "007", "=1+1"])
def test_a_name_stays_text(text):
    assert make_job(read_config(TOY), [f"--wandb.name={text}"]).wandb.name == text


def test_only_formulas_are_quoted(tmp_path):
    labels = ["=1+1", "-3.5", "+a", None, "<b>"]
    table = pd.DataFrame({"=a": labels, "b": pd.Categorical(labels), "c": [-1, "@x", 2, 3, 4]})
    write_csv(tmp_path / "t.csv", table)
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        *("'=a,b,c", "'=1+1,'=1+1,-1", "-3.5,-3.5,'@x", "'+a,'+a,2", ",,3", "<b>,<b>,4")
    ]
    assert table["=a"][0] == "=1+1"


def test_labels_in_any_script_make_no_noise(aoa, tmp_path, recwarn):
    assert aoa("run", TOY, r"--note=北门 $\bad$ ℃", "--epochs=1", f"--out={tmp_path}/实验 1") == 0
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
