"""A prototypical network that takes new tracks without retraining."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torchmetrics import MeanMetric

from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.logs import log_sparsely
from aoa_lightning.networks.dense import MLP, Standardize
from aoa_lightning.networks.prototypes import EpisodeSampler, episode_scores, prototype_scores

AS_PUBLISHED: dict[str, Any] = {
    "batch_norm": True,
    "dropout": 0.3,
    "ways": 3,
    "augment": 0.0,
    "blend": False,
    "skip": 0.0,
}
_RADIUS = 3.0  # between unit vectors, distances are too small for a confident softmax


class ProtoNet(Module):
    """Classifies by the nearest prototype: a class's mean embedding (eqs. 11 to 13).

    Each training step is one episode, drawn from all the training `Batches`' rows.
    ``ProtoNet(**AS_PUBLISHED)`` is Table 16's.

    Args:
        features: Width of the input. The DataModule sets it.
        classes: Names of the labels. The DataModule sets them.
        widths: Of the MLP's layers.
        batch_norm: After each hidden layer.
        dropout: Share of hidden units dropped in training.
        ways: Classes in a training episode. By default, all.
        shots: Support rows per class in a training episode.
        queries: Query rows per class.
        augment: Above 0, each training row is mixed with another of its class and gets noise of
            this many standard deviations.
        blend: Add classes halfway between those of a training episode, so that the embedding
            keeps room for tracks that it has not seen.
        skip: Above 0, the embedding is the direction of the MLP's output, and beside it, with this
            weight, that of tanh(standardised input). The second keeps apart tracks that the MLP
            never learned to tell apart.
        lr: Adam's learning rate.
    """

    head = "prototypes"
    error_name = "error_rate"
    prototypes: Tensor

    def __init__(
        self,
        features: int = 256,
        classes: Sequence[str] = ("0", "1"),
        widths: Sequence[int] = (128, 64, 32),
        batch_norm: bool = False,
        dropout: float = 0.1,
        ways: int | None = None,
        shots: int = 3,
        queries: int = 5,
        augment: float = 0.1,
        blend: bool = True,
        skip: float = 0.8,
        lr: float = 1e-3,
    ) -> None:
        super().__init__()
        if min(shots, queries) < 1 or (ways is not None and ways < 2):
            raise InputError("ProtoNet needs shots ≥ 1, queries ≥ 1 and ways ≥ 2")
        self.save_hyperparameters()
        self.scaler = Standardize(features)
        self.net = MLP([features, *widths], batch_norm=batch_norm, dropout=dropout)
        width = widths[-1] + (features if skip else 0)
        self.register_buffer("prototypes", torch.zeros(len(classes), width))
        self.val_accuracy, self.test_accuracy = MeanMetric(), MeanMetric()
        self._pool: tuple[Tensor, Tensor, EpisodeSampler] | None = None

    def prepare(self, columns: Mapping[str, Any]) -> None:
        self.scaler.fit(columns["x"])

    def forward(self, x: Tensor) -> Tensor:
        """The embedding: [n, features] -> [n, width]."""
        return self._embedded(self.scaler(x))

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return self(batch["x"])

    def add_track(self, name: str, windows: ArrayLike) -> None:
        """Learn a new track from its K ``windows`` [K, features]. No weight changes."""
        x, classes = torch.as_tensor(windows, dtype=torch.float32), self.hparams["classes"]
        if name in classes:
            raise InputError(f"the model already knows track {name}; choose another name")
        if x.ndim != 2 or x.shape[1] != self.hparams["features"]:
            raise InputError(
                f"track {name} needs windows [K, {self.hparams['features']}], not {list(x.shape)}; "
                "extract them as the training windows were"
            )
        valid = x.isfinite().any(1)
        if not valid.any():
            raise InputError(f"track {name} has no valid window; give at least one")
        prototype = self.embed_fixed(x[valid].to(self.device)).mean(0, keepdim=True)
        self.prototypes = torch.cat([self.prototypes, prototype])
        self.hparams["classes"] = [*classes, name]

    def probabilities(self, windows: ArrayLike) -> np.ndarray:
        """[n, features] -> [n, classes], in the order of the ``classes`` hyperparameter."""
        z = self.embed_fixed(torch.as_tensor(windows, dtype=torch.float32, device=self.device))
        return prototype_scores(z, self.prototypes).softmax(1).cpu().numpy()

    @torch.no_grad()
    def embed_fixed(self, x: Tensor) -> Tensor:
        """The embedding as at prediction time, whichever mode the module is in."""
        training = self.training
        z = self.eval()(x).float()
        self.train(training)
        return z

    def episode_loss(self, x: Tensor) -> Tensor:
        """Negative log-likelihood of the queries of one episode ``x`` [ways, size, features]."""
        x = self.scaler(x)
        if self.hparams["blend"]:
            x = torch.cat([x, (x[1:] + x[:-1]) / 2])
        ways, size, _ = x.shape
        if noise := self.hparams["augment"]:
            x = x.lerp(x.roll(1, 1), torch.rand_like(x[..., :1])) + noise * torch.randn_like(x)
        z = self._embedded(x.flatten(0, 1)).view(ways, size, -1)
        return cross_entropy(*episode_scores(z, min(self.hparams["shots"], size - 1)))

    def errors(self, batch: dict[str, Tensor]) -> Tensor:
        return (self.predict_step(batch).argmax(1) != batch["y"]).float()

    def on_train_start(self) -> None:
        columns = getattr(self.trainer.train_dataloader, "columns", None)
        if columns is None:
            raise InputError("ProtoNet draws episodes from all rows, so its loader must be Batches")
        sampler = EpisodeSampler(columns["y"], columns.get("region"))
        self._pool = columns["x"].to(self.device), columns["y"].to(self.device), sampler

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        x, _, sampler = self._pool  # type: ignore[misc]
        rows = sampler.draw(self.hparams["ways"], self.hparams["shots"] + self.hparams["queries"])
        loss = self.episode_loss(x[rows])
        log_sparsely(self, train_loss=loss)
        return loss

    def on_validation_start(self) -> None:
        self._place_prototypes()

    def on_train_end(self) -> None:
        self._place_prototypes()
        self._pool = None

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self.val_accuracy.update(1 - self.errors(batch))
        self.log("val_accuracy", self.val_accuracy, prog_bar=True)

    def test_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self.test_accuracy.update(1 - self.errors(batch))
        self.log("test_accuracy", self.test_accuracy)

    def predict_step(self, batch: dict[str, Tensor], batch_idx: int = 0) -> Tensor:
        """Probabilities [n, classes]."""
        return prototype_scores(self(batch["x"]), self.prototypes).softmax(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(self.hparams["lr"]), fused=True)

    def _embedded(self, scaled: Tensor) -> Tensor:
        z = self.net(scaled)
        if not (skip := self.hparams["skip"]):
            return z
        return _RADIUS * torch.cat([normalize(z), skip * normalize(scaled.tanh())], 1)

    def _place_prototypes(self) -> None:
        if self._pool is not None:
            x, y, _ = self._pool
            z = self.embed_fixed(x)
            for label in y.unique():
                self.prototypes[label] = z[y == label].mean(0)
