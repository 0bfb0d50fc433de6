"""The kernels against LAPACK, on the matrices that trouble such methods."""

import numpy as np
import pytest

from aoa_lightning.doa.devices import placed
from tests.doa.reference import gaussian


def _backend(x):
    with placed(x) as job:
        return job.backend


@pytest.mark.parametrize("size", [2, 3, 8, 33, 64])
def test_eigenpairs_with_repeated_and_graded_eigenvalues(size, device):
    rng, rank = np.random.default_rng(size), np.arange(size)
    spectra = np.array(
        [
            rank == 0,
            rank < 2,
            rank >= 0,
            1 + 1e-10 * rank,
            0.3**rank,
            rank // 2 + 1,
            rng.random(size),
        ]
    )[:, None].astype(complex)
    basis = np.linalg.qr(gaussian(rng, size, size))[0]
    cov = np.concatenate([basis * spectra @ basis.conj().T, spectra * np.eye(size)])
    count = min(size, 9)
    results = _backend(device.put(cov)).leading_eigenpairs(device.put(cov), count)
    values, vectors = map(device.get, results)
    cov /= cov.trace(axis1=1, axis2=2)[:, None, None]
    np.testing.assert_allclose(values, np.linalg.eigvalsh(cov)[:, ::-1][:, :count], atol=1e-14)
    assert abs(vectors @ cov.mT - values[..., None] * vectors).max() < 1e-12
    assert abs(vectors.conj() @ vectors.mT - np.eye(count)).max() < 1e-10


@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_solve_and_eigenvalues(size, device):
    a, b = gaussian(np.random.default_rng(size), 2, 4, size, size)
    a[0] = np.roll(np.eye(size), 1, axis=0)  # needs row exchanges, and makes plain QR steps cycle
    backend = _backend(device.put(a))
    solved = device.get(backend.solve(device.put(np.concatenate([a, b], axis=2))))
    np.testing.assert_allclose(solved, np.linalg.solve(a, b), atol=1e-10)
    found = device.get(backend.eigenvalues(device.put(a)))
    assert abs(found[:, None] - np.linalg.eigvals(a)[..., None]).min(axis=2).max() < 1e-10


def test_eigenvalues_do_not_depend_on_their_neighbours():
    a = gaussian(np.random.default_rng(0), 11, 5, 5)
    a[1], a[2, 0, 4], a[3] = np.triu(a[1]), np.nan, 0
    together = _backend(a).eigenvalues(a)
    np.testing.assert_array_equal(together, [_backend(a).eigenvalues(m[None])[0] for m in a])
    assert np.isnan(together).sum(axis=1).tolist() == [0, 0, 5] + 8 * [0]


@pytest.mark.parametrize("degree", [1, 7, 63])
def test_inner_roots(degree, device):
    factors = gaussian(np.random.default_rng(degree), 5, degree + 1)
    full = np.array([np.correlate(factor, factor, "full") for factor in factors])
    half = device.put(full[:, degree:].copy())
    for roots, polynomial in zip(device.get(_backend(half).inner_roots(half)), full, strict=True):
        expected = sorted(np.roots(polynomial[::-1]), key=abs)[:degree]
        assert abs(np.subtract.outer(expected, roots)).min(axis=1).max() < 1e-6
