"""IIns-VAE: one CIR explained by a position code and an environment code."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad
from torchmetrics import MeanMetric

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb.record import LOS, NLOS, TAP_M
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.logs import log_sparsely
from aoa_lightning.networks import iins

_LOG_VARIANCE_START = -4.0  # codes begin nearly deterministic, so that noise does not drown them


class IInsVAE(Module):
    """Reconstruction + KL of both codes + range error from z_p + cross-entropy from z_e.

    Batches hold magnitudes "x" [n, 160], labels "y" (-1 if unknown) and "error_m" (NaN if
    unknown). An unlabelled CIR still trains the encoders and the decoder.

    Args:
        classes: Names of the labels. The DataModule sets them.
        channels: Width of the deepest convolutions.
        code: Size of z_e, the bottleneck.
        lr: Adam's learning rate.
        kl_weight: Weight of the KL divergences, per tap, against the mean absolute
            reconstruction error. It is the scale of a Laplace likelihood.
        range_weight: Weight of the absolute range error in metres.
        augment: Train on copies with a random sub-tap shift, gain and noise.
        integration: What the learner callbacks see: the classifier's last hidden layer, or z_e.
    """

    head = "classifier.out"
    error_name = "error_rate"
    scale: Tensor

    def __init__(
        self,
        classes: Sequence[str] = (LOS, NLOS),
        channels: int = 32,
        code: int = 256,
        lr: float = 2e-3,
        kl_weight: float = 0.05,
        range_weight: float = 10.0,
        augment: bool = True,
        integration: Literal["layer", "bottleneck"] = "bottleneck",
    ) -> None:
        super().__init__()
        if min(channels, code, len(classes)) < 1 or not (lr > 0 <= min(kl_weight, range_weight)):
            raise InputError(
                "IInsVAE needs classes, positive sizes and lr, and weights of 0 or more"
            )
        if integration not in ("layer", "bottleneck"):
            raise InputError(f"integration must be layer or bottleneck; got {integration!r}")
        self.save_hyperparameters()
        self.register_buffer("scale", torch.tensor(1.0))
        self.position = iins.PositionEncoder(channels)
        self.environment = iins.EnvironmentEncoder(channels, code)
        self.decoder = iins.Decoder(channels, code)
        self.range_head = iins.range_head()
        self.classifier = iins.Classifier(code, len(classes))
        self.val_loss, self.val_accuracy, self.val_range_mae_m = (MeanMetric() for _ in range(3))
        self.test_loss, self.test_accuracy, self.test_range_mae_m = (MeanMetric() for _ in range(3))

    def prepare(self, columns: Mapping[str, Any]) -> None:
        self.scale.copy_(torch.as_tensor(columns["x"]).mean())

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        """From the codes' means: "bottleneck", "layer", "probabilities" and "error_m"."""
        waveform = self._compressed(x)
        environment = self.environment(waveform)[0]
        layer = self.classifier.base(environment)
        return {
            "bottleneck": environment,
            "layer": layer,
            "probabilities": self.classifier.out(layer).softmax(1),
            "error_m": self.range_head(self.position(waveform)[0]),
        }

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return self(batch["x"])[self.hparams["integration"]]

    def errors(self, batch: dict[str, Tensor]) -> Tensor:
        return (self(batch["x"])["probabilities"].argmax(1) != batch["y"]).float()

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The objective's four terms for each sample, weighted. Codes are sampled in training."""
        x, error_m = batch["x"], batch["error_m"]
        if self.training and self.hparams["augment"]:
            x, error_m = augmented(x, error_m)
        waveform = self._compressed(x)
        position, position_kl = self._sample(*self.position(waveform))
        environment, environment_kl = self._sample(*self.environment(waveform))
        miss_m = (self.range_head(position) - error_m.nan_to_num()).abs() * error_m.isfinite()
        scores = self.classifier(environment)
        return {
            "reconstruction": (self.decoder(position, environment) - waveform).abs().mean(1),
            "kl": self.hparams["kl_weight"] * (position_kl + environment_kl) / x.shape[1],
            "range": self.hparams["range_weight"] * miss_m,
            "class": cross_entropy(scores, batch["y"], ignore_index=-1, reduction="none"),
        }

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        terms = {f"train_{name}": term.mean() for name, term in self.losses(batch).items()}
        loss = torch.stack(list(terms.values())).sum()
        log_sparsely(self, train_loss=loss, **terms)
        return loss

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self._score(batch, "val")

    def test_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self._score(batch, "test")

    def predict_step(self, batch: dict[str, Tensor], batch_idx: int = 0) -> dict[str, Tensor]:
        return {name: value.float() for name, value in self(batch["x"]).items()}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(self.hparams["lr"]), fused=True)

    def _compressed(self, x: Tensor) -> Tensor:
        """Echoes span 60 dB; a soft logarithm keeps the weak ones in the reconstruction error."""
        return torch.log1p(x / self.scale)

    def _sample(self, mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
        """A code, and its KL divergence from the unit Gaussian."""
        log_variance = (log_variance.float() + _LOG_VARIANCE_START).clamp(-12, 4)
        kl = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(1)
        if self.training:
            mean = torch.addcmul(mean, (0.5 * log_variance).exp(), torch.randn_like(log_variance))
        return mean, kl

    def _score(self, batch: dict[str, Tensor], split: str) -> None:
        outputs = self(batch["x"])
        values = {
            "loss": torch.stack(list(self.losses(batch).values())).sum(0),
            "accuracy": (outputs["probabilities"].argmax(1) == batch["y"])[batch["y"] >= 0],
            "range_mae_m": (outputs["error_m"] - batch["error_m"])[batch["error_m"].isfinite()],
        }
        for name, value in values.items():
            metric = getattr(self, f"{split}_{name}")
            # An empty update would leave the metric unset on this rank.
            metric.update(value.float().abs().sum() / max(len(value), 1), weight=len(value))
            self.log(f"{split}_{name}", metric)


def augmented(x: Tensor, error_m: Tensor) -> tuple[Tensor, Tensor]:
    """Shift by up to 0.3 taps, scale by about 1 dB, and add noise 40 dB below the peak.

    A later waveform means that the device fired earlier, so the range error shrinks with it.
    """
    shift = 0.6 * torch.rand_like(x[:, :1]) - 0.3
    edged = pad(x[:, None], (1, 1), mode="replicate")[:, 0]
    x = torch.lerp(x, torch.where(shift > 0, edged[:, :-2], edged[:, 2:]), shift.abs())
    gain = 10 ** (torch.randn_like(shift) / 20)
    noise = 0.01 * x.amax(1, keepdim=True) * torch.randn_like(x)
    return (gain * (x + noise * (x > 0))).abs(), error_m - TAP_M * shift[:, 0]
