"""Inputs and augmentations that use what an antenna array is.

Snapshots travel as real ``[B, 2M, T]`` in the order I0, Q0, I1, Q1, ...
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from aoa_lightning.networks.direction import phase_differences

LOADING = 0.1
TILT_KNOTS, LEVEL_SPREAD = 8, 0.2


def as_complex(x: Tensor) -> Tensor:
    """``[B, 2M, T]`` to complex ``[B, M, T]``."""
    return torch.complex(x[:, 0::2], x[:, 1::2])


def as_real(iq: Tensor) -> Tensor:
    """Undo `as_complex`."""
    return torch.view_as_real(iq).mT.flatten(1, 2)


def amplitude(x: Tensor) -> float:
    """The root mean square of the complex samples in ``[B, 2M, T]``, whatever their units."""
    energy = sum(part.double().square().sum() for part in x.split(64))
    return math.sqrt(2 * energy / x.numel())


def power(iq: Tensor, dims: tuple[int, ...] = (1, 2)) -> Tensor:
    """The mean of ``|iq|²``, with the averaged axes kept. It is never zero."""
    return (iq.real.square() + iq.imag.square()).mean(dims, keepdim=True).clamp_min(1e-20)


def spectra_width(antennas: int) -> int:
    """The number of values that `cross_spectra` gives."""
    return 1 + 3 * antennas**2


def cross_spectra(iq: Tensor) -> Tensor:
    """Products between antennas, which no common phase changes: ``[B, M, T]`` to ``[B, D]``.

    They are the log power, the normalised covariance, its loaded inverse (which brings out weak
    paths), and the covariance after each frequency bin is divided by its power over all
    antennas. That division removes the waveform and leaves the channel.
    """
    antennas, steps = iq.shape[1:]
    level = power(iq)
    unit = iq * (level * steps).rsqrt()
    covariance = unit @ unit.mH
    loaded = covariance + LOADING * torch.eye(antennas, device=iq.device)
    spectrum = torch.fft.fft(unit)
    white = spectrum * (power(spectrum, (1,)) + LOADING).rsqrt()
    white = white * (power(white) * steps).rsqrt()
    hermitian = covariance, 3 * LOADING * torch.linalg.inv_ex(loaded).inverse, white @ white.mH
    parts = [level.log() / 2, *(matrix.real + matrix.imag for matrix in hermitian)]
    return torch.cat([part.flatten(1) for part in parts], 1)


def receiver_gains(iq: Tensor, targets: Tensor, elements_wavelengths: Tensor) -> Tensor:
    """Each receiver's complex gain, ``[M]``, from labelled snapshots.

    With the labelled plane wave taken out, direct paths add up coherently and reflections do not.
    """
    phases = functional.pad(phase_differences(targets, elements_wavelengths), (1, 0))
    waves = torch.exp(1j * phases)
    aligned = waves.conj()[:, :, None] * (iq @ iq.mH) * waves[:, None]
    gains = torch.linalg.eigh(aligned.mean(0)).eigenvectors[:, -1]
    size = (gains.abs() * math.sqrt(len(gains))).clamp_min(0.1)
    return torch.polar(size, gains.angle() - gains[0].angle())


def symmetries(elements_wavelengths: Tensor) -> tuple[Tensor, Tensor]:
    """The quarter turns and mirrorings of the floor plan that map the array onto itself.

    Returns:
        Their matrices ``[S, 2, 2]``, the identity first, and for each the order ``[S, M]`` in which
        the antennas give the snapshot of a scene so moved.
    """
    signs = torch.tensor([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]).diag_embed()
    maps = torch.cat([signs, signs.flip(1)])
    centred = elements_wavelengths - elements_wavelengths.mean(0)
    moved = torch.cat([centred[:, :2] @ maps, centred[:, 2:].expand(8, -1, -1)], 2)
    gaps, orders = (moved[:, :, None] - centred).norm(dim=3).min(2)
    fits = gaps.amax(1) < 0.01
    return maps[fits], orders[fits]


def move_targets(targets: Tensor, maps: Tensor) -> Tensor:
    """Apply ``maps [B, 2, 2]`` to the horizontal position and the azimuth of ``targets [B, 7]``."""
    position = (maps * targets[:, None, :2]).sum(2)
    azimuth = (maps * targets[:, None, 3:5].flip(2)).sum(2).flip(1)
    return torch.cat([position, targets[:, 2:3], azimuth, targets[:, 5:]], 1)


def recolour(iq: Tensor) -> Tensor:
    """The same channel under another waveform: one random filter and level for all antennas."""
    knots = torch.randn(len(iq), 1, TILT_KNOTS, device=iq.device)
    tilt = functional.interpolate(knots, iq.shape[2], mode="linear").exp()
    filtered = torch.fft.ifft(torch.fft.fft(iq) * tilt)
    level = (LEVEL_SPREAD * torch.randn(len(iq), 1, 1, device=iq.device)).exp()
    return filtered * (level * (power(iq) / power(filtered)).sqrt())
