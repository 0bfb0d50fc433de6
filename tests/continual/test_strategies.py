import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning import continual
from aoa_lightning.continual.selection import SPREADS
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.forgetting import forgetting
from aoa_lightning.modules.checkpoint import load_module, module_checkpoint, write_checkpoint
from tests.continual.toy import Toy, domain, learn

SPECS = {
    "joint": {},
    "replay": {"capacity": 40},
    "der": {"capacity": 40},
    "ewc": {"weight": 3.0, "samples": 32},
    "kfac": {"weight": 1e4},
    "mas": {"weight": 3.0, "samples": 32},
    "distillation": {"weight": 2.0},
}
EVERY = {name: spec for name, spec in SPECS.items() if name != "joint"}


@functools.cache
def first_domain(classifies):
    torch.manual_seed(0)
    return learn(Toy({"joint": {}}, classifies), domain(0, classifies))


@functools.cache
def old_loss(name, classifies):
    torch.manual_seed(0)
    model = first_domain(classifies).switched({name: SPECS.get(name, {})})
    old = domain(0, classifies)
    model = learn(model, domain(1, classifies))
    return model.losses(model(old["x"]), old).mean().item()


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("name", SPECS)
def test_each_strategy_forgets_less_than_fine_tuning(name, classifies):
    assert old_loss(name, classifies) < 0.5 * old_loss("finetune", classifies)


def test_state_survives_a_checkpoint_and_gives_the_same_loss(tmp_path):
    model = learn(learn(Toy(EVERY), domain(0), 3), domain(1), 3)
    write_checkpoint(tmp_path / "m.ckpt", module_checkpoint(model))
    loaded = load_module(tmp_path / "m.ckpt")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert all(strategy.state for strategy in loaded.strategies.values())
    losses = [(torch.manual_seed(1), m.objective(domain(2)))[1] for m in (model, loaded)]
    assert losses[0] == losses[1]


def test_state_follows_the_module():
    model = Toy(EVERY).consolidated(domain(0)).double()
    assert model.strategies["replay"].state["x"].dtype == torch.float64


def test_consolidating_leaves_the_model_and_the_global_generator_alone():
    model = Toy(EVERY)
    before = torch.get_rng_state()
    assert model.consolidated(domain(0)).domains_seen == 1
    assert torch.equal(torch.get_rng_state(), before)
    assert not model.remembered()


def test_ewc_squares_each_samples_gradient():
    columns = domain(0, rows=5)
    model = Toy({"ewc": {}}).consolidated(columns)
    residuals = (model(columns["x"]) - columns["y"]).detach()
    found = model.strategies["ewc"].state["importance/net.2.bias"]
    expected = residuals.square().mean(0)
    torch.testing.assert_close(found / found.sum(), expected / expected.sum())


def test_kfac_is_the_exact_fisher_for_one_sample():
    columns = domain(0, rows=1)
    model = Toy({"kfac": {"weight": 1.0}}).consolidated(columns)
    weight = model.net[0].weight
    (gradient,) = torch.autograd.grad(model.losses(model(columns["x"]), columns).sum(), weight)
    step = torch.randn_like(weight)
    weight.data += step
    penalty = model.strategies["kfac"].penalty(model, columns, model(columns["x"]))
    torch.testing.assert_close(penalty, (gradient * step).sum() ** 2, rtol=1e-3, atol=1e-6)


def test_importance_covers_frozen_layers_and_leaves_them_frozen():
    model = Toy({"mas": {"samples": 4}})
    model.restrain(["net.0"])
    model = model.consolidated(domain(0))
    assert model.strategies["mas"].state["importance/net.0.weight"].sum() > 0
    assert not model.net[0].weight.requires_grad


