"""Spectra, fusion, smoothing, counting, the bound and calibration."""

import numpy as np
import pytest

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from tests.doa.reference import covariance, gaussian, line, record, response


@pytest.mark.parametrize("array", [doa.ULA(8), doa.URA(2, 4)])
@pytest.mark.parametrize("method", ["music", "bartlett", "capon"])
def test_spectra_follow_their_formulas(array, method, device):
    cov = covariance(3 * record(array.positions_m, [-20, 30], snr_db=0, batch=(2,)))
    cov[1] = 0
    az, el = np.arange(-90, 91, 15), np.array([[0], [25]])
    found = doa.spectrum(device.put(cov), array, az, el, method=method, num_sources=2)
    noise, a = np.linalg.eigh(cov[0])[1][:, :-2], array.steering(az, el)
    q = {"music": noise @ noise.conj().T, "bartlett": cov[0], "capon": np.linalg.inv(cov[0])}
    value = (a.conj() @ q[method] * a).sum(axis=-1).real
    expected = value / 64 if method == "bartlett" else 1 / value
    np.testing.assert_allclose(device.get(found), [expected, np.nan * expected], rtol=1e-3)


@pytest.mark.parametrize("method", ["music", "bartlett", "capon"])
def test_wideband_uses_each_wavelength(method, device):
    ratios = np.array([0.6, 0.7, 0.8, 0.9])
    cov = np.stack([covariance(record(r * line(12), [-30, 50], batch=(2,))) for r in ratios], 1)
    cov[0, 1] = cov[1] = np.nan
    array = doa.ULA(12, carrier_hz=4e9)
    found = doa.wideband(device.put(cov), array, 4e9 * ratios, 2, method=method)
    np.testing.assert_allclose(device.get(found.angles_deg), [[-30, 50], [np.nan] * 2], atol=0.3)
    assert abs(doa.music(doa.pool(cov[0]), array, 2).angles_deg[1] - 50) > 5


def test_wideband_names_wrong_frequencies():
    cov = np.ones((3, 4, 4), complex)
    with pytest.raises(InputError, match="carrier_hz"):
        doa.wideband(cov, doa.ULA(4), [1e9] * 3)
    for frequencies_hz in ([1e9] * 2, [-1e6, 0, 1e6]):
        with pytest.raises(InputError, match="one radio frequency"):
            doa.wideband(cov, doa.ULA(4, carrier_hz=1e9), frequencies_hz)


def test_smoothing_follows_its_formula(device):
    x = gaussian(np.random.default_rng(0), 2, 8, 30)
    forward = np.mean([covariance(x[:, i : i + 6]) for i in range(3)], axis=0)
    backward = np.mean([covariance(x[:, i : i + 6][:, ::-1].conj()) for i in range(3)], axis=0)
    cov = device.put(covariance(x))
    np.testing.assert_allclose(device.get(doa.smooth(cov, 6, forward_backward=False)), forward)
    np.testing.assert_allclose(device.get(doa.smooth(cov, 6)), (forward + backward) / 2)
    with pytest.raises(InputError, match="subarray=9"):
        doa.smooth(cov, 9)


def test_smoothing_a_rectangle_separates_three_reflections():
    az, el = [-40, 0, 30], [10, -30, 25]
    cov = covariance(response(doa.URA(4, 5).positions_m, az, el).sum(axis=1, keepdims=True))
    found = doa.music(doa.smooth(cov, (3, 4), rows=4), doa.URA(3, 4), 3)
    np.testing.assert_allclose([found.angles_deg, found.elevation_deg], [az, el], atol=0.01)


@pytest.mark.parametrize(("criterion", "share"), [("mdl", 0.98), ("aic", 0.8)])
def test_counting_sources(criterion, share, device):
    scenes = [record(line(8), [-40, 0, 30][:k], snr_db=5, batch=(50,)) for k in range(4)]
    cov = covariance(np.stack(scenes))
    counts = device.get(doa.count_sources(device.put(cov), 200, criterion))
    assert (counts == np.arange(4)[:, None]).mean() >= share


def test_counting_without_noise_or_snapshots_or_data():
    clean = doa.covariance(record(line(8), [-40, 30], snr_db=300).astype(np.complex64))
    assert doa.count_sources(clean, 200) == 2
    assert doa.count_sources(covariance(record(line(64), [-40, 30], snapshots=16)), 16) == 2
    assert doa.count_sources(np.stack([0 * clean, np.nan * clean]), 200).tolist() == [-1, -1]


def test_the_bound_for_one_source_has_its_closed_form():
    snr, size = 10.0, 8
    variance = 6 * (1 + 1 / (size * snr)) / (200 * snr * size * (size**2 - 1))
    expected = np.degrees(np.sqrt(variance) / (np.pi * np.cos(np.radians(20))))
    assert doa.cramer_rao_deg(doa.ULA(8), 20, 10, 200) == pytest.approx([expected])
    assert doa.cramer_rao_deg(doa.ULA(8), 90, 10, 200) == np.inf
    assert doa.cramer_rao_deg(doa.ULA(8), [0, 30], [[0], [10], [20]], 200).shape == (3, 2)


