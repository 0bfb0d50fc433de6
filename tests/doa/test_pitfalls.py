"""Inputs that break textbook code. Unless stated: 8 elements, 200 snapshots, 20 dB."""

import numpy as np
import pytest

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from tests.doa.reference import gaussian, line, record, response

ULA = doa.ULA(8)


@pytest.fixture(params=doa.METHODS)
def estimate(request):
    def run(x, array=ULA, num_sources=1):
        cov = doa.covariance(x.astype(np.complex64) if np.iscomplexobj(x) else x)
        return doa.METHODS[request.param](cov, array, num_sources)

    return run


def test_a_source_built_from_path_lengths_has_the_right_sign(estimate):
    assert estimate(record(line(8), 30)).angles_deg == pytest.approx([30], abs=0.2)


def test_one_nan_sample_spoils_one_estimate(estimate):
    x = record(line(8), 30, batch=(4,))
    x[2, 3, 100] = np.nan
    found = estimate(x)
    assert found.valid.ravel().tolist() == [True, True, False, True]
    np.testing.assert_allclose(found.angles_deg.ravel(), [30, 30, np.nan, 30], atol=0.3)


def test_all_zero_snapshots_are_invalid(estimate):
    found = estimate(np.zeros((8, 200), complex))
    assert not found.valid.any()
    assert np.isnan(found.angles_deg).all()


def test_constant_snapshots_keep_their_angle(estimate):
    x = np.repeat(response(line(8), 20), 200, axis=1)
    assert estimate(x).angles_deg == pytest.approx([20], abs=0.02)


@pytest.mark.parametrize("amplitude", [1e-12, 1e12])
def test_extreme_amplitudes_change_nothing(estimate, amplitude):
    x = record(line(8), [-20, 35])
    expected = estimate(x, num_sources=2).angles_deg
    assert estimate(amplitude * x, num_sources=2).angles_deg == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("amplitude", [1e-22, 1e22])
def test_powers_beyond_float32_are_invalid(estimate, amplitude):
    assert not estimate(amplitude * record(line(8), 20)).valid.any()


def test_real_input_is_refused(estimate):
    with pytest.raises(InputError, match=r"complex.*\(8, 200\).*I \+ 1j \* Q"):
        estimate(record(line(8), 20).real)


@pytest.mark.parametrize("snapshots", [40, 200])
def test_swapped_axes_are_refused(estimate, snapshots):
    with pytest.raises(InputError, match="swapped") as error:
        estimate(record(line(8), 20, snapshots=snapshots).T)
    assert f"({snapshots}, " in str(error.value)


@pytest.mark.parametrize("angle", [90, -90])
def test_a_source_at_endfire_is_found(estimate, angle):
    array = doa.ULA(8, 0.4)
    assert estimate(response(line(8, 0.4), angle), array).angles_deg == pytest.approx(
        angle, abs=0.1
    )
    noisy = estimate(record(line(8, 0.4), angle, batch=(20,)), array).angles_deg
    assert (abs(noisy - angle) < 7).all()  # here an error of 0.001 in the sine is 2.6°


def test_wide_spacing_needs_a_sector(estimate):
    for sector in (None, (-60, 60)):
        with pytest.raises(InputError, match=r"ambiguous.*sector_deg"):
            doa.ULA(8, 0.8, sector_deg=sector)
    x = record(line(8, 0.8), 50)
    assert estimate(x, doa.ULA(8, 0.8, (0, 70))).angles_deg == pytest.approx([50], abs=0.2)
    assert estimate(x, doa.ULA(8, 0.8, (-70, 0))).angles_deg == pytest.approx([-28.9], abs=0.2)


@pytest.mark.parametrize("method", ["music", "esprit", "esprit_ls", "root_music"])
def test_slots_beyond_the_rank_are_invalid(method, device):
    a = response(line(8), [-20, 35])
    cov = np.stack([a[:, :1] @ a[:, :1].conj().T, a @ a.conj().T + 0.01 * np.eye(8)])
    found = doa.METHODS[method](device.put(cov.astype(np.complex64)), ULA, 3)
    expected = [[-20, np.nan, np.nan], [-20, 35, np.nan]]
    np.testing.assert_allclose(device.get(found.angles_deg), expected, atol=0.02)
    assert device.get(found.valid).sum(axis=1).tolist() == [1, 2]


