import h5py
import numpy as np
import pytest
import torch

from aoa_lightning.datamodules import jammer_base
from aoa_lightning.datamodules.jammer import JammerIQ, SimulatedJammer
from aoa_lightning.errors import InputError
from tests.datamodules.jammer_files import recording, write
from tests.fuzzing import fuzz


def train(data):
    return data.train_dataloader().columns


def test_no_circle_is_both_trained_on_and_tested():
    data = SimulatedJammer(spacing_m=2.0)
    parts = [set(data.labels.group[data.rows(p, whole=True)]) for p in ("train", "val", "test")]
    assert [len(part) for part in parts] == [14, 2, 4]
    assert len(set.union(*parts)) == 20


def test_channels_are_i0_q0_i1_q1(tmp_path):
    iq, table = recording()
    data = JammerIQ(write(tmp_path, iq, table))
    x = data.columns(np.array([5]))["x"][0]
    assert np.array_equal(x[2] + 1j * x[3], iq[5, 1])
    assert data.domains == ["3 walls", "1 wall"]
    assert JammerIQ(tmp_path, domains=["1 WALL"]).domains == ["1 wall"]


def test_other_ways_of_saving_give_the_same_data(tmp_path):
    iq, table = recording()
    expected = train(JammerIQ(write(tmp_path / "plain", iq, table)))
    (folder := tmp_path / "hdf5").mkdir()
    with h5py.File(folder / "iq.H5", "w") as file:
        file["run/iq"], file["positions"] = iq.astype(complex), np.zeros((len(iq), 3))
    renamed = table.rename(columns={"azimuth": "Bearing", "x": "X"})
    renamed.loc[1::2, "domain"] = renamed["domain"].str.upper()
    text = renamed.to_csv(sep=";", decimal=",", index=False)
    (folder / "labels.csv").write_text(f"Campaign\n\n{text}\n", encoding="utf-8-sig")
    torch.testing.assert_close(
        train(JammerIQ(folder, label_columns={"azimuth": "bearing"})), expected
    )
    write(tmp_path / "parts", iq[:99], table[:99], "day2")
    write(tmp_path / "parts", iq[99:], table[99:], "day10")
    torch.testing.assert_close(train(JammerIQ(tmp_path / "parts")), expected)


def test_groups_of_one_domain_each_are_split_within_it(tmp_path):
    iq, table = recording()
    table["group"] = table["domain"] + (table.index % 3).astype(str)
    data = JammerIQ(write(tmp_path, iq, table))
    for domain in data.domains:
        assert len(set(data.labels.group[data.rows("test", domain)])) == 1


def test_domains_that_share_only_some_groups(tmp_path):
    iq, table = recording()
    table["group"] = table.index % 3 + (table["domain"] == "1 wall")
    data = JammerIQ(write(tmp_path, iq, table))
    assert all(len(data.rows("test", domain)) for domain in data.domains)
    assert all(len(set(data.parts[data.labels.group == group])) == 1 for group in "0123")


@pytest.mark.parametrize(
    ("length", "options", "used"), [(1200, {}, 1024), (40, {}, 40), (40, {"samples": 16}, 16)]
)
def test_recordings_are_used_up_to_1024_samples(tmp_path, length, options, used):
    iq, table = recording()
    data = JammerIQ(write(tmp_path, np.tile(iq, length // 40), table), **options)
    assert data.model_args()["samples"] == train(data)["x"].shape[2] == used


def test_many_snapshots_are_read_batch_by_batch(tmp_path, monkeypatch):
    data = JammerIQ(write(tmp_path, *recording()))
    copied = list(data.val_dataloader())
    monkeypatch.setattr(jammer_base, "COPIED_BYTES", 0)
    assert isinstance(data.val_dataloader().columns["x"], jammer_base.Inputs)
    torch.testing.assert_close(list(data.val_dataloader()), copied)


def test_damaged_label_tables(tmp_path):
    iq, table = recording()
    table = table[:36].assign(domain="a", group=np.arange(36) % 3, los=1, stream="yes").round(2)
    write(tmp_path, iq[:36], table)
    fuzz(tmp_path / "hall.csv", lambda: train(JammerIQ(tmp_path)), count=60)


def test_bad_snapshots_are_counted_and_left_out(tmp_path, capsys):
    iq, table = recording()
    iq[3, 0, 0], iq[8, 2] = np.nan, 0
    data = JammerIQ(write(tmp_path, iq, table))
    assert np.flatnonzero(data.parts == "none").tolist() == [3, 8]
    assert f"2 of {len(iq)} snapshots" in capsys.readouterr().err


def in_radians(table):
    return table.assign(
        azimuth=np.radians(table["azimuth"]), elevation=np.radians(table["elevation"])
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda iq, t: (iq, t[:-1]), r"hall.csv has \d+ rows, but .*hall.npy has \d+ snapshots"),
        (lambda iq, t: (iq, t.drop(columns="azimuth")), "needs a column 'azimuth'"),
        (lambda iq, t: (iq, in_radians(t)), "radians"),
        (lambda iq, t: (iq, t.assign(elevation=120)), "line 2.*±90"),
        (lambda iq, t: (iq, t.assign(los="maybe")), "not a flag"),
        (lambda iq, t: (iq, t.assign(group="all")), "three groups"),
        (lambda iq, t: (iq, t.assign(domain=t.index)), "too small to split"),
        (lambda iq, t: (iq.real, t), "complex"),
        (lambda iq, t: (iq.transpose(0, 2, 1), t), "reorder its axes"),
        (lambda iq, t: (iq[..., :8], t), "8 samples per snapshot"),
        (lambda iq, t: (iq[:0], t), "no snapshots"),
    ],
)
def test_labels_and_recordings_that_do_not_fit(tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        train(JammerIQ(write(tmp_path, *spoil(*recording()))))


def test_missing_damaged_and_unpaired_files(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        JammerIQ(tmp_path / "none").fingerprint()
    path = write(tmp_path, *recording()) / "hall.npy"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        train(JammerIQ(tmp_path))
    np.save(tmp_path / "second.npy", recording()[0])
    with pytest.raises(InputError, match=r"second\.npy has 0 label tables"):
        JammerIQ(tmp_path).fingerprint()
