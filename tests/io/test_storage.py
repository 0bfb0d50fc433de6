import h5py
import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.io.recording import from_array, join_in_time
from aoa_lightning.io.storage import Storage
from tests.recordings import noise, save_sigmf, save_v5, save_v73

CSI = Storage(key="Hd_all", axes=["antenna", "subcarrier", "time"])


def everything(storage, *paths):
    recording = storage.open(paths)
    return recording.read(0, recording.shape[2])


def save_npy(path, samples):
    np.save(path, samples)
    return path


def save_npz(path, samples):
    np.savez_compressed(path, Hd_all=samples)
    return path


def save_hdf5(path, samples):
    with h5py.File(path, "w") as file:
        file["Hd_all"] = samples
    return path


WRITERS = {
    "a.npy": save_npy,
    "a.npz": save_npz,
    "a.h5": save_hdf5,
    "v5.mat": save_v5,
    "v73.MAT": save_v73,
    "double.mat": lambda path, x: save_v73(path, x.astype(complex)),
    "gzip.mat": lambda path, x: save_v73(path, x, chunks=(3, 1, 3), compression="gzip"),
    "shuffled.mat": lambda path, x: save_v73(path, x, compression="gzip", shuffle=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_cube_is_never_transposed(tmp_path, name):
    cube = noise(4, 4, 4)
    recording = CSI.open([WRITERS[name](tmp_path / name, cube)])
    np.testing.assert_array_equal(recording.read(0, 4), cube)
    np.testing.assert_array_equal(recording.read(1, 3), cube[..., 1:3])
    assert recording.read(0, 4).dtype == np.complex64


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_truncated_file_is_named_in_one_line(tmp_path, name, kept):
    path = WRITERS[name](tmp_path / name, noise(4, 4, 100))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=name) as caught:
        everything(CSI, path)
    assert "\n" not in str(caught.value)


def test_a_missing_file_a_wrong_key_wrong_axes_and_real_samples_say_so(tmp_path):
    with pytest.raises(InputError, match=r"gone\.mat does not exist"):
        CSI.open([tmp_path / "gone.mat"])
    with pytest.raises(InputError, match=r"a\.mat has no array 'Hd_all'; it holds H"):
        CSI.open([save_v5(tmp_path / "a.mat", noise(4, 4, 4), key="H")])
    with pytest.raises(InputError, match=r"shape \(4, 9\), which does not fit axes"):
        CSI.open([save_npy(tmp_path / "a.npy", noise(4, 9))])
    with pytest.raises(InputError, match="angles need phases"):
        everything(CSI, save_v5(tmp_path / "b.mat", noise(4, 4, 4).real))


def test_axes_and_iq_order_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match="does not fit axes"):
        Storage().open([save_npy(tmp_path / "a.npy", noise(4, 99))])
    with pytest.raises(InputError, match="iq_order"):
        Storage(axes=["time", "antenna", "iq"], raw_dtype="int16", raw_shape=[-1, 4, 2])
    with pytest.raises(InputError, match="raw_shape"):
        Storage(axes=["time", "antenna"], raw_dtype="complex64")


@given(
    axes=st.permutations(["row", "antenna", "subcarrier", "frame", "time", "iq"]), data=st.data()
)
def test_any_order_of_axes_reads_the_same(tmp_path_factory, axes, data):
    natural = ["row", "antenna", "subcarrier", "frame", "time", "iq"]
    samples = noise(2, 3, 2, 3, 5)
    pairs = np.stack([samples.imag, samples.real], -1).transpose([natural.index(a) for a in axes])
    path = save_npy(tmp_path_factory.mktemp("axes") / "a.npy", pairs)
    start = data.draw(st.integers(0, 14))
    stop = data.draw(st.integers(start + 1, 15))
    found = Storage(axes=axes, iq_order="qi").open([path]).read(start, stop)
    np.testing.assert_array_equal(found, samples.reshape(6, 2, 15)[..., start:stop])


@given(lengths=st.lists(st.integers(1, 5), min_size=1, max_size=5), data=st.data())
def test_joined_parts_read_as_one(lengths, data):
    samples = noise(2, 1, sum(lengths))
    parts = [from_array(part) for part in np.split(samples, np.cumsum(lengths)[:-1], axis=2)]
    start = data.draw(st.integers(0, sum(lengths) - 1))
    stop = data.draw(st.integers(start + 1, sum(lengths)))
    np.testing.assert_array_equal(
        join_in_time(parts, "all").read(start, stop), samples[..., start:stop]
    )


def test_doubles_that_matlab_stored_as_bytes_are_not_offset_binary(tmp_path):
    path = save_v5(tmp_path / "a.mat", np.array([[[55, 176]]], "u1"))
    content = bytearray(path.read_bytes())
    content[144] = 6  # the class becomes double, and the stored type stays uint8
    path.write_bytes(content)
    storage = Storage(key="Hd_all", axes=["antenna", "time", "iq"], iq_order="iq")
    assert everything(storage, path).item() == 55 + 176j


def test_a_compressed_array_that_was_never_written_is_silent(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("Hd_all", (4, 2, 40), "c8", compression="gzip")
    assert not everything(CSI, path).any()


def test_raw_bytes_are_offset_binary_and_a_short_file_is_refused(tmp_path):
    storage = Storage(
        axes=["time", "antenna", "iq"], iq_order="iq", raw_dtype="uint8", raw_shape=[-1, 2, 2]
    )
    (path := tmp_path / "a.cu8").write_bytes(bytes([255, 0, 128, 127]))
    assert everything(storage, path).ravel().tolist() == [127.5 - 127.5j, 0.5 - 0.5j]
    path.write_bytes(bytes(5))
    with pytest.raises(InputError, match=r"a\.cu8 has 5 bytes"):
        storage.open([path])


def test_sigmf_as_pair_archive_and_collection(tmp_path):
    samples = noise(3, 50)
    meta = save_sigmf(tmp_path / "all", samples)
    sigmf.fromfile(meta).archive(tmp_path / "packed.sigmf")
    names = [save_sigmf(tmp_path / f"ch{i}", samples[i : i + 1]).name for i in range(3)]
    sigmf.SigMFCollection(names, base_path=tmp_path).tofile(tmp_path / "set.sigmf-collection")
    for name in ("all.sigmf-meta", "all.sigmf-data", "packed.sigmf", "set.sigmf-collection"):
        np.testing.assert_array_equal(
            Storage().open([tmp_path / name]).read(5, 20)[:, 0], samples[:, 5:20]
        )
    data = meta.with_suffix(".sigmf-data")
    assert Storage().open([data, meta]).shape == (3, 1, 50)
    data.write_bytes(data.read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        Storage().open([meta])
    data.unlink()
    with pytest.raises(InputError, match=r"all\.sigmf-meta"):
        Storage().open([meta])
