"""Direction finding with gradients, for use in losses.

The angles come from the fast kernels of `aoa_lightning.doa`, and only their derivatives are worked
out here. Nothing differentiates through ``eigh``, whose gradient is infinite wherever two noise
eigenvalues meet. Only first derivatives are right.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from aoa_lightning import doa
from aoa_lightning.doa import checks, forms
from aoa_lightning.doa.arrays import check_array
from aoa_lightning.doa.subspace import lattice_of


def covariance(x: Tensor) -> Tensor:
    """``X Xᴴ / T`` for samples [..., M, T] -> [..., M, M]."""
    checks.snapshots(x)
    return x @ x.mH / x.shape[-1]


def steering(array: doa.Array, azimuth_deg: Tensor, elevation_deg: Tensor | None = None) -> Tensor:
    """The phases [..., M] of plane waves from the given angles [...]."""
    if elevation_deg is None:
        elevation_deg = azimuth_deg.new_tensor(array.usual_elevation_deg)
    az, el = torch.broadcast_tensors(azimuth_deg.deg2rad(), elevation_deg.deg2rad())
    u = torch.stack([el.cos() * az.cos(), el.cos() * az.sin(), el.sin()], dim=-1)
    return torch.exp(2j * math.pi * (u @ u.new_tensor(array.positions_wavelengths).T))


def spectrum(
    cov: Tensor,
    array: doa.Array,
    angles_deg: Tensor,
    elevation_deg: Tensor | None = None,
    *,
    method: str = "music",
    num_sources: int = 1,
) -> Tensor:
    """`doa.spectrum` [..., G], differentiable in the covariances and in the angles.

    The angles are [G], or [..., G] to give each covariance its own, such as its true angles.
    """
    checks.choice("method", method, forms.FORMS)
    size = check_array(array).num_elements
    checks.covariances(cov, size)
    count = checks.sources(num_sources, size - 1, size)
    unit, power, usable = _normalise(cov)
    az = torch.as_tensor(angles_deg).to(power)
    el = None if elevation_deg is None else torch.as_tensor(elevation_deg).to(power)
    value = _height(_form(unit, method, count), steering(array, az, el))
    if method == "music":
        value = 1 / (size - value).clamp(min=1e-14)
    else:
        value = power[..., None] * (value / size**2 if method == "bartlett" else -1 / value)
    return value.where(usable[..., None], math.nan).to(cov.real.dtype)


def estimate(
    cov: Tensor, array: doa.Array, num_sources: int = 1, *, method: str = "music"
) -> doa.Estimate:
    """The estimate of ``doa.METHODS[method]``, with angles that are differentiable in ``cov``.

    ``method`` is "music", "bartlett", "capon", "esprit" or "esprit_ls". Select by ``valid`` in the
    loss: invalid angles are NaN. They, and angles at a limit of the view, pass no gradient.
    """
    checks.choice("method", method, dict.fromkeys([*forms.FORMS, "esprit", "esprit_ls"]))
    found = doa.METHODS[method](cov, array, num_sources)
    angles = torch.stack([a for a in (found.angles_deg, found.elevation_deg) if a is not None], -1)
    if cov.requires_grad and torch.is_grad_enabled():
        unit, known = _normalise(cov)[0], angles.nan_to_num()
        if method in forms.FORMS:
            shift = _peak_shift(_form(unit, method, num_sources), array, known)
        else:
            whole = found.valid.all(dim=-1)
            shift = torch.zeros_like(known)
            shift[whole] = _esprit_shift(unit[whole], array, known[whole], method == "esprit")
        angles = angles + shift.where(found.valid[..., None], 0)
    angles = angles.to(cov.real.dtype)
    elevation = angles[..., 1] if array.measures_elevation else None
    return doa.Estimate(angles[..., 0], found.valid, elevation)


def _normalise(cov: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Hermitian complex128 at unit power, that power, and which covariances are usable."""
    trace = cov.diagonal(dim1=-2, dim2=-1).real.sum(dim=-1)
    usable = cov.isfinite().flatten(-2).all(dim=-1) & (trace > checks.smallest_power(cov))
    identity = torch.eye(cov.shape[-1], device=cov.device, dtype=torch.complex128)
    cov = cov.to(identity).where(usable[..., None, None], identity)
    power = cov.diagonal(dim1=-2, dim2=-1).real.mean(dim=-1)
    return (cov + cov.mH) / (2 * power[..., None, None]), power, usable


def _leading(matrix: Tensor, count: int) -> Tensor:
    """A basis [..., M, K] of the leading eigenvectors' span, by first-order perturbation."""
    values, vectors = torch.linalg.eigh(matrix.detach())
    rest, leading = vectors[..., :-count], vectors[..., -count:]
    gaps = values[..., None, -count:] - values[..., :-count, None]
    weights = gaps.reciprocal().where(gaps > 1e-7 * values[..., -1:, None], 0)
    return leading + rest @ (rest.mH @ (matrix - matrix.detach()) @ leading * weights)


def _form(unit: Tensor, method: str, count: int) -> Tensor:
    """The Q of `doa.forms`."""
    if method == "music":
        space = _leading(unit, count)
        return space @ space.mH
    if method == "capon":
        return -torch.linalg.inv(unit + forms.LOADING * torch.eye(unit.shape[-1]).to(unit))
    return unit


def _height(form: Tensor, a: Tensor) -> Tensor:
    return (a.conj() @ form * a).sum(dim=-1).real


def _peak_shift(form: Tensor, array: doa.Array, angles: Tensor) -> Tensor:
    """Zeros [..., K, D] with the peaks' gradient: a peak's slope stays 0, so it moves -H⁻¹ dg."""
    at = angles.clone().requires_grad_()
    height = _height(form, steering(array, *at.unbind(-1)))
    (slope,) = torch.autograd.grad(height.sum(), at, create_graph=True)
    rows = [torch.autograd.grad(s.sum(), at, retain_graph=True)[0] for s in slope.unbind(-1)]
    inverse = torch.linalg.pinv(torch.stack(rows, dim=-1), rtol=1e-9, hermitian=True)
    shift = -(inverse @ (slope - slope.detach())[..., None])[..., 0]
    return shift * _inside(array, angles)


def _inside(array: doa.Array, angles: Tensor) -> Tensor:
    sector = array.sector_deg if array.sector_deg[1] - array.sector_deg[0] < 360 else (1e9, 1e9)
    limits = angles.new_tensor([sector, array.elevation_deg][: angles.shape[-1]])
    return ((angles[..., None] - limits).abs() > 0.002).flatten(-2).all(dim=-1, keepdim=True)


def _esprit_shift(unit: Tensor, array: doa.Array, angles: Tensor, total: bool) -> Tensor:
    """Zeros [B, K, 1] with the gradient of ESPRIT's angles."""
    lattice, count = lattice_of(array), angles.shape[-2]
    space = _leading(unit, count)
    first, second = (space[:, index.tolist()] for index in lattice.shifted)
    if total:
        both = torch.cat([first, second], dim=-1)
        first, second = _leading(both.mH @ both, count).mH.split(count, dim=-1)
    roots = torch.linalg.eigvals(torch.linalg.solve(first.mH @ first, first.mH @ second))
    sines = -roots.angle() / (2 * math.pi * lattice.spacing)
    radians = (angles - lattice.line.broadside_deg).deg2rad()
    turns = (sines[:, None] - radians.sin()) * lattice.spacing
    sines = sines.gather(1, (turns - turns.round()).abs().argmin(dim=-1))[..., None]
    return ((sines - sines.detach()) / radians.cos()).rad2deg() * _inside(array, angles)
