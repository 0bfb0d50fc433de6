"""Conditional generators of feature vectors: the CVAE and the WGAN-GP."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call
from torchmetrics import MeanMetric

from aoa_lightning.modules.base import Module
from aoa_lightning.modules.logs import log_sparsely
from aoa_lightning.networks.dense import Standardize
from aoa_lightning.networks.generators import (
    ClassScaler,
    Conditional,
    energy_score,
    gaussian_kl,
    gradient_penalty,
)

_DRAWS = 32  # per class, for the energy score


class GeneratorModule(Module):
    """Scaling, sampling and validation by the energy score, for a subclass's `draw`."""

    error_name = "energy_score"

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.scaler = Standardize(features)
        self.by_class = ClassScaler(classes, features)
        self.val_energy, self.test_energy = MeanMetric(), MeanMetric()

    def draw(self, y: Tensor, generator: torch.Generator) -> Tensor:
        """One row per label, in the networks' own scale."""
        raise NotImplementedError

    def prepare(self, columns: Mapping[str, Any]) -> None:
        self.scaler.fit(columns["x"])
        self._fit_classes(columns)

    def on_train_start(self) -> None:
        """Fine-tuning keeps the scaler, but the classes lie where the new data has them."""
        columns = getattr(self.trainer.train_dataloader, "columns", None)
        if self.global_step == 0 and columns is not None:
            self._fit_classes(columns)

    @torch.no_grad()
    def sample(self, y: Tensor, seed: int = 0) -> Tensor:
        """Features [n, features] for labels [n], in the units of the data."""
        drawn = self.draw(y, torch.Generator().manual_seed(seed))
        return self.scaler.inverse(self.by_class.inverse(drawn, y))

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        """The standardised features: the hidden layers are told the label, and would leak it."""
        return self.scaler(batch["x"])

    def errors(self, batch: dict[str, Tensor]) -> Tensor:
        classes = len(self.hparams["classes"])
        y = torch.arange(classes, device=self.device).repeat_interleave(_DRAWS)
        draws = self.scaler(self.sample(y)).view(classes, _DRAWS, -1)
        return energy_score(self.scaler(batch["x"]), batch["y"], draws)

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self.val_energy.update(self.errors(batch))
        self.log("val_energy", self.val_energy, prog_bar=True)

    def test_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self.test_energy.update(self.errors(batch))
        self.log("test_energy", self.test_energy)

    def predict_step(self, batch: dict[str, Tensor], batch_idx: int = 0) -> Tensor:
        return self.sample(batch["y"], seed=batch_idx)

    def _fit_classes(self, columns: Mapping[str, Any]) -> None:
        if self.hparams["per_class"]:
            x, y = columns["x"].to(self.device), columns["y"].to(self.device)
            self.by_class.fit(self.scaler(x), y)

    def _scaled(self, batch: dict[str, Tensor]) -> Tensor:
        return self.by_class(self.scaler(batch["x"]), batch["y"])

    def _noise(self, rows: int, width: int, generator: torch.Generator) -> Tensor:
        return torch.randn(rows, width, generator=generator).to(self.device)


