"""Plain NumPy versions of the public functions."""
from dataclasses import dataclass
import numpy as np
from aoa_lightning.doa.arrays import ULA
from aoa_lightning.doa import checks

@dataclass(frozen=True)
class Estimate:
    angles_deg: np.ndarray
    valid: np.ndarray
    elevation_deg: np.ndarray | None = None

def covariance(x, *, device=None):
    return x @ x.conj().swapaxes(-1, -2) / np.float32(x.shape[-1])

def windowed_covariance(x, window, hop=None, *, device=None):
    x = np.ascontiguousarray(x)
    return np.stack([covariance(x[..., s:s + window]) for s in range(0, x.shape[-1] - window + 1, hop or window)], -3)

def row_covariances(csi, rows, window, hop=None, *, device=None):
    x = csi.reshape(rows, -1, *csi.shape[1:]).swapaxes(1, 2)
    return np.moveaxis(windowed_covariance(x, window, hop), 2, 0)

def pool(cov, mask=None):
    if mask is not None:
        cov = cov[..., checks.selection("mask", mask, cov.shape[-3]), :, :]
    ok = np.isfinite(cov).all((-1, -2), keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.where(ok, cov, 0).sum(-3) / ok.sum(-3).astype(np.float32)

def _space(cov, k):
    ok = np.isfinite(cov).all((-1, -2)) & (np.einsum("...ii", cov).real > 0)
    return np.linalg.eigh(np.where(ok[..., None, None], cov, 0))[1][..., -k:], ok

def spectrum(cov, array, angles_deg, elevation_deg=None, *, method="music", num_sources=1, device=None):
    e, ok = _space(cov, num_sources)
    p = (abs(array.steering(angles_deg, elevation_deg).conj() @ e) ** 2).sum(-1)
    return np.where(ok[..., None], 1 / np.maximum(array.num_elements - p, 1e-12), np.nan)

def music(cov, array, num_sources=1, *, device=None):
    if array.line is not None and num_sources > 1:
        return esprit(cov, array, num_sources)
    e, ok = _space(cov, 1)
    v = e[..., 0].conj()
    (a0, a1), (e0, e1) = array.sector_deg, array.elevation_deg
    two = array.measures_elevation
    step = 5.0 if two else 1.0
    az, el = (g.ravel() for g in np.meshgrid(np.arange(a0, a1 + 1e-9, step), np.arange(e0, e1 + 1e-9, step)))
    best = abs(v @ array.steering(az, el).T.astype(v.dtype)).argmax(-1)
    az, el = az[best], el[best]
    da, de = (g.ravel() for g in np.meshgrid([0, -1, 1], [0, -1, 1] if two else [0]))
    for _ in range(8):
        step /= 2
        a, l = np.clip(az[..., None] + step * da, a0, a1), np.clip(el[..., None] + step * de, e0, e1)
        best = abs((array.steering(a, l) * v[..., None, :]).sum(-1)).argmax(-1)[..., None]
        az, el = np.take_along_axis(a, best, -1)[..., 0], np.take_along_axis(l, best, -1)[..., 0]
    return Estimate(np.where(ok, az, np.nan)[..., None], ok[..., None], np.where(ok, el, np.nan)[..., None] if two else None)

def esprit(cov, array, num_sources=1, *, solver="ls", device=None):
    e, ok = _space(cov, num_sources)
    z = np.linalg.eigvals(np.linalg.pinv(e[..., :-1, :]) @ e[..., 1:, :])
    a = array.line.azimuth_deg(np, -np.angle(z) / (2 * np.pi * array.line.spacing))
    a = np.sort(np.where(ok[..., None], a, np.nan))
    return Estimate(a, np.isfinite(a))

METHODS = {"music": music, "esprit": esprit}

def aoa_features(csi, rows=4, window=2000, hop=1000, method="music", *, array=None, device=None):
    cov = row_covariances(csi, rows, window, hop)
    return METHODS[method](cov, array or ULA(cov.shape[-1])).angles_deg.reshape(len(cov), -1)

def self_check():
    return "no GPU"
