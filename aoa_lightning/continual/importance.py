"""Penalties on moving the parameters that mattered before."""

import torch
from torch import Tensor

from aoa_lightning.continual.strategy import Batch, Columns, Learner, Strategy, at_least, take


class Anchored(Strategy):
    """``weight · Σ_i Ω_i (θ_i − θ*_i)²``, with θ* the parameters after the last domain.

    Each domain adds importances scaled to a mean of one, so ``weight`` depends on neither the
    batch size nor the units of the loss. ``state`` has ``anchor/<name>`` and ``importance/<name>``.

    Args:
        weight: Strength of the penalty.
        samples: Random samples of each domain whose gradients, taken one by one, give Ω.
    """

    needs_samples = True

    def __init__(self, weight: float = 0.1, samples: int = 256) -> None:
        super().__init__()
        at_least(0, weight=weight)
        at_least(1, samples=samples)
        self.weight, self.samples = weight, int(samples)

    def objective(self, model: Learner, sample: Batch) -> Tensor:
        """The scalar to differentiate, for a batch of one."""
        raise NotImplementedError

    def magnitude(self, gradient: Tensor) -> Tensor:
        """One sample's contribution to Ω."""
        raise NotImplementedError

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        return self.weight * sum(
            (self.state[f"importance/{name}"] * (value - self.state[f"anchor/{name}"]) ** 2).sum()
            for name, value in model.named_parameters()
            if f"anchor/{name}" in self.state
        )

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        rows = torch.randperm(len(columns["x"]), generator=generator)[: self.samples]
        totals = self._importances(model, take(columns, rows, model.device))
        mean = torch.cat([total.flatten() for total in totals.values()]).mean().clamp_min(1e-30)
        for name, value in model.named_parameters():
            earlier = self.state.get(f"importance/{name}", 0.0)
            self.state[f"importance/{name}"] = earlier + totals[name] / mean
            self.state[f"anchor/{name}"] = value.detach().clone()

    @torch.enable_grad()
    def _importances(self, model: Learner, batch: Batch) -> dict[str, Tensor]:
        parameters = dict(model.named_parameters())
        frozen = [value for value in parameters.values() if not value.requires_grad]
        totals = {name: torch.zeros_like(value) for name, value in parameters.items()}
        for value in frozen:
            value.requires_grad_(True)
        for row in range(len(batch["x"])):
            scalar = self.objective(model, {k: v[row : row + 1] for k, v in batch.items()})
            gradients = torch.autograd.grad(scalar, [*parameters.values()], materialize_grads=True)
            for total, gradient in zip(totals.values(), gradients, strict=True):
                total += self.magnitude(gradient)
        for value in frozen:
            value.requires_grad_(False)
        return totals