@given(
    st.integers(0, 30),
    st.lists(st.integers(1, 25), min_size=1, max_size=3),
    st.sampled_from(["reservoir", "balanced", "herding", "cover"]),
)
def test_a_memory_fills_with_distinct_samples_and_never_overflows(capacity, sizes, selection):
    model = Toy({"replay": {"capacity": capacity, "selection": selection}})
    for index, size in enumerate(sizes):
        model = model.consolidated(domain(index, rows=size))
    kept = model.remembered().get("x", torch.empty(0, 4))
    assert len(np.unique(kept, axis=0)) == len(kept) == min(capacity, sum(sizes))


@pytest.mark.parametrize(
    ("spec", "low", "high"),
    [
        ({"capacity": 200}, 165, 195),
        ({"capacity": 200, "selection": "balanced"}, 100, 100),
        ({"share": 0.2}, 180, 180),
    ],
)
def test_room_for_a_large_domain_beside_a_small_one(spec, low, high):
    model = (
        Toy({"replay": spec}).consolidated(domain(0, rows=900)).consolidated(domain(1, rows=100))
    )
    kept = model.remembered()["x"]
    assert len(kept) == 200
    assert low <= (kept[:, 3] < 0).sum() <= high


@pytest.mark.parametrize("select", SPREADS.values())
def test_spread_selections_reach_every_cluster(select):
    generator = torch.Generator().manual_seed(0)
    points = torch.arange(8).repeat(40)[:, None] + 0.02 * torch.randn(320, 1, generator=generator)
    assert len(points[select(points, 12, generator)].round().unique()) == 8
    assert len(select(torch.zeros(6, 2), 6, generator).unique()) == 6


def test_minimum_of_los_exemplars():
    columns = domain(0) | {"los": torch.arange(128) == 7}
    model = Toy({"replay": {"capacity": 128, "min_los": 5}})
    assert model.consolidated(columns).strategies["replay"].draw(4)["los"].sum() >= 5
    blocked = columns | {"los": torch.zeros(128, dtype=bool)}
    assert len(model.consolidated(blocked).strategies["replay"].draw(64)["x"]) == 32


def test_memory_maps_serve_as_columns(tmp_path):
    np.save(tmp_path / "x.npy", domain(0)["x"].numpy())
    columns = domain(0) | {"x": np.load(tmp_path / "x.npy", mmap_mode="r")}
    mapped, plain = (Toy(EVERY).consolidated(c).remembered() for c in (columns, domain(0)))
    torch.testing.assert_close(mapped, plain)


@pytest.mark.parametrize("order", [("herding", "reservoir"), ("reservoir", "herding")])
def test_a_change_of_selection_keeps_room_for_old_and_new(order):
    model = Toy({"replay": {"selection": order[0]}}).consolidated(domain(0, rows=400))
    model = model.switched({"replay": {"selection": order[1]}}).consolidated(domain(1, rows=400))
    assert 35 <= (model.remembered()["x"][:, 3] < 0).sum() <= 65


def test_switching_hands_the_exemplars_on():
    model = Toy({"replay": {"capacity": 20}}).consolidated(domain(0))
    other = model.switched({"der": {"capacity": 10}, "ewc": {}})
    assert torch.equal(other.remembered()["x"], model.remembered()["x"][:10])
    assert list(other.hparams["strategies"]) == ["der", "ewc"]
    assert list(model.hparams["strategies"]) == ["replay"]
    with pytest.raises(InputError, match="ewc needs old samples"):
        Toy().consolidated(domain(0)).switched({"ewc": {}})


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ({"rehearse": {}}, "unknown strategy"),
        ({"replay": {"size": 3}}, "size"),
        ({"replay": {"capacity": -1}}, "capacity"),
        ({"replay": {"share": 20}}, "between 0 and 1"),
        ({"replay": {"selection": "best"}}, "herding"),
        ({"ewc": {"weight": float("nan")}}, "weight"),
    ],
)
def test_bad_specs(specs, message):
    with pytest.raises(InputError, match=message):
        continual.build(specs)


def test_forgetting():
    assert forgetting([[2, 9, 9], [1, 3, 9], [5, 5, 1]]) == 3
    assert forgetting([[4]]) == 0
