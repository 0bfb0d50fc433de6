import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning import doa
from aoa_lightning.doa import windows
from aoa_lightning.errors import InputError
from tests.doa import reference
from tests.doa.reference import gaussian, line, record

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "antennas last": lambda x: np.ascontiguousarray(x.mT).mT,
    "strided and reversed": lambda x: np.repeat(x[:, ::-1], 2, axis=-1)[:, ::-1, ::2],
}


def each_window(x, window, hop):
    starts = range(0, x.shape[-1] - window + 1, hop)
    return np.stack([reference.covariance(x[..., s : s + window]) for s in starts], axis=-3)


@given(
    size=st.integers(1, 64),
    window=st.integers(1, 300),
    hop=st.integers(1, 300),
    spare=st.integers(0, 150),
    layout=st.sampled_from(list(LAYOUTS)),
    dtype=st.sampled_from(["c8", "c16", ">c8"]),
)
def test_windows_of_any_shape_and_layout(size, window, hop, spare, layout, dtype):
    x = gaussian(np.random.default_rng(0), 2, size, window + spare).astype(dtype)
    cov = doa.windowed_covariance(LAYOUTS[layout](x), window, hop)
    assert cov.itemsize == x.itemsize
    tolerance = 1e-5 if x.itemsize == 8 else 1e-13
    np.testing.assert_allclose(cov, each_window(x, window, hop), atol=tolerance)
    np.testing.assert_array_equal(cov, cov.conj().mT)


@pytest.mark.parametrize("layout", ["C", "Fortran"])
@pytest.mark.parametrize(("size", "dtype"), [(3, "c8"), (16, "c8"), (21, "c16"), (64, "c8")])
@pytest.mark.parametrize(("window", "hop"), [(300, 300), (140, 70), (50, 23), (20, 90)])
def test_windows_on_each_device(size, dtype, layout, window, hop, device):
    x = gaussian(np.random.default_rng(0), 2, size, 300).astype(dtype)
    cov = device.get(doa.windowed_covariance(device.put(LAYOUTS[layout](x)), window, hop))
    np.testing.assert_allclose(cov, each_window(x, window, hop), atol=1e-5)


def test_a_nan_or_a_burst_touches_only_its_own_windows(device):
    x = gaussian(np.random.default_rng(0), 3, 400).astype(np.complex64)
    x[0, 100], x[1, 250] = np.nan, 1e12
    cov = device.get(doa.windowed_covariance(device.put(x), 60, 7))
    np.testing.assert_allclose(cov, each_window(x, 60, 7), rtol=1e-4, atol=1e-5)


def test_a_long_window_keeps_its_digits(device):
    x = (1 + 0.01 * gaussian(np.random.default_rng(0), 3, 300_000)).astype(np.complex64)
    cov = device.get(doa.covariance(device.put(x)))
    np.testing.assert_allclose(cov, reference.covariance(x), rtol=3e-7)


@pytest.mark.parametrize("threads", ["1", "3", "16"])
@pytest.mark.parametrize("shape", [(1, 8, 100_000), (230, 16, 700)])
@pytest.mark.parametrize("layout", ["C", "Fortran"])
def test_any_split_over_threads(shape, layout, threads, monkeypatch):
    monkeypatch.setenv("AOA_NUM_THREADS", threads)
    x = np.random.default_rng(0).random((*shape, 2), np.float32).view(np.complex64)[..., 0]
    cov = doa.windowed_covariance(LAYOUTS[layout](x), 300, 200)
    assert abs(cov - each_window(x, 300, 200)).max() < 1e-5


@pytest.mark.parametrize("method", ["music", "esprit"])
@pytest.mark.parametrize("layout", ["C", "Fortran"])
def test_features_are_row_major_across_chunks(method, layout, device, monkeypatch):
    monkeypatch.setattr(windows, "_CHUNK_ENTRIES", dict.fromkeys([False, True], 3 * 6 * 256))
    angles = np.array([[-50, -30, -10], [5, 25, 45]])
    rows = [np.stack([record(line(16), a, snapshots=430) for a in row], axis=1) for row in angles]
    csi = LAYOUTS[layout](np.concatenate(rows).astype(np.complex64))
    csi[20, 1, 120] = np.nan
    found = device.get(doa.aoa_features(device.put(csi), 2, 100, 50, method))
    expected = np.tile(angles.ravel().astype(float), (7, 1))
    expected[1:3, 4] = np.nan
    np.testing.assert_allclose(found, expected, atol=0.3)
    last = getattr(reference, method)(reference.covariance(csi[16:, 2, 300:400]), 1)
    assert found[-1, -1] == pytest.approx(last[0], abs=1e-3)


def test_features_of_a_read_only_map_with_its_own_array(tmp_path):
    np.save(tmp_path / "csi.npy", record(line(4, 0.9), [-10, 20])[:, None])
    csi = np.load(tmp_path / "csi.npy", mmap_mode="r")
    angles = doa.aoa_features(csi, 1, 100, 100, array=doa.ULA(4, 0.9, (-30, 30)), num_sources=2)
    np.testing.assert_allclose(angles, [[-10, 20]] * 2, atol=0.5)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((64, 5, 100), {}, "window=2000 is longer than the 100"),
        ((2000, 5, 64), {}, r"\(2000, 5, 64\).*swapped"),
        ((62, 5, 2000), {}, "rows=4"),
        ((64, 2000), {}, "subcarriers"),
        ((64, 1, 2000), {"hop": 0}, "hop"),
        ((64, 1, 2000), {"method": "beam"}, "music, esprit"),
        ((64, 1, 2000), {"array": doa.ULA(64)}, "one row"),
        ((64, 2, 2000), {"subcarrier_mask": [True]}, "2 booleans"),
        ((64, 1, 2000), {"device": "tpu"}, "auto, cpu, cuda"),
    ],
)
def test_wrong_feature_arguments_are_named(shape, options, cause):
    with pytest.raises(InputError, match=cause):
        doa.aoa_features(np.zeros(shape, np.complex64), **options)


def test_pool_leaves_out_what_is_not_finite(device):
    cov = reference.covariance(gaussian(np.random.default_rng(0), 2, 3, 4, 9)).astype("c8")
    cov[0, 1, 2, 2] = cov[1] = np.nan
    pooled = device.get(doa.pool(device.put(cov)))
    assert pooled.dtype == np.complex64
    np.testing.assert_allclose(pooled[0], cov[0, ::2].mean(axis=0), atol=1e-6)
    assert np.isnan(pooled[1]).all()