class CVAE(GeneratorModule):
    """Table 12's conditional VAE. Its loss is ‖x − x̃‖² + β KL (eq. 5).

    Args:
        features: Width of the input. The DataModule sets it.
        classes: Names of the labels. The DataModule sets them.
        latent: Width of the code z.
        beta: Weight of the KL term.
        per_class: Model each row's offset from its class's mean, in units of that class's spread.
        full_spread: Draw z with the covariance of the training codes, and add noise with the
            variance of the training errors. Otherwise z is N(0, I) and nothing is added.
        lr: Adam's learning rate.
    """

    head = ("encoder.code", "decoder.code", "by_class")
    code_covariance: Tensor
    error_variance: Tensor

    def __init__(
        self,
        features: int = 256,
        classes: Sequence[str] = ("0", "1"),
        latent: int = 64,
        beta: float = 3.0,
        per_class: bool = True,
        full_spread: bool = True,
        lr: float = 2e-3,
    ) -> None:
        super().__init__(features, len(classes))
        self.save_hyperparameters()
        self.encoder = Conditional(len(classes), [features, 256, 128, 2 * latent])
        self.decoder = Conditional(len(classes), [latent, 128, 256, features])
        self.register_buffer("code_covariance", torch.eye(latent))
        self.register_buffer("error_variance", torch.ones(features))

    def draw(self, y: Tensor, generator: torch.Generator) -> Tensor:
        code = self._noise(len(y), self.hparams["latent"], generator)
        if not self.hparams["full_spread"]:
            return self.decoder(code, y)
        variances, axes = torch.linalg.eigh(self.code_covariance.nan_to_num())
        root = axes * variances.clamp(min=0).sqrt() @ axes.T
        mean = self.decoder(code @ root, y)
        return mean + self.error_variance.sqrt() * self._noise(len(y), mean.shape[1], generator)

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        x, y = self._scaled(batch), batch["y"]
        mean, log_variance = self.encoder(x, y).float().chunk(2, dim=1)
        log_variance = log_variance.clamp(max=10.0)
        code = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        squares = (self.decoder(code, y) - x).square().mean(0)
        with torch.no_grad():
            self.code_covariance.lerp_((code.T @ code).float() / len(y), 0.1)
            self.error_variance.lerp_(squares.float(), 0.1)
        loss = squares.sum() + self.hparams["beta"] * gaussian_kl(mean, log_variance).mean()
        log_sparsely(self, train_loss=loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(self.hparams["lr"]), fused=True)


class WGAN(GeneratorModule):
    """Table 12's conditional Wasserstein GAN with gradient penalty (eqs. 1 to 3).

    One optimiser steps both networks, so mixed precision, clipping and DDP need nothing special.

    Args:
        features: Width of the input. The DataModule sets it.
        classes: Names of the labels. The DataModule sets them.
        latent: Width of the noise z.
        penalty: Weight of the gradient penalty.
        critic_steps: Steps of the critic for each step of the generator.
        matching: Weight of a generator loss that the paper lacks: the squared gaps between the
            real and generated root mean square of each feature. Without it samples huddle.
        per_class: Model each row's offset from its class's mean, in units of that class's spread.
        lr: Adam's learning rate.
    """

    head = ("generator.code", "critic.code", "by_class")

    def __init__(
        self,
        features: int = 256,
        classes: Sequence[str] = ("0", "1"),
        latent: int = 100,
        penalty: float = 10.0,
        critic_steps: int = 4,
        matching: float = 0.5,
        per_class: bool = True,
        lr: float = 1e-3,
    ) -> None:
        super().__init__(features, len(classes))
        self.save_hyperparameters()
        self.generator = Conditional(len(classes), [latent, 128, 256, features])
        self.critic = Conditional(len(classes), [features, 128, 64, 1])

    def draw(self, y: Tensor, generator: torch.Generator) -> Tensor:
        return self.generator(self._noise(len(y), self.hparams["latent"], generator), y)

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        real, y = self._scaled(batch), batch["y"]
        step = batch_idx if self._trainer is None else self.trainer.fit_loop.total_batch_idx
        generator_turn = step % self.hparams["critic_steps"] == 0
        with torch.set_grad_enabled(generator_turn):
            fake = self.generator(torch.randn(len(y), self.hparams["latent"], device=y.device), y)
        scores = self.critic(torch.cat([real, fake.detach()]), y.repeat(2))
        distance = (scores[: len(y)] - scores[len(y) :]).mean()
        penalty = gradient_penalty(self.critic, real, fake.detach(), y)
        loss = self.hparams["penalty"] * penalty - distance
        if generator_turn:
            held = {name: weight.detach() for name, weight in self.critic.named_parameters()}
            loss = loss - functional_call(self.critic, held, (fake, y)).mean()
            gaps = (fake.float().norm(dim=0) - real.norm(dim=0)).square() / len(y)
            loss = loss + self.hparams["matching"] * gaps.sum()
        log_sparsely(self, wasserstein=distance)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = self.parameter_groups(self.hparams["lr"])
        return torch.optim.Adam(groups, betas=(0.5, 0.9), fused=True)
