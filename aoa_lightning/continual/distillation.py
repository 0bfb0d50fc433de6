"""Learning without forgetting (Li and Hoiem, 2016): stay close to the previous model's outputs."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from aoa_lightning.continual.strategy import Batch, Columns, Learner, Strategy, at_least, evaluating


class Distillation(Strategy):
    """``state`` is the teacher: the parameters and buffers after the last domain.

    Args:
        weight: Strength of the penalty, which for regression is the outputs' mean squared change.
        temperature: For classification the penalty is ``T² · KL(teacher ‖ model)`` at this T.
    """

    def __init__(self, weight: float = 0.5, temperature: float = 2.0) -> None:
        super().__init__()
        at_least(0, weight=weight)
        at_least(1e-3, temperature=temperature)
        self.weight, self.temperature = weight, temperature

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        if not self.state:
            return 0.0
        with torch.no_grad(), evaluating(model):
            old = torch.func.functional_call(cast(nn.Module, model), self.state, (batch["x"],))
        if not model.classifies:
            return self.weight * (outputs - old).square().mean()
        new, old = ((logits / self.temperature).log_softmax(1) for logits in (outputs, old))
        divergence = functional.kl_div(new, old, log_target=True, reduction="batchmean")
        return self.weight * self.temperature**2 * divergence

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        tensors = (*model.named_parameters(), *model.named_buffers())
        self.state = {name: value.detach().clone() for name, value in tensors}
