"""XceptionTime (Rahimian et al., 2019), arranged for speed.

Activations are ``[B, T, C]``, so that 1×1 convolutions are matrix products. On a CPU the batch
passes through the body in pieces that fit the cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

KERNELS = (39, 19, 9)
SHORT_STEPS = 64
PIECE_VALUES = 2**21


def as_image(x: Tensor) -> Tensor:
    """View ``[B, T, C]`` as a channels-last image ``[B, C, T, 1]``."""
    return x[:, :, None].permute(0, 3, 1, 2)


def as_series(image: Tensor) -> Tensor:
    """Undo `as_image`."""
    return image.permute(0, 2, 3, 1).flatten(2)


def depthwise(x: Tensor, kernels: list[Tensor]) -> list[Tensor]:
    """Filter each channel of ``[B, T, C]`` with each of the odd ``kernels [C, K]``, zero-padded."""
    batch, steps, channels = x.shape
    if steps > SHORT_STEPS:
        images = [
            functional.conv2d(as_image(x), k[:, None, :, None], padding="same", groups=channels)
            for k in kernels
        ]
        return [as_series(image) for image in images]
    # A short series is quicker to multiply by each channel's Toeplitz matrix.
    series = x.flatten(0, 1).T.contiguous().view(channels, batch, steps)
    filtered = []
    for kernel in kernels:
        rows = functional.pad(kernel, [steps - 1 - kernel.shape[1] // 2] * 2).unfold(1, steps, 1)
        filtered.append((series @ rows.flip(1).mT).permute(1, 2, 0))
    return filtered


class XceptionModule(nn.Module):
    """Three separable convolutions of a bottleneck, and a max-pool: ``4 · width`` channels."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.bottleneck = nn.Linear(channels, width, bias=False)
        self.kernels = nn.ParameterList((2 * torch.rand(width, k) - 1) / k**0.5 for k in KERNELS)
        self.pointwise = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in KERNELS)
        self.pooled = nn.Linear(channels, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        filtered = depthwise(self.bottleneck(x), list(self.kernels))
        branches = [mix(y.flatten(0, 1)) for mix, y in zip(self.pointwise, filtered, strict=True)]
        peaks = as_series(functional.max_pool2d(as_image(x), (3, 1), stride=1, padding=(1, 0)))
        return torch.cat([*branches, self.pooled(peaks.flatten(0, 1))], 1).unflatten(0, x.shape[:2])


class Stage(nn.Module):
    """Two modules, plus a 1×1 and BatchNorm shortcut, then ReLU: ``8 · width`` channels."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.first = XceptionModule(channels, width)
        self.second = XceptionModule(4 * width, 2 * width)
        self.shortcut = nn.Linear(channels, 8 * width, bias=False)
        self.norm = nn.BatchNorm1d(8 * width)

    def forward(self, pieces: list[Tensor], pooled_steps: int | None = None) -> list[Tensor]:
        with torch.autocast(pieces[0].device.type, enabled=False):
            weight, bias = self.folded_shortcut(pieces)
        outputs = []
        for x in pieces:
            y = self.second(self.first(x)) + functional.linear(x, weight, bias)
            y = y * y.detach().sign().relu_()  # ReLU, whose own backward pass is slower on a CPU
            if pooled_steps:
                y = as_series(functional.adaptive_avg_pool2d(as_image(y), (pooled_steps, 1)))
            outputs.append(y)
        return outputs

    def folded_shortcut(self, pieces: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Shortcut and BatchNorm as one affine map.

        The batch statistics of ``W x`` are ``W μ`` and ``diag(W Σ Wᵀ)``, so they follow from the
        narrow input, and the wide output is never held for the whole batch.
        """
        weight, norm = self.shortcut.weight, self.norm
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        if norm.training:
            rows = [x.flatten(0, 1).to(weight.dtype) for x in pieces]
            count = sum(len(x) for x in rows)
            centre = torch.stack([x.sum(0) for x in rows]).sum(0) / count
            scatter = torch.stack([x.T @ x for x in (x - centre for x in rows)]).sum(0)
            running = mean, variance
            mean, variance = weight @ centre, (weight @ scatter * weight).sum(1).relu() / count
            running[0].lerp_(mean.detach(), 0.1)
            running[1].lerp_(variance.detach() * count / max(count - 1, 1), 0.1)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return scale[:, None] * weight, norm.bias - scale * mean


class XceptionTime(nn.Module):
    """``[B, channels, T]`` to ``[B, outputs]``, of either sign.

    Args:
        width: Filters of the first module; they double in each of the next three.
        pooled_steps: Length to which the body's output is averaged before the head.
    """

    def __init__(
        self, channels: int, outputs: int, width: int = 16, pooled_steps: int = 50
    ) -> None:
        super().__init__()
        self.width, self.pooled_steps = width, pooled_steps
        self.early, self.late = Stage(channels, width), Stage(8 * width, 4 * width)
        self.hidden = nn.Sequential()
        for size in (32 * width, 16 * width):
            layers = nn.Linear(size, size // 2, bias=False), nn.BatchNorm1d(size // 2), nn.ReLU()
            self.hidden.extend(nn.Sequential(*layers))
        self.out = nn.Linear(8 * width, outputs)

    def body(self, x: Tensor, pooled_steps: int | None = None) -> Tensor:
        """The four modules: ``[B, T or pooled_steps, 32 · width]``."""
        pieces = [x.mT.contiguous()]
        if x.device.type == "cpu" and not torch.compiler.is_compiling():
            pieces = list(pieces[0].split(max(1, PIECE_VALUES // (32 * self.width * x.shape[2]))))
        return torch.cat(self.late(self.early(pieces), pooled_steps))

    def forward(self, x: Tensor) -> Tensor:
        steps = self.body(x, self.pooled_steps)
        return self.out(self.hidden(steps.flatten(0, 1)).unflatten(0, steps.shape[:2]).mean(1))
