import subprocess
import sys

import numpy as np
import pytest
import torch

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.episodes import deal_episodes
from aoa_lightning.modules.classifier import MLPClassifier
from aoa_lightning.modules.continual_protonet import ContinualProtoNet
from aoa_lightning.modules.generators import CVAE, WGAN
from aoa_lightning.modules.protonet import AS_PUBLISHED, ProtoNet
from aoa_lightning.networks.generators import Conditional, energy_score, gradient_penalty
from aoa_lightning.networks.prototypes import EpisodeSampler, prototype_scores
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.run import Run
from tests.runs.toy import Blobs

DATA = Blobs()
MODULES = [MLPClassifier, CVAE, WGAN, ProtoNet]
RELOAD = """
import sys, torch
from aoa_lightning.modules.checkpoint import load_module
for path in sys.argv[1:]:
    batch, expected = torch.load(path + ".io", weights_only=True)
    torch.testing.assert_close(load_module(path).predict_step(batch, 0), expected)
"""


def fit(run, kind):
    """On rows with missing values and a constant feature."""
    columns = dict(DATA.train_dataloader().columns)
    columns["x"][::9, 0], columns["x"][:, 1] = torch.nan, 2.0
    train, val = Batches(columns, 16, shuffle=True), DATA.val_dataloader()
    return run.fit(kind.__name__, lambda: kind(**DATA.model_args()), train, val, epochs=2)


def test_checkpoints_predict_the_same_in_a_new_process(tmp_path):
    run, batch, paths = Run(tmp_path), DATA.test_dataloader().columns, []
    for kind in MODULES:
        module = fit(run, kind)
        run.save_module(kind.__name__, module)
        paths.append(tmp_path / f"models/{kind.__name__}.ckpt")
        expected = run.predict(module, Batches(batch, 100))
        assert expected.isfinite().all()
        torch.save((batch, expected), f"{paths[-1]}.io")
    subprocess.run([sys.executable, "-c", RELOAD, *paths], check=True)


@pytest.mark.parametrize("kind", MODULES)
def test_mixed_precision(kind, tmp_path):
    run = Run(tmp_path, hardware=Hardware(TrainerOptions("cpu", precision="bf16-mixed")))
    assert fit(run, kind).errors(DATA.test_dataloader().columns).isfinite().all()


def test_layer_sizes_are_the_papers():
    def widths(net):
        layers = [layer for layer in net.modules() if isinstance(layer, torch.nn.Linear)]
        return [layers[0].in_features, *(layer.out_features for layer in layers)]

    assert widths(WGAN(200).generator) == [120, 128, 256, 200]
    assert widths(WGAN(200).critic) == [220, 128, 64, 1]
    assert widths(CVAE(200).encoder) == [220, 256, 128, 128]
    assert widths(CVAE(200).decoder) == [84, 128, 256, 200]
    assert widths(ProtoNet(200, **AS_PUBLISHED)) == [200, 128, 64, 32]


def test_the_gradient_penalty_is_that_of_autograd_and_ignores_autocast():
    critic, x, y = Conditional(3, [5, 16, 8, 1]), torch.randn(9, 5), torch.arange(9) % 3
    with torch.autocast("cpu"):
        ours = gradient_penalty(critic, x, x, y)
    (slope,) = torch.autograd.grad(critic(x.requires_grad_(), y).sum(), x, create_graph=True)
    theirs, weights = (slope.norm(dim=1) - 1).square().mean(), list(critic.parameters())
    torch.testing.assert_close(ours, theirs)
    grads = [torch.autograd.grad(p, weights, materialize_grads=True) for p in (ours, theirs)]
    torch.testing.assert_close(*grads)


def test_prototype_scores_give_the_softmax_of_squared_distances():
    z, prototypes = torch.randn(2, 7, 5), torch.randn(2, 3, 5)
    with torch.autocast("cpu"):
        scores = prototype_scores(z, prototypes)
    torch.testing.assert_close(scores.softmax(2), (-(torch.cdist(z, prototypes) ** 2)).softmax(2))


def test_the_energy_score_prefers_the_true_spread():
    x, draws = torch.randn(2, 500, 4, generator=torch.Generator().manual_seed(0))
    y = torch.zeros(500, dtype=int)
    assert np.argmin([energy_score(x, y, s * draws[None]).mean() for s in (0.5, 1, 1.5)]) == 1


def test_episodes_hold_distinct_rows_of_one_region():
    y = torch.arange(6).repeat(5)
    for _ in range(20):
        rows = EpisodeSampler(y, y // 3).draw(3, 9)
        assert rows.shape == (3, 5)
        assert [len(t.unique()) for t in (rows, y[rows], y[rows] // 3)] == [15, 3, 1]
    with pytest.raises(InputError, match="two classes"):
        EpisodeSampler(torch.zeros(9, dtype=int))


def test_a_track_is_added_from_python(tmp_path):
    module = fit(Run(tmp_path), ProtoNet)
    x = np.random.default_rng(0).normal(size=(20, 4)) + 15
    module.add_track("far", x[:3])
    assert module.hparams.classes == ["a", "b", "c", "far"]
    assert (module.probabilities(x[3:]).argmax(1) == 3).all()
    bad = {"already knows": ("a", x), "needs windows": ("d", x.T), "no valid": ("d", x * np.nan)}
    for message, arguments in bad.items():
        with pytest.raises(InputError, match=message):
            module.add_track(*arguments)


def test_the_continual_form_moves_its_embedding_and_prototypes():
    x, y = DATA.train_dataloader().columns.values()
    rows = deal_episodes(y.numpy(), 2, 2, 0)
    learner = ContinualProtoNet(ProtoNet(**DATA.model_args(), shots=1), x[rows], y[rows[..., 0]])
    weight = learner.module.net.out.weight.clone()
    for episode in range(len(rows)):
        learner.step(episode)
    assert not torch.equal(weight, learner.module.net.out.weight)
    assert len(learner.forgetting) == len(rows) - 1
    assert learner.module.eval().errors(DATA.test_dataloader().columns).mean() < 0.15


def test_forgetting_on_a_long_stream_is_measured_on_spaced_episodes(monkeypatch):
    x, y = torch.randn(12, 2, 4, 4), torch.arange(2).repeat(12, 1)

    def final_scores():
        torch.manual_seed(0)
        learner = ContinualProtoNet(ProtoNet(4, shots=1), x, y)
        for episode in range(len(x)):
            learner.step(episode)
        assert len(learner.forgetting) == len(x) - 1
        return learner._earlier

    every = final_scores()
    monkeypatch.setattr("aoa_lightning.modules.continual_protonet._PROBES", 4)
    np.testing.assert_array_equal(final_scores(), every[::3])


def test_a_wild_feature_does_not_hide_an_added_track():
    torch.manual_seed(0)
    rng, module = np.random.default_rng(0), ProtoNet(16, [])
    centres = rng.choice([-1.0, 1.0], (3, 16))
    for name, centre in zip("abc", centres, strict=True):
        module.add_track(name, centre[None] + 0.1 * rng.normal(size=(1, 16)))
    assert module.probabilities(centres + 30 * np.eye(3, 16)).argmax(1).tolist() == [0, 1, 2]
