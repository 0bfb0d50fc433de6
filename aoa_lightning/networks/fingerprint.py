"""The fingerprinting paper's tanh network, as several independent members side by side.

One step of a network this small is nearly all overhead, so training twenty members with batched
matrix products costs little more than training one.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Layer(nn.Module):
    """An affine map for each member: ``weight`` [S, inputs, neurons], ``bias`` [S, 1, neurons]."""

    def __init__(self, members: int, inputs: int, neurons: int) -> None:
        super().__init__()
        bound = (6 / (inputs + neurons)) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, neurons).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, neurons))

    def forward(self, x: Tensor, members: slice | None = None) -> Tensor:
        if members is None:
            return torch.baddbmm(self.bias, x, self.weight)
        return torch.baddbmm(self.bias[members], x, self.weight[members])


class FingerprintNet(nn.ModuleList):
    """[S, B, inputs] to [S, B, 2]. Its layers are named 0, 1, ...; the last is linear."""

    def __init__(self, members: int, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__(Layer(members, *sizes) for sizes in pairwise([inputs, *hidden, 2]))

    def forward(self, x: Tensor, member: int | None = None) -> Tensor:
        """All members' outputs, or one member's as [1, B, 2]."""
        members = None if member is None else slice(member, member + 1)
        x = x if members is None else x[members]
        *hidden, last = self
        for layer in hidden:
            x = layer(x, members).tanh()
        return last(x, members)

    @torch.no_grad()
    def jacobian(self, x: Tensor, member: int) -> Tensor:
        """[2 B, parameters]: one member's outputs, differentiated in the order of `parameters`."""
        weights, biases = (list(self.parameters())[kind::2] for kind in (0, 1))
        inputs = [x[member]]
        for weight, bias in zip(weights[:-1], biases, strict=False):
            inputs.append(torch.addmm(bias[member], inputs[-1], weight[member]).tanh())
        slope = torch.eye(2).to(x).expand(x.shape[1], 2, 2)
        parts: list[Tensor] = []
        for weight, below in zip(reversed(weights), reversed(inputs), strict=True):
            parts += [slope, (below[:, None, :, None] * slope[:, :, None]).flatten(2)]
            slope = slope @ weight[member].T * (1 - below**2)[:, None]
        return torch.cat(parts[::-1], dim=2).flatten(0, 1)
