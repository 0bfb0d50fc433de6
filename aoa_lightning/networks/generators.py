"""The conditional generators of Table 12 of the AoA paper, and their losses."""

from functools import partial

import torch
from torch import Tensor, nn

from aoa_lightning.networks.dense import MLP

CONDITION_WIDTH = 20


class Conditional(nn.Module):
    """An MLP over [input, c], where c is a learned code of the class: [n, first] -> [n, last]."""

    def __init__(self, classes: int, widths: list[int]) -> None:
        super().__init__()
        self.code = nn.Embedding(classes, CONDITION_WIDTH)
        self.net = MLP([widths[0] + CONDITION_WIDTH, *widths[1:]], partial(nn.LeakyReLU, 0.2))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.net(torch.cat([x, self.code(y)], dim=1))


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
        for label in y.unique():
            own = torch.cat([squares[y == label], squares.mean(0, keepdim=True)])
            self.scale[label] = own.mean(0).sqrt().clamp(min=1e-6)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return (x - self.mean[y]) / self.scale[y]

    def inverse(self, z: Tensor, y: Tensor) -> Tensor:
        return z * self.scale[y] + self.mean[y]


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, I)): [n, latent] -> [n]."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(1)


def gradient_penalty(critic: nn.Module, real: Tensor, fake: Tensor, y: Tensor) -> Tensor:
    """E (‖∇ D(x̂, c)‖ − 1)² on the lines from real to fake rows, in float32 at any precision."""
    with torch.autocast(real.device.type, enabled=False):
        share = torch.rand(len(real), 1, device=real.device)
        between = torch.lerp(real.float(), fake.float(), share).requires_grad_()
        (slope,) = torch.autograd.grad(critic(between, y).sum(), between, create_graph=True)
        return (slope.norm(dim=1) - 1).square().mean()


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
