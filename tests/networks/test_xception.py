import copy

import pytest
import torch
from torch.nn import functional

from aoa_lightning.networks import xception
from aoa_lightning.networks.xception import XceptionTime


def plain_module(module, x):
    narrow = functional.conv1d(x, module.bottleneck.weight[..., None])
    branches = [
        functional.conv1d(
            functional.conv1d(narrow, kernel[:, None], padding="same", groups=len(kernel)),
            mix.weight[..., None],
        )
        for kernel, mix in zip(module.kernels, module.pointwise, strict=True)
    ]
    peaks = functional.max_pool1d(x, 3, 1, 1)
    return torch.cat([*branches, functional.conv1d(peaks, module.pooled.weight[..., None])], 1)


def plain_body(net, x):
    for stage in (net.early, net.late):
        shortcut = stage.norm(functional.conv1d(x, stage.shortcut.weight[..., None]))
        x = (plain_module(stage.second, plain_module(stage.first, x)) + shortcut).relu()
    return x.mT


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("steps", [16, 33, 80])
def test_body_matches_plain_convolutions(steps, training, monkeypatch):
    monkeypatch.setattr(xception, "PIECE_VALUES", 2 * 64 * steps)  # pieces of two rows
    torch.manual_seed(0)
    ours = XceptionTime(8, 7, width=2).double().train(training)
    plain, x = copy.deepcopy(ours), torch.randn(5, 8, steps).double() + 1
    outputs = ours.body(x), plain_body(plain, x)
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.square().mean().backward()
    torch.testing.assert_close(*([p.grad for p in net.parameters()] for net in (ours, plain)))
    torch.testing.assert_close(ours.late.norm.running_var, plain.late.norm.running_var)
    torch.testing.assert_close(ours.late.norm.running_mean, plain.late.norm.running_mean)


def test_size_and_sign():
    torch.manual_seed(0)
    net = XceptionTime(8, 7)
    # tsai's 400,990 end in a BatchNorm (14 values), where ours ends in a bias (7).
    assert sum(parameter.numel() for parameter in net.parameters()) == 400_990 - 7
    assert net(torch.randn(2, 8, 16)).min() < 0
