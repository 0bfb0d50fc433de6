import numpy as np
import pytest
import torch

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.networks import doa as soft
from tests.doa.reference import line, record, response

METHODS = ["music", "bartlett", "capon", "esprit", "esprit_ls"]


def agrees_with_differences(function, x):
    x = torch.tensor(x, requires_grad=True)
    return torch.autograd.gradcheck(function, x, eps=1e-5, atol=1e-4, fast_mode=True)


@pytest.mark.parametrize("method", METHODS)
def test_angles_have_the_kernels_values_and_gradients(method):
    x, array = record(line(6), [-25, 30], snr_db=10, snapshots=12, batch=(2,)), doa.ULA(6)

    def angles(x):
        return soft.estimate(soft.covariance(x), array, 2, method=method).angles_deg

    expected = doa.METHODS[method](doa.covariance(x), array, 2).angles_deg
    np.testing.assert_allclose(angles(torch.tensor(x, requires_grad=True)).detach(), expected)
    assert agrees_with_differences(angles, x)


def test_gradients_in_two_angles():
    array = doa.UCA(6, 0.5)

    def angles(x):
        found = soft.estimate(soft.covariance(x), array, 2)
        return found.angles_deg, found.elevation_deg

    assert agrees_with_differences(angles, record(array.positions_m, [-100, 40], [30, 55], 20, 12))


@pytest.mark.parametrize("method", METHODS[:3])
def test_spectra_have_the_kernels_values_and_gradients(method):
    x, array, grid = record(line(6), 10, snr_db=0, snapshots=12), doa.ULA(6), np.arange(-80, 81, 20)

    def power(x):
        return soft.spectrum(soft.covariance(x), array, torch.tensor(grid), method=method)

    expected = doa.spectrum(doa.covariance(x), array, grid, method=method)
    np.testing.assert_allclose(power(torch.tensor(x)), expected)
    assert agrees_with_differences(power, x)


@pytest.mark.parametrize("method", METHODS)
def test_gradients_stay_finite_without_noise_and_beside_bad_items(method):
    a = response(line(8), 20)
    cov = np.stack([a @ a.conj().T * factor for factor in (1, 0, np.nan)]).astype(np.complex64)
    cov = torch.tensor(cov, requires_grad=True)
    found = soft.estimate(cov, doa.ULA(8), method=method)
    assert found.angles_deg.dtype == torch.float32
    found.angles_deg[found.valid].sum().backward()
    assert cov.grad.isfinite().all()
    assert cov.grad.abs().sum(dim=(1, 2)).bool().tolist() == [True, False, False]


def test_a_loss_on_angles_learns_the_receivers_phase_slope():
    truth = torch.tensor([-30.0, 0.0, 25.0])
    x = torch.tensor(np.stack([record(line(8), angle) for angle in truth.tolist()]))
    ramp, slope = torch.arange(8)[:, None], torch.tensor(0.4, requires_grad=True)
    optimizer = torch.optim.SGD([slope], lr=1e-3)
    for _ in range(8):
        found = soft.estimate(soft.covariance(x * torch.exp(1j * slope * ramp)), doa.ULA(8))
        optimizer.zero_grad()
        (found.angles_deg[:, 0] - truth).square().mean().backward()
        optimizer.step()
    assert abs(slope) < 0.005


def test_wrong_input_is_named():
    with pytest.raises(InputError, match="complex"):
        soft.covariance(torch.zeros(4, 10))
    with pytest.raises(InputError, match="method"):
        soft.estimate(torch.eye(4) + 0j, doa.ULA(4), method="root_music")
