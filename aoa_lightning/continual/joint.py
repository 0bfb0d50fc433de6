"""Joint training: keep everything. The bound that the other strategies aim at."""

import torch

from aoa_lightning.continual.strategy import Batch, Columns, Learner, Strategy, join, whole


class Joint(Strategy):
    """Trains on all domains so far. ``state``, and so the checkpoint, holds all their rows."""

    needs_samples = True

    def training_set(self, columns: Columns) -> Columns:
        return self._with(columns, self.state["x"].device) if self.state else columns

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        self.state = self._with(columns, model.device)

    def _with(self, columns: Columns, device: torch.device) -> Batch:
        new = whole(columns, device)
        return join(self.state, new) if self.state else new