def test_slots_beyond_the_peaks_are_invalid(estimate):
    found = estimate(record(line(8), [2, 50]), doa.ULA(8, sector_deg=(-8, 8)), 2)
    assert found.valid.tolist() == [True, False]
    assert found.angles_deg[0] == pytest.approx(2, abs=0.5)


def test_as_many_sources_as_elements_is_refused(estimate):
    with pytest.raises(InputError, match="maximum is 7"):
        estimate(record(line(8), 20), num_sources=8)


@pytest.mark.parametrize("method", ["music", "esprit", "esprit_ls", "root_music", "capon"])
def test_smoothing_separates_one_waveform_from_two_sides(method):
    rng = np.random.default_rng(0)
    x = response(line(8), [-10, 10]).sum(axis=1, keepdims=True) * gaussian(rng, 200)
    cov = doa.covariance(x + 0.1 * gaussian(rng, 8, 200))
    found = doa.METHODS[method](doa.smooth(cov, subarray=6), doa.ULA(6), 2)
    assert found.angles_deg == pytest.approx([-10, 10], abs=0.5)
    assert doa.esprit(cov, ULA, 2).angles_deg != pytest.approx([-10, 10], abs=5)


def test_calibration_on_one_source_fixes_another(estimate):
    phases = np.exp(2j * np.pi * np.random.default_rng(3).random((8, 1)))
    calibration = doa.calibrate(doa.covariance(phases * record(line(8), -35, seed=1)), ULA, -35)
    x = phases * record(line(8), 20)
    assert estimate(x).angles_deg != pytest.approx([20], abs=2)
    assert estimate(calibration.apply_to_samples(x)).angles_deg == pytest.approx([20], abs=0.3)


def test_a_mask_leaves_out_junk_in_guard_subcarriers():
    x = record(line(8), 20, batch=(12,))
    used = np.arange(12) % 11 > 0
    x[~used] = 30
    cov = doa.covariance(x)
    assert doa.music(doa.pool(cov), ULA).angles_deg == pytest.approx([0], abs=0.5)
    assert doa.music(doa.pool(cov, mask=used), ULA).angles_deg == pytest.approx([20], abs=0.1)
    array, frequencies_hz = doa.ULA(8, carrier_hz=5e9), np.full(12, 5e9)
    fused = doa.wideband(cov, array, frequencies_hz, mask=used)
    assert fused.angles_deg == pytest.approx([20], abs=0.1)
    angles = doa.aoa_features(x.swapaxes(0, 1), 1, 100, 100, subcarrier_mask=used)
    np.testing.assert_allclose(angles, np.full((2, 10), 20), atol=0.2)


@pytest.mark.parametrize("method", doa.METHODS)
@pytest.mark.parametrize("gain", [0, 0.01, np.nan])
def test_a_dead_antenna_is_reported_and_masked(method, gain):
    x = record(line(8), [-30, 20])
    x[3] = gain * gaussian(np.random.default_rng(0), 200)
    cov = doa.covariance(x)
    dead = doa.dead_antennas(cov)
    assert np.flatnonzero(dead).tolist() == [3]
    found = doa.METHODS[method](*doa.mask_antennas(cov, ULA, keep=~dead), 2)
    assert found.angles_deg == pytest.approx([-30, 20], abs=0.5)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_capon_with_fewer_snapshots_than_elements(dtype, device):
    cov = device.put(doa.covariance(record(line(64), 20, snapshots=16).astype(dtype)))
    assert device.get(doa.capon(cov, doa.ULA(64)).angles_deg) == pytest.approx([20], abs=0.1)
    power = device.get(doa.spectrum(cov, doa.ULA(64), np.arange(-90, 91), method="capon"))
    assert np.isfinite(power).all()
    assert (power > 0).all()
