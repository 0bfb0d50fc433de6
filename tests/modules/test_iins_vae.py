import pytest
import torch

from aoa_lightning.callbacks import SklearnCallback
from aoa_lightning.datamodules import SimulatedCIR
from aoa_lightning.io.uwb.record import TAP_M
from aoa_lightning.learners.mrc import MRC
from aoa_lightning.modules.iins_vae import IInsVAE, augmented
from aoa_lightning.runs.run import Run


def batch(y, error_m):
    torch.manual_seed(0)
    return {"x": torch.rand(4, 160), "y": torch.full((4,), y), "error_m": torch.full((4,), error_m)}


def moved(module, loss):
    module.zero_grad()
    loss.backward()
    return {
        n.split(".")[0] for n, p in module.named_parameters() if p.grad is not None and p.grad.any()
    }


def test_each_term_trains_its_own_parts():
    module = IInsVAE(channels=8, code=8)
    expected = {
        "reconstruction": {"position", "environment", "decoder"},
        "kl": {"position", "environment"},
        "range": {"position", "range_head"},
        "class": {"environment", "classifier"},
    }
    for term, parts in expected.items():
        assert moved(module, module.losses(batch(1, 0.5))[term].mean()) == parts


def test_unlabelled_cirs_train_the_autoencoder_alone():
    module = IInsVAE(channels=8, code=8)
    loss = module.training_step(batch(-1, torch.nan), 0)
    assert moved(module, loss) == {"position", "environment", "decoder"}
    assert all(p.grad.isfinite().all() for p in module.parameters())


def test_training_samples_the_codes_and_inference_takes_their_means():
    module, rows = IInsVAE(augment=False), batch(0, 0.0)
    assert not torch.equal(module.losses(rows)["range"], module.losses(rows)["range"])
    module.eval()
    assert torch.equal(module.losses(rows)["range"], module.losses(rows)["range"])
    assert module.embed(rows).shape == (4, 256)
    assert IInsVAE(integration="layer").embed(rows).shape == (4, 16)


def test_a_shift_moves_the_range_error_with_it():
    torch.manual_seed(0)
    taps = torch.arange(160.0)
    x, error_m = augmented(torch.exp(-((taps - 20) ** 2) / 8).repeat(200, 1), torch.zeros(200))
    shift = x.square() @ taps / x.square().sum(1) - 20
    assert shift.std() > 0.1
    assert (error_m + TAP_M * shift).abs().mean() < 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_learns_and_an_mrc_attaches_as_a_callback(tmp_path):
    data = SimulatedCIR(("big",), ("LOS", "metal"), links=30, repeats=2, batch_size=16)
    run, mrc = Run(tmp_path), SklearnCallback(MRC(phi="fourier"), "embedding", every_n_epochs=0)
    module = run.fit(
        "vae",
        lambda: IInsVAE(**data.model_args(), channels=16, code=16, lr=5e-3),
        data.train_dataloader(),
        data.val_dataloader(),
        epochs=14,
        callbacks=[mrc],
    )
    losses = [value for name, _, value in run.history if name == "vae/val_loss"]
    assert losses[-1] < 0.8 * losses[0]
    test = data.test_dataloader().columns
    assert module.errors(test).mean() < 0.25
    assert (mrc.predict(module.embed(test).detach().numpy()) == test["y"].numpy()).mean() > 0.75
