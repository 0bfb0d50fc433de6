import numpy as np
import pytest
import torch
from scipy import stats

from aoa_lightning.features.iq import NAMES, iq_statistics

NOISE = np.random.default_rng(0).standard_normal((3, 4, 100, 2)).view(complex)[..., 0]


def named(iq):
    return dict(zip(NAMES, np.moveaxis(iq_statistics(iq, np), -1, 0), strict=True))


def test_a_tone():
    found = named(
        2 * np.exp(1j * (2 * np.pi * np.arange(64) / 8 + 0.5 * np.arange(4)[:, None] + 0.1))[None]
    )
    expected = {
        "zero_crossing_rate": 16 / 63,
        "lag1_coherence": 1,
        "power_variation": 0,
        "spectral_centroid": 1 / 8,
        "spectral_spread": 0,
        "spectral_flatness": 0,
        "spectral_entropy": 0,
        "power_db": 6.0206,
        "peak_to_average": 1,
        "envelope_mean": 2,
        "phase_difference_mean": 0.5,
        "phase_difference_std": 0,
        "i_std": 2**0.5,
        "i_kurtosis": 1.5,
        "iq_correlation": 0,
    }
    assert {name: found[name][0, 0] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_against_scipy():
    found = named(NOISE)
    assert len(found) == 22
    np.testing.assert_allclose(found["envelope_skewness"], stats.skew(abs(NOISE), -1))
    np.testing.assert_allclose(found["q_kurtosis"], stats.kurtosis(NOISE.imag, -1, fisher=False))
    spread = stats.circstd(np.angle(NOISE[:, 0] / NOISE[:, 3]), axis=-1)
    np.testing.assert_allclose(found["phase_difference_std"][:, 3], spread)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_agrees_with_numpy(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    found = iq_statistics(torch.tensor(NOISE).cfloat().to(device), torch)
    assert (found.device.type, found.dtype) == (device, torch.float32)
    np.testing.assert_allclose(found.cpu(), iq_statistics(NOISE, np), atol=1e-3)


def test_silence_is_finite():
    assert iq_statistics(torch.zeros(1, 4, 16, dtype=torch.cfloat), torch).isfinite().all()
