"""The conditional generators of Table 12 of the AoA paper, and their losses."""

from functools import partial

import torch
from torch import Tensor, nn

from aoa_lightning.networks.dense import MLP

CONDITION_WIDTH = 20
_LEAK = 0.2


class Conditional(nn.Module):
    """An MLP over [input, c], where c is a learned code of the class: [n, first] -> [n, last]."""

    def __init__(self, classes: int, widths: list[int]) -> None:
        super().__init__()
        self.code = nn.Embedding(classes, CONDITION_WIDTH)
        self.net = MLP([widths[0] + CONDITION_WIDTH, *widths[1:]], partial(nn.LeakyReLU, _LEAK))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.net(torch.cat([x, self.code(y)], dim=1))

    def slope(self, x: Tensor, y: Tensor) -> Tensor:
        """The gradient [n, first] of a single output with respect to ``x``.

        Between its kinks the network is a product of its weights. Written as that product, the
        slope needs no second derivative to be trained on.
        """
        layers = [layer for layer in self.net.body if isinstance(layer, nn.Linear)]
        gains = []
        with torch.no_grad():
            hidden = torch.cat([x, self.code(y)], dim=1)
            for layer in layers:
                hidden = layer(hidden)
                gains.append(hidden.sign().clamp_(min=_LEAK))
                hidden *= gains[-1]
        slope: Tensor = self.net.out.weight
        for layer, gain in zip(layers[::-1], gains[::-1], strict=True):
            slope = (slope * gain) @ layer.weight
        return slope[:, : x.shape[1]]


class ClassScaler(nn.Module):
    """(x − mean[y]) / scale[y] per class and feature. It is the identity until fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, classes: int, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(classes, features))
        self.register_buffer("scale", torch.ones(classes, features))

    def fit(self, x: Tensor, y: Tensor) -> None:
        """Each variance counts the pooled one as one more row, so that none is zero."""
        for label in y.unique():
            self.mean[label] = x[y == label].mean(0)
        squares = (x - self.mean[y]).square()
        pooled = squares.mean(0, keepdim=True)
        for label in y.unique():
            variance = torch.cat([squares[y == label], pooled]).mean(0)
            self.scale[label] = variance.sqrt().clamp(min=1e-6)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return (x - self.mean.index_select(0, y)) / self.scale.index_select(0, y)

    def inverse(self, z: Tensor, y: Tensor) -> Tensor:
        return z * self.scale[y] + self.mean[y]


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, I)): [n, latent] -> [n]."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(1)


def gradient_penalty(critic: Conditional, real: Tensor, fake: Tensor, y: Tensor) -> Tensor:
    """E (‖∇ D(x̂, c)‖ − 1)² on the lines from real to fake rows, in float32 at any precision."""
    with torch.autocast(real.device.type, enabled=False):
        share = torch.rand(len(real), 1, device=real.device)
        between = torch.lerp(real.float(), fake.float(), share)
        return (critic.slope(between, y).norm(dim=1) - 1).square().mean()


def energy_score(x: Tensor, y: Tensor, draws: Tensor) -> Tensor:
    """E‖X − x‖ − ½ E‖X − X′‖ for each row, with X from its class's ``draws`` [classes, m, width].

    It is a proper score: the true distribution has the lowest mean, so neither a collapsed nor
    a blurred generator wins. A row of an unknown class (y < 0) takes its best class.
    """
    classes, m, _ = draws.shape
    among = torch.cdist(draws, draws).sum((1, 2)) / (m * (m - 1))
    to_draws = torch.cdist(x, draws.flatten(0, 1)).view(len(x), classes, m).mean(2)
    scores = to_draws - 0.5 * among
    return scores.gather(1, y.clamp(min=0)[:, None])[:, 0].where(y >= 0, scores.min(1).values)
