import copy

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from aoa_lightning.datamodules.jammer import SimulatedJammer
from aoa_lightning.errors import InputError
from aoa_lightning.features.iq import NAMES
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks import direction, spectra
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.jammer.gating import fit_gates
from aoa_lightning.studies.jammer.options import GateOptions, Options

GAINS = torch.polar(torch.tensor([1.0, 1.2, 0.8, 1.0]), torch.tensor([0.0, 0.7, -0.4, 2.0]))
SMALL = {"backbone_args": {"width": 1, "pooled_steps": 2}}
ALL = ["replay", "der", "ewc", "kfac", "mas", "distillation", "physics"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


class Flat(nn.Sequential):
    def __init__(self, channels, outputs, steps=32):
        super().__init__(nn.Flatten(), nn.Linear(channels * steps, outputs), nn.ReLU())


def plane_waves(count=24):
    """Snapshots from path lengths to distant sources, through receivers with `GAINS`."""
    torch.manual_seed(0)
    position = torch.randn(count, 3).double()
    elements = DirectionFinder(inputs="spectra").elements_wavelengths.double()
    lengths = (1e5 * position[:, None] - elements).norm(dim=2)
    iq = torch.exp(-2j * torch.pi * lengths).cfloat()[..., None] * torch.randn(count, 1, 32)
    x, y, z = position.T
    angles = y.atan2(x).rad2deg(), z.atan2(x.hypot(y)).rad2deg()
    return {
        "x": spectra.as_real(iq * GAINS[:, None]),
        "y": direction.encode(position, *angles).float(),
        "los": torch.ones(count, dtype=bool),
    }


def test_calibration_finds_the_receiver_gains():
    model = DirectionFinder(inputs="spectra")
    model.prepare_once(plane_waves())
    found = torch.view_as_complex(model.gains)
    torch.testing.assert_close(found / found[0], GAINS, atol=1e-3, rtol=0)


def test_augmented_snapshots_still_match_their_labels():
    model, batch = DirectionFinder(inputs="spectra", symmetry=1.0, recolour=True), plane_waves(64)
    model.prepare_once(batch)
    moved = model.augment(batch)
    assert len(model.maps) == 8
    assert (direction.errors(moved["y"], batch["y"])[:, 1] > 1).sum() > 40
    iq = spectra.as_complex(moved["x"]) / GAINS[:, None]
    measured = (iq[:, 1:] * iq[:, :1].conj()).sum(2).angle()
    expected = direction.phase_differences(moved["y"], model.elements_wavelengths)
    assert direction.wrap(measured - expected).abs().max() < 0.01
    azimuth = moved["y"][:, 1].atan2(moved["y"][:, 0])
    torch.testing.assert_close(azimuth.sin(), moved["y"][:, 3])


def test_an_array_gets_only_its_own_symmetries():
    oblong = torch.tensor([[0, 0, 0], [0.4, 0, 0], [0, 0.3, 0], [0.4, 0.3, 0]])
    assert len(spectra.symmetries(oblong)[0]) == 4
    assert len(spectra.symmetries(oblong[:3])[0]) == 1


def test_cross_spectra_ignore_common_phase_and_waveform():
    iq = spectra.as_complex(plane_waves()["x"])
    features = spectra.cross_spectra(iq)
    torch.testing.assert_close(spectra.cross_spectra(1j * iq), features, atol=1e-4, rtol=0)
    other = spectra.cross_spectra(spectra.recolour(iq))
    torch.testing.assert_close(other[:, 1:], features[:, 1:], atol=1e-3, rtol=0)


@pytest.mark.parametrize("inputs", ["iq", "spectra"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_of_the_recording_do_not_matter(inputs, scale):
    batch, model = plane_waves(), DirectionFinder(inputs=inputs, **SMALL).eval()
    scaled, other = batch | {"x": scale * batch["x"]}, copy.deepcopy(model)
    model.prepare_once(batch)
    other.prepare_once(scaled)
    torch.testing.assert_close(other(scaled["x"]), model(batch["x"]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("inputs", ["iq", "spectra"])
def test_mixed_precision_with_every_strategy(inputs, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    batch = {name: column.to(device) for name, column in plane_waves(8).items()}
    options = {"strategies": {name: {} for name in ALL}, "symmetry": 0.5, "recolour": True}
    model = DirectionFinder(inputs=inputs, **options, **SMALL).to(device)
    model.prepare_once(batch)
    model, losses = model.consolidated(batch), []
    for enabled in (False, True):
        torch.manual_seed(0)
        with torch.autocast(device, torch.bfloat16, enabled):
            losses.append(model.objective(batch))
    losses[1].backward()
    assert losses[1].item() == pytest.approx(losses[0].item(), rel=0.1)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_network_compiles_as_one_graph():
    model, x = DirectionFinder(**SMALL), plane_waves(8)["x"]
    compiled = torch.compile(copy.deepcopy(model.net), fullgraph=True, backend="eager")
    for net in (model.net, compiled):
        net(x).square().sum().backward()
    gradients = ([p.grad for p in net.parameters()] for net in (model.net, compiled))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_compile_net_trains_like_the_plain_network():
    batch, plain = plane_waves(8), DirectionFinder(strategies={"physics": {}}, **SMALL)
    compiled = copy.deepcopy(plain)
    compiled.hparams["compile_net"] = True
    for model in (plain, compiled):
        model.objective(batch).backward()
    gradients = ([p.grad for p in model.parameters()] for model in (plain, compiled))
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-2)
    torch.testing.assert_close(copy.deepcopy(compiled).state_dict(), plain.state_dict())


def test_a_users_own_backbone():
    model = DirectionFinder(backbone=f"{__name__}.Flat", backbone_args={"steps": 32})
    assert model(plane_waves()["x"]).min() < 0


@pytest.mark.parametrize("name", ["resnet", "os.getcwd", "nowhere.Net"])
def test_a_bad_backbone(name):
    with pytest.raises(InputError, match="backbone"):
        DirectionFinder(backbone=name)


def test_the_gate_finds_line_of_sight_without_labels(tmp_path):
    data = SimulatedJammer(spacing_m=0.4, seed=5)
    truth = data.labels.los.copy()
    data.labels.los[:] = np.nan
    gating = fit_gates(Run(tmp_path), data, GateOptions(shap_samples=8))
    rows = data.rows("test", whole=True)
    assert roc_auc_score(truth[rows], gating.probability[rows]) > 0.9
    assert sorted(gating.importances) == sorted(NAMES)
    assert gating.gate.hparams["features"] == list(gating.importances)[:4]
    assert "phase_difference_mean" not in gating.gate.hparams["features"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["best"]}, "unknown method"),
        ({"methods": ["replay@many"]}, "unknown method"),
        ({"methods": ["finetune@500"]}, "keeps no exemplars"),
        ({"methods": []}, "one or more"),
        ({"physics_weight": float("nan")}, "physics_weight"),
        ({"strategy_args": {"ewc": {"lambda": 1}}}, "lambda"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        Options(**options)