def test_the_bound_in_two_angles_is_the_inverse_fisher_information():
    array, truth = doa.UCA(6, 0.5), np.array([20, 100, 30, 50, 1, 10, 1, 0, 0.0])

    def model(p):
        a = array.steering(p[:2], p[2:4]).T
        sources = np.array([[p[4], p[7] + 1j * p[8]], [p[7] - 1j * p[8], p[5]]])
        return a @ sources @ a.conj().T + p[6] * np.eye(6)

    slopes = [(model(truth + h) - model(truth - h)) / 2e-4 for h in 1e-4 * np.eye(9)]
    whitened = np.linalg.solve(model(truth), slopes)
    fisher = 100 * np.einsum("aij,bji->ab", whitened, whitened).real
    bound = doa.cramer_rao_deg(array, [20, 100], [0, 10], 100, elevation_deg=[30, 50])
    np.testing.assert_allclose(bound.ravel(), np.sqrt(np.linalg.inv(fisher).diagonal()[:4]), 1e-5)


def _gains(*shape):
    rng = np.random.default_rng(1)
    gains = rng.uniform(0.5, 2, shape) * np.exp(2j * np.pi * rng.random(shape))
    gains /= np.sqrt(np.mean(abs(gains) ** 2, axis=-1, keepdims=True))
    return gains * np.exp(-1j * np.angle(gains[..., :1]))


def test_calibration_for_each_subcarrier_survives_saving(tmp_path, device):
    gains, angles = _gains(3, 8), [-40, 5, 30]
    x = gains[..., None] * np.stack([record(line(8), a, batch=(3,), seed=abs(a)) for a in angles])
    doa.calibrate(device.put(covariance(x)), doa.ULA(8), angles).save(tmp_path / "gains.json")
    calibration = doa.Calibration.load(tmp_path / "gains.json")
    np.testing.assert_allclose(calibration.gains, gains, atol=0.03)
    found = doa.music(calibration.apply(device.put(covariance(x))), doa.ULA(8))
    np.testing.assert_allclose(device.get(found.angles_deg)[..., 0].T, [angles] * 3, atol=0.15)


def test_calibration_from_positions_in_the_near_field():
    array, gains, sources_m = doa.ULA(8, carrier_hz=2.6e9), _gains(8), [[1, 0.5, 0], [0.8, -1, 0.3]]
    range_m = np.linalg.norm(np.array(sources_m)[:, None] - array.positions_m, axis=-1)
    x = gains * np.exp(-2j * np.pi * range_m / array.wavelength_m) / range_m
    calibration = doa.calibrate(covariance(x[..., None]), array, positions_m=sources_m)
    np.testing.assert_allclose(calibration.gains, gains, atol=1e-9)


def test_calibration_names_what_is_wrong(tmp_path):
    array, cov = doa.ULA(4), covariance(record(line(4), 0, batch=(2,)))
    (tmp_path / "cut.json").write_text('{"format_version": 1, "real": [1')
    (tmp_path / "new.json").write_text('{"format_version": 99}')
    for cause, call in {
        "either angles_deg or positions_m": lambda: doa.calibrate(cov, array),
        "one known source for each": lambda: doa.calibrate(cov, array, [1, 2, 3]),
        "Recording 1": lambda: doa.calibrate(cov * [[[1]], [[np.nan]]], array, 0),
        "Antenna 2": lambda: doa.calibrate(cov * np.outer(*[[1, 1, 0, 1]] * 2), array, 0),
        r"\(8,\) does not fit": lambda: doa.Calibration(np.ones(8)).apply(cov),
        "absent.json": lambda: doa.Calibration.load(tmp_path / "absent.json"),
        "cut.json is damaged": lambda: doa.Calibration.load(tmp_path / "cut.json"),
        "format 99": lambda: doa.Calibration.load(tmp_path / "new.json"),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()


def test_dead_antennas_when_most_or_all_are(device):
    powers = np.array([[1, 2, 1, 1e-3], [0, 0, 0, 5], [0, 0, 0, 0]])
    dead = doa.dead_antennas(device.put(powers[..., None] * np.eye(4, dtype=complex)))
    np.testing.assert_array_equal(device.get(dead), powers < 0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: doa.cramer_rao_deg(doa.ULA(8), 10, [0, 10, 20], 200), r"sweep.*\[N, 1\]"),
        (lambda _: doa.covariance([[1j, 2], [1j]]), "unequal length"),
        (lambda _: doa.smooth(np.eye(8, dtype=complex), ()), "subarray"),
        (
            lambda _: doa.wideband(np.ones((0, 2, 2), "c8"), doa.ULA(2, carrier_hz=1e9), []),
            "each S",
        ),
        (lambda folder: doa.Calibration(np.ones(4)).save(folder), "is a folder"),
    ],
)
def test_slips_are_named(call, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        call(tmp_path)
