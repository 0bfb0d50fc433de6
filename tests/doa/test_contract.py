"""What every estimator promises, on every device."""

import numpy as np
import pytest

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from tests.doa import reference
from tests.doa.reference import covariance, line, record

pytestmark = pytest.mark.parametrize("method", doa.METHODS)

# In theory, ESPRIT is sqrt(M (M + 1) / 6 (M - 1)) from the bound.
EFFICIENCY = {"esprit": 1.9, "esprit_ls": 1.9}
SCENES = {
    "two elements": (2, [25.0], 10),
    "low SNR": (16, [-31.0], -15),
    "noise alone": (8, [0.0], -60),
    "close eigenvalues": (16, [-30.0, 0.0, 30.0], 10),
    "close sources": (8, [10.0, 12.0], 30),
    "near endfire": (12, [-20.0, 84.0], 20),
    "all but one": (5, [-50.0, -15.0, 15.0, 50.0], 20),
    "64 elements": (64, [-40.0, 3.0, 4.5], 0),
}


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("scene", SCENES)
def test_agrees_with_the_float64_textbook(method, scene, dtype, device):
    size, angles, snr_db = SCENES[scene]
    x = record(line(size), angles, snr_db=snr_db, batch=(3,)).astype(dtype)
    cov = device.put(doa.covariance(x))
    found = doa.METHODS[method](cov, doa.ULA(size), num_sources=len(angles))
    expected = [getattr(reference, method)(c, len(angles)) for c in covariance(x)]
    tolerance = 0.02 if dtype == np.complex64 else 0.001
    np.testing.assert_allclose(device.get(found.angles_deg), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("batch", [(), (0,), (1,), (2, 0), (3, 1, 5)])
def test_any_batch_shape(method, batch, device):
    cov = device.put(covariance(record(line(8), [40, -25], batch=batch)))
    found = doa.METHODS[method](cov, doa.ULA(8), 2)
    assert type(found.angles_deg) is type(found.valid) is type(cov)
    assert found.angles_deg.shape == found.valid.shape == (*batch, 2)
    assert found.elevation_deg is None
    assert device.get(found.valid).all()
    assert (abs(device.get(found.angles_deg) - [-25, 40]) < 1).all()


@pytest.mark.parametrize("count", [1, 2])
def test_a_bad_item_is_invalid_and_alone(method, count, device):
    cov = covariance(record(line(8), [-25, 40][:count], batch=(11,))).astype(np.complex64)
    clean = device.get(doa.METHODS[method](device.put(cov), doa.ULA(8), count).angles_deg)
    cov[1, 0, 5], cov[3, 2, 2], cov[4], cov[8], cov[9] = np.nan, np.inf, 0, np.eye(8), -cov[9]
    found = doa.METHODS[method](device.put(cov), doa.ULA(8), count)
    angles, valid = device.get(found.angles_deg), device.get(found.valid)
    assert np.flatnonzero(~valid.any(axis=1)).tolist() == [1, 3, 4, 8, 9]
    np.testing.assert_array_equal(np.isnan(angles), ~valid)
    np.testing.assert_array_equal(angles[valid], clean[valid])


def test_samples_do_not_pass_for_a_covariance(method, device):
    x = record(line(8), 20, snapshots=8, batch=(20,))
    assert not device.get(doa.METHODS[method](device.put(x), doa.ULA(8)).valid).any()


def test_a_counted_number_of_sources_can_be_passed_on(method):
    cov = covariance(record(line(8), [-25, 40]))
    found = doa.METHODS[method](cov, doa.ULA(8), doa.count_sources(cov, 200))
    np.testing.assert_allclose(found.angles_deg, [-25, 40], atol=1)


def test_a_large_batch_equals_its_items(method):
    cov = covariance(record(line(6), [-25, 40], snr_db=0, snapshots=20, batch=(301,)))
    cov.flags.writeable = False
    together = doa.METHODS[method](cov, doa.ULA(6), 2).angles_deg
    for item in (0, 150, 300):
        alone = doa.METHODS[method](cov[item], doa.ULA(6), 2).angles_deg
        np.testing.assert_allclose(together[item], alone, atol=1e-9)


def test_the_most_sources_that_the_largest_array_allows(method, device):
    angles = np.degrees(np.arcsin(np.linspace(-0.97, 0.97, 63)))
    a = reference.response(line(64), angles)
    cov = a @ a.conj().T + 0.01 * np.eye(64)
    found = device.get(doa.METHODS[method](device.put(cov), doa.ULA(64), 63).angles_deg)
    assert found.shape == (63,)
    if method != "bartlett":  # whose beams merge
        np.testing.assert_allclose(found, angles, atol=0.02)


def test_rmse_is_near_the_bound(method):
    x = record(line(16), 20.0, snr_db=10, batch=(600,), seed=1).astype(np.complex64)
    angles = doa.METHODS[method](doa.covariance(x), doa.ULA(16)).angles_deg
    ratio = np.sqrt(np.mean((angles - 20) ** 2)) / doa.cramer_rao_deg(doa.ULA(16), 20, 10, 200)[0]
    assert 0.9 < ratio < EFFICIENCY.get(method, 1.2)


def test_a_line_in_any_direction_and_order(method):
    order = [3, 0, 5, 1, 7, 2, 6, 4]
    positions = np.outer(order, [0.45, 0, 0]) + np.array([1, 2, 3])
    array = doa.Array(0.1 * positions, doa.arrays.SPEED_OF_LIGHT_M_S / 0.1)
    found = doa.METHODS[method](covariance(record(positions, [60, 130])), array, 2)
    np.testing.assert_allclose(found.angles_deg, [60, 130], atol=0.7)


def test_wrong_arguments_are_named(method):
    cov, estimator = np.eye(8, dtype=complex), doa.METHODS[method]
    for cause, args in {
        r"\[\.\.\., 4, 4\].*\(8, 8\)": (cov, doa.ULA(4)),
        "doa.Array": (cov, 8),
        "num_sources": (cov, doa.ULA(8), 0),
        "complex": (cov.real, doa.ULA(8)),
    }.items():
        with pytest.raises(InputError, match=cause):
            estimator(*args)
