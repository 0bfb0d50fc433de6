import tracemalloc

import h5py
import numpy as np
import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.io import snapshot_files
from aoa_lightning.io.snapshot_files import SnapshotFile, find_pairs, read_snapshots
from aoa_lightning.io.snapshots import usable
from tests.fuzzing import capped, fuzz

IQ = np.random.default_rng(0).integers(-99, 99, (11, 4, 20, 2)).astype("f4").view("c8")[..., 0]


def read(*paths, samples=16):
    return read_snapshots([SnapshotFile(path, 4) for path in paths], samples)


def save(path, iq, **options):
    if path.suffix == ".npy":
        np.save(path, iq)
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("iq", data=iq, **options)
    return path


def paired(kind):
    return np.rec.fromarrays([IQ.real, IQ.imag], [("real", kind), ("imag", kind)])


@pytest.mark.parametrize(
    ("name", "iq", "options"),
    [
        ("a.npy", IQ, {}),
        ("a.npy", np.asfortranarray(IQ), {}),
        ("a.npy", IQ.astype(">c16"), {}),
        ("a.npy", paired("i2"), {}),
        ("a.h5", IQ.astype(">c8"), {}),
        ("a.h5", paired("f8"), {"compression": "gzip", "chunks": (3, 1, 7)}),
        ("a.h5", paired("i2"), {"compression": "lzf"}),
    ],
)
def test_every_way_of_storing_in_blocks(tmp_path, monkeypatch, name, iq, options):
    monkeypatch.setattr(snapshot_files, "BLOCK_BYTES", 2000)
    path, one = save(tmp_path / name, iq, **options), save(tmp_path / f"one{name}", IQ[5])
    assert read(path).dtype == np.complex64
    np.testing.assert_array_equal(read(path), IQ[..., :16])
    np.testing.assert_array_equal(read(path, one), IQ[[*range(11), 5], :, :16])


def test_hdf5_axes_are_those_that_h5py_shows(tmp_path):
    with h5py.File(save(tmp_path / "a.h5", paired("f4")), "r+") as file:
        file["iq"].attrs["MATLAB_class"] = "single"
    np.testing.assert_array_equal(read(tmp_path / "a.h5"), IQ[..., :16])


@pytest.mark.parametrize(("files", "kind", "copies"), [(1, "c8", 0.1), (3, "c16", 1.3)])
def test_snapshots_are_held_at_most_once(tmp_path, monkeypatch, files, kind, copies):
    monkeypatch.setattr(snapshot_files, "BLOCK_BYTES", 2**17)
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", kind, (50, 4, 122_880)).flush()
    tracemalloc.start()
    crop = read(*[tmp_path / "a.npy"] * files, samples=1024)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert crop.shape == (50 * files, 4, 1024)
    assert peak < copies * crop.nbytes


def test_more_than_fits_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot_files, "_memory_bytes", lambda: 1000)
    assert len(read(save(tmp_path / "a.npy", IQ))) == len(IQ)
    with pytest.raises(InputError, match="more than this machine has"):
        read(save(tmp_path / "a.h5", IQ))


@pytest.mark.parametrize("shape", [(10**12, 4, 16), (10**5, 4, 1024), (1, 4, 10**12)])
def test_a_header_that_claims_more_than_the_file_holds(tmp_path, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("iq", shape, "c8", chunks=(1, 4, 16), compression="gzip")
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<c8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    for name in ("a.h5", "a.npy"):
        with capped(), pytest.raises(InputError, match="damaged"):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options"), [("a.npy", {}), ("a.h5", {}), ("a.h5", {"compression": "gzip"})]
)
def test_damaged_files(tmp_path, name, options):
    path = save(tmp_path / name, IQ, **options)
    fuzz(path, lambda: usable(read(path)), count=100)


def test_names_that_sort_alike_keep_their_own_tables(tmp_path):
    for name in ("day1.npy", "day01.csv", "day01.npy", "DAY1.csv", "day001.h5", "day001.xlsx"):
        (tmp_path / name).touch()
    assert [a.stem == b.stem.lower() for a, b in find_pairs(tmp_path)] == [True] * 3
