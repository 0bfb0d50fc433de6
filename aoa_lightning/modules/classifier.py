"""A plain classifier of feature vectors."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.logs import log_sparsely
from aoa_lightning.networks.dense import MLP, Standardize


class MLPClassifier(Module):
    """Standardised features [n, features] through an MLP to class scores [n, classes].

    Args:
        features: Width of the input. The DataModule sets it.
        classes: Names of the labels. The DataModule sets them.
        hidden: Widths of the hidden layers; the last is the embedding.
        dropout: Share of hidden units dropped in training.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
    """

    head = "net.out"
    error_name = "error_rate"

    def __init__(
        self,
        features: int = 256,
        classes: Sequence[str] = ("0", "1"),
        hidden: Sequence[int] = (256, 128),
        dropout: float = 0.2,
        lr: float = 1e-3,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__()
        if len(classes) < 2:
            raise InputError(
                f"a classifier needs two classes or more; the data has {list(classes)}"
            )
        self.save_hyperparameters()
        self.scaler = Standardize(features)
        self.net = MLP([features, *hidden, len(classes)], dropout=dropout)
        self.val_loss, self.test_loss = MeanMetric(), MeanMetric()
        self.val_accuracy = MulticlassAccuracy(len(classes), average="micro")
        self.test_accuracy = self.val_accuracy.clone()

    def prepare(self, columns: Mapping[str, Any]) -> None:
        self.scaler.fit(columns["x"])

    def forward(self, x: Tensor) -> Tensor:
        return self.net(self.scaler(x))

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return self.net.body(self.scaler(batch["x"]))

    def errors(self, batch: dict[str, Tensor]) -> Tensor:
        return (self(batch["x"]).argmax(1) != batch["y"]).float()

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        loss = cross_entropy(self(batch["x"]), batch["y"])
        log_sparsely(self, train_loss=loss)
        return loss

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self._score(batch, "val")

    def test_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self._score(batch, "test")

    def predict_step(self, batch: dict[str, Tensor], batch_idx: int = 0) -> Tensor:
        """Probabilities [n, classes]."""
        return self(batch["x"]).softmax(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = self.parameter_groups(self.hparams["lr"])
        return torch.optim.AdamW(groups, weight_decay=self.hparams["weight_decay"], fused=True)

    def _score(self, batch: dict[str, Tensor], split: str) -> None:
        scores = self(batch["x"])
        loss, accuracy = getattr(self, f"{split}_loss"), getattr(self, f"{split}_accuracy")
        loss.update(cross_entropy(scores, batch["y"], reduction="none"))
        accuracy.update(scores, batch["y"])
        self.log_dict({f"{split}_loss": loss, f"{split}_accuracy": accuracy}, prog_bar=True)
