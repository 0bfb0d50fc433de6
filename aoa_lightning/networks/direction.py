"""Targets and losses of a direction finder.

A target has seven numbers: position (x, y, z), (sin, cos) of azimuth, (sin, cos) of elevation.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

TARGETS = 7
ERRORS = ("position_m", "azimuth_deg", "elevation_deg")


def encode(position_m: Tensor, azimuth_deg: Tensor, elevation_deg: Tensor) -> Tensor:
    """``[B, 3]``, ``[B]`` and ``[B]`` to targets ``[B, 7]``."""
    azimuth, elevation = azimuth_deg.deg2rad(), elevation_deg.deg2rad()
    pairs = torch.stack([azimuth.sin(), azimuth.cos(), elevation.sin(), elevation.cos()], 1)
    return torch.cat([position_m, pairs], 1)


def angles_deg(targets: Tensor) -> Tensor:
    """Azimuth and elevation, ``[B, 2]``."""
    return torch.atan2(targets[:, -4::2], targets[:, -3::2]).rad2deg()


def wrap(angle: Tensor, turn: float = 2 * math.pi) -> Tensor:
    """The equal angle within half a turn of zero: ``atan2(sin, cos)``, with a slope of one."""
    return angle - turn * (angle.detach() / turn).round()


def errors(outputs: Tensor, targets: Tensor) -> Tensor:
    """Euclidean error (m) and absolute wrapped azimuth and elevation errors (°), ``[B, 3]``."""
    distance = (outputs[:, :3] - targets[:, :3]).norm(dim=1, keepdim=True)
    return torch.cat([distance, wrap(angles_deg(outputs) - angles_deg(targets), 360).abs()], 1)


def localization_losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """MSE of the position + MSE of each (sin, cos) pair, ``[B]``."""
    squares = (outputs.float() - targets).square()
    return squares[:, :3].mean(1) + squares[:, 3:].sum(1) / 2


def phase_differences(targets: Tensor, elements_wavelengths: Tensor) -> Tensor:
    """Plane-wave phases ``2π u · (p_i − p_1)`` in radians, ``[B, M − 1]``.

    ``u = (cos el cos az, cos el sin az, sin el)`` comes from the normalised pairs.
    """
    pairs = functional.normalize(targets[:, -4:].float().unflatten(1, (2, 2)), dim=2, eps=1e-3)
    sin_az, cos_az, sin_el, cos_el = pairs.flatten(1).unbind(1)
    toward = torch.stack([cos_el * cos_az, cos_el * sin_az, sin_el], 1)
    baselines = elements_wavelengths[1:] - elements_wavelengths[0]
    # Not a matrix product, which autocast would round to 16 bits.
    return 2 * math.pi * (toward[:, None] * baselines).sum(2)


def physics_loss(
    outputs: Tensor, targets: Tensor, los: Tensor, elements_wavelengths: Tensor
) -> Tensor:
    """Mean squared wrapped phase error over the baselines and the rows where ``los [B]`` holds.

    It is zero if there are no such rows.
    """
    predicted, true = phase_differences(torch.cat([outputs, targets]), elements_wavelengths).chunk(
        2
    )
    return (wrap(predicted - true).square().mean(1) * los).sum() / los.sum().clamp_min(1)
