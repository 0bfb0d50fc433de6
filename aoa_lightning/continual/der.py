"""DER++ (Buzzega et al., 2020): replay both the labels and the outputs of old."""

from typing import Any

import torch
from torch import Tensor

from aoa_lightning.continual.replay import Replay
from aoa_lightning.continual.strategy import Batch, Learner, at_least, chunks, join


class DarkReplay(Replay):
    """``loss + alpha · MSE(outputs, stored outputs) + beta · loss on labels``, on two draws.

    Outputs are stored when a domain ends. Other options are those of `Replay`.
    """

    def __init__(
        self, alpha: float = 0.5, beta: float = 0.5, ratio: float = 0.25, **options: Any
    ) -> None:
        super().__init__(ratio=ratio, **options)
        at_least(0, alpha=alpha, beta=beta)
        if self.weight is not None:
            raise TypeError("alpha and beta take the place of weight")
        self.alpha, self.beta = alpha, beta

    def annotate(self, model: Learner, exemplars: Batch) -> Batch:
        with torch.no_grad():
            outputs = [model(batch["x"]) for batch in chunks(exemplars, model.device)]
        return exemplars | {"stored_outputs": torch.cat(outputs)}

    def extend(self, batch: Batch) -> Batch:
        if not self.exemplars or not self.ratio:
            return batch
        labelled, dark = self.draw(len(batch["x"])), self.draw(len(batch["x"]))
        even = batch["weight"].new_full([len(dark["x"])], 1 / len(dark["x"]))
        labelled["weight"], dark["stored_weight"] = self.beta * even, self.alpha * even
        return join(join(batch, labelled), dark)

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        if "stored_weight" not in batch:
            return 0.0
        drift = (outputs - batch["stored_outputs"]).square().mean(1)
        return (batch["stored_weight"] * drift).sum()
