"""Stacks of linear layers, and the scaler in front of them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from aoa_lightning.errors import InputError


def dense(
    widths: Sequence[int],
    activation: Callable[[], nn.Module] = nn.ReLU,
    batch_norm: bool = False,
    dropout: float = 0.0,
) -> nn.Sequential:
    """Linear, [BatchNorm], activation, [Dropout] for each step in ``widths``."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers.append(nn.Linear(inputs, outputs))
        if batch_norm:
            layers.append(nn.BatchNorm1d(outputs))
        layers.append(activation())
        if dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers)


class MLP(nn.Module):
    """A `dense` stack, ``body``, and a last linear layer, ``out``: [n, first] -> [n, last]."""

    def __init__(
        self,
        widths: Sequence[int],
        activation: Callable[[], nn.Module] = nn.ReLU,
        batch_norm: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.body = dense(widths[:-1], activation, batch_norm, dropout)
        self.out = nn.Linear(widths[-2], widths[-1])

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.body(x))


class Standardize(nn.Module):
    """(x − mean) / scale per feature. A missing value (NaN or infinite) becomes the mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def fit(self, x: Tensor) -> None:
        """Take the statistics of ``x`` [n, features]. A constant feature keeps scale 1."""
        if x.shape[1:] != self.mean.shape:
            raise InputError(
                f"the module takes rows of {len(self.mean)} features, but the data's have shape "
                f"{list(x.shape[1:])}; use an array DataModule, or set --model.features"
            )
        x = x.double().where(x.isfinite(), torch.nan)
        mean = x.nanmean(0).nan_to_num()
        scale = (x - mean).square().nanmean(0).sqrt()
        self.mean.copy_(mean)
        self.scale.copy_(scale.where(scale > 1e-6 * mean.abs(), 1.0))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.scale).nan_to_num(0.0, 0.0, 0.0)

    def inverse(self, z: Tensor) -> Tensor:
        return z * self.scale + self.mean
