"""Arrays of every shape, in one angle and in two."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from aoa_lightning import doa
from aoa_lightning.doa.arrays import UNIT_CARRIER_HZ
from aoa_lightning.errors import InputError
from tests.doa.reference import covariance, line, record, response

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]) * 0.473
TILTED = Rotation.from_euler("y", 25, degrees=True).apply(doa.UCA(7, 0.5).positions_wavelengths)
ARRAYS = {
    "square": doa.Array(SQUARE, UNIT_CARRIER_HZ),
    "circle": doa.UCA(8, 0.6),
    "panel": doa.URA(3, 4),
    "tilted": doa.Array(TILTED, UNIT_CARRIER_HZ),
    "cloud": doa.Array(np.random.default_rng(0).random((9, 3)), UNIT_CARRIER_HZ),
}


def miss_deg(found, azimuth_deg, elevation_deg):
    u, v = doa.direction(*found), doa.direction(azimuth_deg, elevation_deg)
    return np.degrees(np.linalg.norm(u - v, axis=-1))


def test_the_documented_phases():
    m = np.arange(8)
    expected = np.exp(-2j * np.pi * 0.4 * m * np.sin(np.radians(25)))
    np.testing.assert_allclose(doa.ULA(8, 0.4).steering(25), expected, atol=1e-12)
    np.testing.assert_allclose(
        ARRAYS["square"].steering(70, 30), response(SQUARE, 70, 30)[:, 0], 1e-6
    )


@pytest.mark.parametrize("method", ["music", "bartlett", "capon"])
@pytest.mark.parametrize("name", ARRAYS)
def test_two_sources_in_two_angles(name, method, device):
    array, count = ARRAYS[name], 1 if method == "bartlett" else 2
    az, el = [-60, 50][:count], [20, 55][:count]
    cov = covariance(record(array.positions_m, az, el, snr_db=45, batch=(2,)))
    found = doa.METHODS[method](device.put(cov), array, count)
    assert miss_deg(map(device.get, (found.angles_deg, found.elevation_deg)), az, el).max() < 0.6


@given(st.floats(-180, 180), st.floats(0, 90) | st.sampled_from([0, 0.5, 89.9, 90]))
def test_any_direction_from_horizon_to_zenith(az, el):
    for array in (ARRAYS["square"], ARRAYS["circle"], ARRAYS["cloud"]):
        found = doa.music(covariance(array.steering(az, el)[:, None]), array)
        assert miss_deg((found.angles_deg, found.elevation_deg), az, el) < 0.02


@pytest.mark.parametrize("name", ["square", "panel", "cloud"])
def test_no_direction_beats_the_peak_in_heavy_noise(name, device):
    array = ARRAYS[name]
    covs = covariance(record(array.positions_m, 30, 40, snr_db=-20, snapshots=30, batch=(12,)))
    found = doa.music(device.put(covs), array)
    peaks = np.hstack([device.get(found.angles_deg), device.get(found.elevation_deg)])
    limits = [array.sector_deg, array.elevation_deg]
    everywhere = array.steering(*np.ix_(*(np.linspace(*pair, 120) for pair in limits)))
    for vector, peak in zip(np.linalg.eigh(covs)[1][..., -1].conj(), peaks, strict=True):
        assert abs(array.steering(*peak) @ vector) > abs(everywhere @ vector).max() - 1e-6
        polished = minimize(lambda p, v=vector: -abs(array.steering(*p) @ v), peak, bounds=limits)
        assert miss_deg(peak, *polished.x) < 0.02


def test_a_ridge_near_the_pole_does_not_crowd_out_another_source(device):
    array, az, el = doa.URA(2, 3), [24.2, 59.6], [24.5, 87.1]
    a = response(array.positions_m, az, el)
    found = doa.music(device.put(a @ a.conj().T + 1e-3 * np.eye(6)), array, 2)
    assert miss_deg(map(device.get, (found.angles_deg, found.elevation_deg)), az, el).max() < 0.02


def test_64_scattered_elements(device):
    array = doa.Array(4 * np.random.default_rng(0).random((64, 3)), UNIT_CARRIER_HZ)
    az, el = [-100, 40], [-30, 55]
    cov = covariance(record(array.positions_m, az, el, batch=(2,)))
    cov[1, 0, 0] = np.nan
    found = doa.music(device.put(cov), array, 2)
    angles = device.get(found.angles_deg)[0], device.get(found.elevation_deg)[0]
    assert miss_deg(angles, az, el).max() < 0.05
    assert not device.get(found.valid)[1].any()


@pytest.mark.parametrize("method", ["music", "bartlett", "capon"])
@pytest.mark.parametrize("array", [doa.ULA(6), ARRAYS["tilted"]])
def test_a_scan_without_a_table_finds_the_same_peaks(array, method, device, monkeypatch):
    array = doa.Array(array.positions_m / 10, 10 * UNIT_CARRIER_HZ)
    frequencies_hz = array.carrier_hz * np.array([0.8, 0.9, 1])
    scenes = [array.positions_m * f / UNIT_CARRIER_HZ for f in frequencies_hz]
    cov = np.stack([covariance(record(p, [-50, 30], 20, 5, batch=(3,))) for p in scenes], axis=1)
    cov[0, 1], cov[2] = np.nan, 0

    def angles(cov):
        found = doa.wideband(device.put(cov), array, frequencies_hz, 2, method=method)
        return device.get(found.angles_deg)

    expected = angles(cov)
    monkeypatch.setattr("aoa_lightning.doa.grid.Grid.has_table", False)
    monkeypatch.setattr("aoa_lightning.doa.search._HEIGHTS", 5000)
    np.testing.assert_allclose(angles(cov), expected, atol=1e-4)
    assert np.isfinite(expected[:2, 0]).all()
    assert angles(cov[:0]).shape == (0, 2)


@pytest.mark.parametrize("method", ["music", "esprit", "root_music"])
def test_a_source_outside_the_sector_leaves_no_side_lobe(method, device):
    array, estimate = doa.ULA(8, sector_deg=(-30, 30)), doa.METHODS[method]
    alone = estimate(device.put(covariance(record(line(8), 50))), array)
    assert not device.get(alone.valid).any()
    both = estimate(device.put(covariance(record(line(8), [-25, 70]))), array, 2)
    np.testing.assert_allclose(device.get(both.angles_deg), [-25, np.nan], atol=0.3)


def test_a_circle_in_azimuth_alone_wraps_round(device):
    array, angles = doa.UCA(5, 0.4, elevation_deg=0), [-179.9, -40.0]
    found = doa.music(device.put(covariance(response(array.positions_m, angles))), array, 2)
    assert found.elevation_deg is None
    np.testing.assert_allclose(device.get(found.angles_deg), angles, atol=1e-3)


def test_a_view_chooses_side_and_range():
    below = doa.Array(SQUARE, UNIT_CARRIER_HZ, sector_deg=(0, 360), elevation_deg=(-90, 0))
    found = doa.music(covariance(response(SQUARE, -100, -35)), below)
    assert (*found.angles_deg, *found.elevation_deg) == pytest.approx((260, -35), abs=1e-3)
    behind = doa.music(covariance(response(line(6), 150)), doa.ULA(6, sector_deg=(90, 270)))
    assert behind.angles_deg == pytest.approx([150], abs=1e-3)
    raised = doa.esprit(covariance(response(line(6), 30, 50)), doa.ULA(6, elevation_deg=50))
    assert raised.angles_deg == pytest.approx([30], abs=1e-3)


def test_an_uneven_line_has_music_but_no_esprit():
    positions = np.outer([0, 0.37, 0.9, 1.71, 2.2], [0, -1, 0])
    array, cov = doa.Array(positions, UNIT_CARRIER_HZ), covariance(response(positions, [-20, 44]))
    assert doa.music(cov, array, 2).angles_deg == pytest.approx([-20, 44], abs=1e-3)
    with pytest.raises(InputError, match="evenly spaced"):
        doa.esprit(cov, array)


def test_a_wide_rectangle_works_within_a_view():
    array = doa.URA(3, 3, 0.9, sector_deg=(-30, 30), elevation_deg=(-30, 30))
    found = doa.music(covariance(response(array.positions_m, 25, -20)), array)
    assert miss_deg((found.angles_deg, found.elevation_deg), 25, -20) < 1e-3


def test_a_channel_map_restores_the_order(device):
    channels = [2, 0, 3, 1]
    x = np.empty((4, 200), complex)
    x[channels] = record(line(4), 20)
    found = doa.music(doa.map_channels(device.put(covariance(x)), channels), doa.ULA(4))
    assert device.get(found.angles_deg) == pytest.approx([20], abs=0.3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: doa.ULA(1), "2 to 64"),
        (lambda: doa.ULA(10**9), "2 to 64"),
        (lambda: doa.ULA(8, -1), "spacing_wavelengths"),
        (lambda: doa.ULA(8, sector_deg=(30, -30)), "ascending"),
        (lambda: doa.ULA(8, sector_deg=(0, 180)), "front and back"),
        (lambda: doa.ULA(8, elevation_deg=(0, 90)), "both azimuth and elevation"),
        (lambda: doa.ULA(8).subset([0, 2, 4]), "grating lobes"),
        (lambda: doa.ULA(8).subset([0, 0]), "distinct"),
        (lambda: doa.URA(3, 3, 0.8), "grating lobes"),
        (lambda: doa.UCA(6, 0.5, elevation_deg=(-90, 90)), "two sides"),
        (lambda: doa.Array(np.zeros((3, 5)), 1e9), r"\[N, 3\]"),
        (lambda: doa.Array(np.zeros((4, 3)), 1e9), "one point"),
        (lambda: doa.Array(0.1 * line(8), 2.4), "in Hz"),
        (lambda: doa.Array(0.1 * line(8), 2400), "in Hz"),
        (lambda: doa.Array([[0, 0, 0], [0, 0, 0.1]], 1e9), "vertical"),
        (lambda: doa.Array([[0, 0], [np.nan, 1]], 1e9), "finite"),
        (lambda: doa.music(np.eye(7, dtype=complex), doa.Array(1e3 * TILTED, 1e9)), "metres"),
    ],
)
def test_wrong_geometry_is_named(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
