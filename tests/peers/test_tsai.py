import json

import pytest
import torch

from aoa_lightning.errors import InputError
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks.xception import XceptionTime
from tests.studies.test_jammer import SMALL

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("steps", [48, 200])
def test_our_body_matches_tsai_given_the_same_weights(steps):
    from tsai.models.XceptionTime import XceptionTime as Theirs

    torch.manual_seed(0)
    theirs, ours = Theirs(8, 7).double(), XceptionTime(8, 7).double()
    copy_body(theirs, ours)
    for training in (True, False):  # the second pass uses the statistics that the first gathered
        x = torch.randn(3, 8, steps).double().requires_grad_()
        outputs = ours.train(training).body(x).mT, theirs.train(training).block(x)
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in outputs))
    assert theirs(x).min() >= 0


@pytest.mark.parametrize("name", ["XceptionTime", "InceptionTime", "ResNet", "TST", "LSTM", "TCN"])
def test_an_architecture_fits_negative_targets(name):
    torch.manual_seed(0)
    model = DirectionFinder(backbone=f"tsai.{name}", samples=16)
    batch = {"x": torch.randn(4, 8, 16), "y": -torch.ones(4, 7)}
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    before = model.objective(batch).item()
    for _ in range(15):
        optimizer.zero_grad()
        model.objective(batch).backward()
        optimizer.step()
    assert model.objective(batch) < 0.8 * before
    assert model(batch["x"]).mean() < 0


def test_a_run_through_tsai(aoa, tmp_path):
    words = ["--backbone=tsai.XceptionTime", "--backbone_args={nf: 2}", "--methods=[physics,ewc]"]
    words += ["--strategy_args={ewc: {samples: 8}}", f"--out={tmp_path / 'run'}"]
    assert aoa("run", "jammer", *SMALL, *words) == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert 0 < summary["headline"]["physics_azimuth_deg"] < 180
    body = load_module(tmp_path / "run/models/model.ckpt").net.body
    assert type(body).__module__ == "tsai.models.XceptionTime"


def test_an_unknown_architecture():
    with pytest.raises(InputError, match="no architecture"):
        DirectionFinder(backbone="tsai.Nothing")


@torch.no_grad()
def copy_body(theirs, ours):
    modules = [
        module for stage in (ours.early, ours.late) for module in (stage.first, stage.second)
    ]
    for source, module in zip(theirs.block.xception, modules, strict=True):
        module.bottleneck.weight.copy_(source.bottleneck.weight[..., 0])
        module.pooled.weight.copy_(source.maxconvpool[1].weight[..., 0])
        for conv, kernel, mix in zip(source.convs, module.kernels, module.pointwise, strict=True):
            kernel.copy_(conv.depthwise_conv.weight[:, 0])
            mix.weight.copy_(conv.pointwise_conv.weight[..., 0])
    for (conv, norm), stage in zip(theirs.block.shortcut, (ours.early, ours.late), strict=True):
        stage.shortcut.weight.copy_(conv.weight[..., 0])
        stage.norm.load_state_dict(norm.state_dict())
