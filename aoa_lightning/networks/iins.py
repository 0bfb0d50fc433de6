"""The parts of IIns-VAE: two encoders, a decoder, a range-error head and a classifier.

Waveforms are ``[batch, 160]``. Four stride-2 convolutions take them to 10 steps. In between,
signals are ``[time, batch, channels]``, on which so few channels train a third faster on a CPU.
"""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

STEPS = 10
POSITION_CHANNELS = 4
LAYER_WIDTH = 16
_DOWNSAMPLINGS = 4
_RESIDUAL_BLOCKS = 3


def _convolve(layer: Any, x: Tensor) -> Tensor:
    """A ``Conv1d`` or ``ConvTranspose1d`` along the first axis: as one channels-last image."""
    if layer.in_channels == 1:  # a plain product is several times faster here
        padded = functional.pad(x, (0, 0, 0, 0, *2 * layer.padding))
        windows = padded.unfold(0, layer.kernel_size[0], 1)
        return functional.linear(windows.flatten(2), layer.weight.flatten(1), layer.bias)
    convolve: Any = functional.conv_transpose2d if layer.transposed else functional.conv2d
    image, kernel = x[None].permute(0, 3, 1, 2), layer.weight[..., None]
    image = convolve(image, kernel, layer.bias, (*layer.stride, 1), (*layer.padding, 0))
    return image.permute(0, 2, 3, 1).squeeze(0)


def _instance_norm(x: Tensor, shift: Tensor | None = None, gain: Tensor | None = None) -> Tensor:
    """InstanceNorm over time; AdaIN with a ``shift`` and ``gain`` [batch × channels]."""
    return functional.batch_norm(x.flatten(1), None, None, gain, shift, training=True).view_as(x)


def _widths(channels: int) -> list[int]:
    """Doubling up to ``channels``, from no fewer than four."""
    return [max(channels >> level, 4) for level in range(_DOWNSAMPLINGS, -1, -1)]


def _downsampling(channels: int) -> nn.ModuleList:
    widths = _widths(channels)
    halving = [nn.Conv1d(a, b, 4, stride=2, padding=1) for a, b in pairwise(widths)]
    return nn.ModuleList([nn.Conv1d(1, widths[0], 7, padding=3), *halving])


class Residual(nn.Module):
    """Two normalised convolutions. A ``style`` [4, batch × channels] makes the norms AdaIN."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(channels, channels, 3, padding=1, bias=False)
        self.second = nn.Conv1d(channels, channels, 3, padding=1, bias=False)

    def forward(self, x: Tensor, style: Tensor | None = None) -> Tensor:
        first: tuple[Tensor, ...] = ()
        second: tuple[Tensor, ...] = ()
        if style is not None:
            shift_1, gain_1, shift_2, gain_2 = style.unbind()
            first, second = (shift_1, 1 + gain_1), (shift_2, 1 + gain_2)
        hidden = _instance_norm(_convolve(self.first, x), *first).relu()
        return x + _instance_norm(_convolve(self.second, hidden), *second)


class PositionEncoder(nn.Module):
    """Waveforms to the mean and log variance of z_p, each [batch, 40]. Norms remove the style."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.down = _downsampling(channels)
        self.blocks = nn.Sequential(*(Residual(channels) for _ in range(_RESIDUAL_BLOCKS)))
        self.out = nn.Conv1d(channels, 2 * POSITION_CHANNELS, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = x.T[..., None]
        for layer in self.down:
            x = _instance_norm(_convolve(layer, x)).relu()
        return _convolve(self.out, self.blocks(x)).permute(1, 2, 0).flatten(1).chunk(2, dim=1)


class EnvironmentEncoder(nn.Module):
    """Waveforms to the mean and log variance of z_e. With no norms, power survives."""

    def __init__(self, channels: int, code: int) -> None:
        super().__init__()
        self.down = _downsampling(channels)
        for layer in self.down:  # without norms, torch's default scale starves the deep layers
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
        self.out = nn.Linear(channels, 2 * code)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = x.T[..., None]
        for layer in self.down:
            x = functional.leaky_relu(_convolve(layer, x), 0.1)
        return self.out(x.mean(0)).chunk(2, dim=1)


class Decoder(nn.Module):
    """z_p through residual blocks styled by z_e, four upsamplings and a linear output."""

    def __init__(self, channels: int, code: int) -> None:
        super().__init__()
        widths = _widths(channels)[::-1]
        self.start = nn.Conv1d(POSITION_CHANNELS, channels, 1)
        self.styles = nn.Sequential(
            nn.Linear(code, 64), nn.ReLU(), nn.Linear(64, _RESIDUAL_BLOCKS * 4 * channels)
        )
        self.blocks = nn.ModuleList(Residual(channels) for _ in range(_RESIDUAL_BLOCKS))
        self.up = nn.ModuleList(nn.ConvTranspose1d(a, b, 4, 2, 1) for a, b in pairwise(widths))
        self.out = nn.Conv1d(widths[-1], 1, 7, padding=3)

    def forward(self, position: Tensor, environment: Tensor) -> Tensor:
        steps = position.unflatten(1, (POSITION_CHANNELS, STEPS)).permute(2, 0, 1).contiguous()
        x = _convolve(self.start, steps)
        styles = self.styles(environment).float().unflatten(1, (_RESIDUAL_BLOCKS, 4, -1))
        for block, style in zip(self.blocks, styles.movedim(0, 2).flatten(2), strict=True):
            x = block(x, style)
        for layer in self.up:
            x = functional.leaky_relu(_convolve(layer, x), 0.1)
        return _convolve(self.out, x).squeeze(2).T


class Classifier(nn.Module):
    """z_e → 16 → 32 → 16 (``base``) → classes (``out``)."""

    def __init__(self, code: int, classes: int) -> None:
        super().__init__()
        sizes = pairwise([code, LAYER_WIDTH, 2 * LAYER_WIDTH, LAYER_WIDTH])
        self.base = nn.Sequential(
            *(m for a, b in sizes for m in (nn.Linear(a, b), nn.LeakyReLU(0.2)))
        )
        self.out = nn.Linear(LAYER_WIDTH, classes)

    def forward(self, environment: Tensor) -> Tensor:
        return self.out(self.base(environment))


def range_head() -> nn.Module:
    """z_p to the range error in metres, [batch]."""
    layers = nn.Linear(POSITION_CHANNELS * STEPS, 64), nn.LeakyReLU(0.2), nn.Linear(64, 1)
    return nn.Sequential(*layers, nn.Flatten(0))
