"""A module that learns nothing, so that callbacks can learn from the batches alone."""

import torch
from torch import Tensor, nn

from aoa_lightning.modules.base import Module


class Passthrough(Module):
    """Its embedding is the input."""

    def __init__(self) -> None:
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(()))  # DDP and the step counter need one

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return batch["x"].flatten(1)

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        return self.unused * 0

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        """Lightning validates only modules that define this."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters())
