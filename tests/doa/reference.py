"""Signals made from path lengths, and textbook estimators in float64, one matrix at a time."""

import numpy as np
from scipy.optimize import minimize_scalar


def gaussian(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def line(size, spacing=0.5):
    return np.outer(np.arange(size), [0, -spacing, 0])


def response(positions, azimuth_deg, elevation_deg=0.0, range_wavelengths=1e7):
    """[M, K]: the delay of each path from a distant point, with positions in wavelengths."""
    az, el = np.broadcast_arrays(np.radians(np.atleast_1d(azimuth_deg)), np.radians(elevation_deg))
    source = range_wavelengths * np.stack(
        [np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)], axis=-1
    )
    path = np.linalg.norm(source - positions[:, None], axis=-1)
    return np.exp(-2j * np.pi * (path - range_wavelengths))


def record(positions, azimuth_deg, elevation_deg=0.0, snr_db=20, snapshots=200, batch=(), seed=0):
    """[*batch, M, T], complex128."""
    rng = np.random.default_rng(seed)
    a = response(positions, azimuth_deg, elevation_deg)
    noise = gaussian(rng, *batch, len(positions), snapshots) * 10 ** (-snr_db / 20)
    return a @ gaussian(rng, *batch, a.shape[1], snapshots) + noise


def covariance(x):
    x = x.astype(np.complex128)
    return x @ x.conj().mT / x.shape[-1]


def _signal_space(cov, count):
    return np.linalg.eigh(cov)[1][:, -count:]


def _search(form, count):
    """The highest peaks of aᴴ Q a at half a wavelength, where the sine wraps round."""
    lags = np.arange(len(form))

    def height(sine):
        a = np.exp(-1j * np.pi * np.multiply.outer(sine, lags))
        return ((a.conj() @ form) * a).sum(axis=-1).real

    grid, step = np.linspace(-1, 1, 2500, endpoint=False, retstep=True)
    values = height(grid)
    peaks = np.flatnonzero((values > np.roll(values, 1)) & (values >= np.roll(values, -1)))
    fits = [
        minimize_scalar(lambda s: -height(s), bounds=(s - step, s + step), options={"xatol": 1e-10})
        for s in grid[peaks[np.argsort(-values[peaks])][: count + 2]]
    ]
    sines = [(fit.x + 1) % 2 - 1 for fit in sorted(fits, key=lambda fit: fit.fun)[:count]]
    return _degrees(np.pad(sines, (0, count - len(sines)), constant_values=np.nan))


def _degrees(sines):
    return np.sort(np.degrees(np.arcsin(sines)))


def music(cov, count):
    space = _signal_space(cov, count)
    return _search(space @ space.conj().T, count)


def bartlett(cov, count):
    return _search(cov, count)


def capon(cov, count):
    loaded = cov + 1e-5 * cov.trace() / len(cov) * np.eye(len(cov))
    return _search(-np.linalg.inv(loaded), count)


def esprit_ls(cov, count):
    space = _signal_space(cov, count)
    rotation = np.linalg.lstsq(space[:-1], space[1:])[0]
    return _degrees(-np.angle(np.linalg.eigvals(rotation)) / np.pi)


def esprit_weighted(cov, count):
    m = np.arange(1, len(cov))[:, None]
    return esprit(cov, count, np.sqrt(m * (len(cov) - m)))


def esprit(cov, count, taper=1):
    space = _signal_space(cov, count)
    null = np.linalg.svd(taper * np.hstack([space[:-1], space[1:]]))[2].conj().T[:, count:]
    rotation = -null[:count] @ np.linalg.inv(null[count:])
    return _degrees(-np.angle(np.linalg.eigvals(rotation)) / np.pi)


def root_music(cov, count):
    size, space = len(cov), _signal_space(cov, count)
    noise = np.eye(size) - space @ space.conj().T
    roots = np.roots([noise.trace(lag) for lag in range(size - 1, -size, -1)])
    inner = roots[np.argsort(abs(roots))][: size - 1]
    return _degrees(-np.angle(inner[-count:]) / np.pi)
