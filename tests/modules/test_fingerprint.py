import pytest
import torch

from aoa_lightning.errors import InputError
from aoa_lightning.modules.fingerprint import FingerprintRegressor
from aoa_lightning.networks.fingerprint import FingerprintNet
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.rss.networks import train
from tests.io.rss_files import survey


@pytest.fixture
def columns():
    torch.manual_seed(0)
    scans = survey(places=60, floors=("1",))
    return {"x": torch.tensor(scans.rss_db), "y": torch.tensor(scans.position_m + 4864900)}


def regressor(columns, **options):
    model = FingerprintRegressor(list("abcd"), **options)
    model.prepare_once(columns)
    return model


def test_jacobian_matches_autograd():
    net, x = FingerprintNet(3, 4, [5, 6]), torch.randn(3, 7, 4)
    rows = [
        torch.autograd.grad(y, [*net.parameters()], retain_graph=True) for y in net(x)[1].ravel()
    ]
    expected = torch.stack([torch.cat([part[1].ravel() for part in row]) for row in rows])
    torch.testing.assert_close(net.jacobian(x, 1), expected)


def test_levenberg_marquardt_converges_in_fewer_steps_than_adam(columns, tmp_path):
    lm, adam = (
        train(Run(tmp_path), name, regressor(columns, optimizer=name, members=2), columns, 25, 120)
        for name in ("lm", "adam")
    )
    assert lm.errors(columns).mean() < min(0.5, adam.errors(columns).mean() / 2)


@pytest.mark.parametrize("optimizer", ["adam", "lm"])
def test_slowed_and_frozen_layers(columns, tmp_path, optimizer):
    start = regressor(columns, optimizer=optimizer, lr=1e3 if optimizer == "lm" else 0.01)
    slowed = start.rehearsed(start, share=0.2, layers=3, slowdown=0.1)
    slowed.restrain(["net.0"], slowed.rate_factors)
    steps = []
    for name, model in (("full", start), ("slowed", slowed)):
        after = train(Run(tmp_path), name, model, columns, 1, 120)
        steps.append(
            [a.weight.dist(b.weight).item() for a, b in zip(after.net, start.net, strict=True)]
        )
    ratios = torch.tensor(steps[1]) / torch.tensor(steps[0])
    assert ratios.tolist() == pytest.approx([0, 1, 1, 0.1, 0.1, 0.1], abs=0.02)


@pytest.mark.parametrize("share", [0, 0.2, 0.5, 0.8, 1])
def test_rehearsal_replaces_whole_neurons_of_the_lower_layers(columns, share):
    old, donor = (regressor(columns, members=3) for _ in range(2))
    for layer in donor.net:
        layer.bias.data += 1
    mixed = old.rehearsed(donor, share, layers=3, slowdown=0.1)
    for index, (own, before, other) in enumerate(zip(mixed.net, old.net, donor.net, strict=True)):
        taken = own.bias == 1
        assert taken.sum(2).ravel().tolist() == [round(10 * share) * (index < 3)] * 3
        assert torch.equal(own.weight, torch.where(taken, other.weight, before.weight))


def test_members_do_not_affect_each_other(columns, tmp_path):
    three = regressor(columns, members=3)
    together = train(Run(tmp_path), "three", three, columns, 5, 120).predict_step(columns)
    alone = train(Run(tmp_path), "one", three.changed(members=1), columns, 5, 120)
    torch.testing.assert_close(together[:, 0], alone.predict_step(columns), atol=0.01, rtol=0)


def test_new_access_points_change_nothing_until_trained(columns):
    model = regressor(columns)
    wider, more = model.changed(access_points=list("abcde")), columns["x"][:, [0, 1, 2, 3, 0]]
    wider.meet({"x": more})
    torch.testing.assert_close(wider(more), model(columns["x"]))


def test_levenberg_marquardt_refuses_a_large_network():
    with pytest.raises(InputError, match="set its optimizer to adam"):
        FingerprintRegressor([f"ap{n}" for n in range(300)], optimizer="lm")
