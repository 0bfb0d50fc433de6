"""The Levenberg–Marquardt optimiser, for small networks whose members lie side by side."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

MOST_PARAMETERS = 2500
_TRIES = 6


class LevenbergMarquardt(torch.optim.Optimizer):
    """Minimises ‖r‖² + decay · ‖θ‖² for each member: the first axis of every parameter.

    A step solves (JᵀJ + (decay + μ) I) δ = −(Jᵀr + decay · θ). The damping μ falls tenfold when the
    step lowers the loss; otherwise it rises tenfold and the step is tried again.

    A group's ``lr`` is its rate, from 0 to 1. The blocks of the matrix among parameters of equal
    rate are divided by that rate: their steps shrink by it, and still lead downhill.

    Args:
        parameters: One group for each parameter, in the order of the Jacobian's columns.
        damping: μ at the start.
        decay: The weight penalty.
    """

    def __init__(self, parameters: Iterable[dict[str, Any]], damping: float, decay: float) -> None:
        super().__init__(parameters, {"lr": 1.0})
        self.damping, self.decay = damping, decay

    @torch.no_grad()
    def step(  # type: ignore[override]
        self,
        closure: Callable[[], object],
        residuals: Callable[[int], Tensor],
        jacobian: Callable[[int], Tensor],
        total: Callable[[Tensor], Tensor] = lambda value: value,
    ) -> None:
        """One step for each member.

        Args:
            closure: Lightning's hooks.
            residuals: A member's r, [R].
            jacobian: A member's ∂r/∂θ, [R, parameters].
            total: Sums a tensor over the ranks that share the batch.
        """
        closure()
        values = [group["params"][0] for group in self.param_groups]
        rates = torch.cat(
            [
                value.new_full([value[0].numel()], group["lr"] * value.requires_grad)
                for group, value in zip(self.param_groups, values, strict=True)
            ]
        )
        start = values[0].new_full([len(values[0])], self.damping)
        damping = self.state[values[0]].setdefault("damping", start)
        for member in range(len(damping)):
            own = [value[member] for value in values]
            slopes, errors = jacobian(member), residuals(member)

            def loss(theta: Tensor, member: int = member) -> Tensor:
                return total(residuals(member).square().sum()) + self.decay * theta.square().sum()

            system = total(slopes.T @ slopes), total(slopes.T @ errors)
            damping[member] = self._descend(own, *system, loss, rates, float(damping[member]))

    def _descend(
        self,
        values: list[Tensor],
        curvature: Tensor,
        gradient: Tensor,
        loss: Callable[[Tensor], Tensor],
        rates: Tensor,
        damping: float,
    ) -> float:
        """Move ``values`` downhill if a step does so, and return the new damping."""
        theta = torch.cat([value.flatten() for value in values])
        before, free = loss(theta), rates > 0
        gradient = (gradient + self.decay * theta) * free
        slowed = rates.clamp_min(1e-6)
        if not (rates == 1).all():
            curvature = curvature * (free & free[:, None])
            curvature = torch.where(rates == rates[:, None], curvature / slowed, curvature)
        diagonal = curvature.diagonal().clone()
        for _ in range(_TRIES):
            curvature.diagonal().copy_(diagonal + (self.decay + damping) / slowed)
            factor, failed = torch.linalg.cholesky_ex(curvature)
            if not failed:
                moved = theta - torch.cholesky_solve(gradient[:, None], factor)[:, 0]
                _assign(values, moved)
                if loss(moved) < before:
                    return max(damping / 10, 1e-9)
            damping = min(damping * 10, 1e9)
        _assign(values, theta)
        return damping


def _assign(values: list[Tensor], theta: Tensor) -> None:
    for value, part in zip(values, theta.split([v.numel() for v in values]), strict=True):
        value.copy_(part.view_as(value))
