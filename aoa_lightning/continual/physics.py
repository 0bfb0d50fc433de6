"""The gated physics loss as a strategy: line-of-sight phases are the same in every domain."""

from typing import Any, cast

from torch import Tensor

from aoa_lightning.continual.strategy import Batch, Learner, Strategy, at_least
from aoa_lightning.errors import InputError
from aoa_lightning.networks.direction import physics_loss


class Physics(Strategy):
    """Adds ``weight`` times `physics_loss` over the rows whose ``los`` column is true.

    It has no state, and serves direction finders: models with ``elements_wavelengths [M, 3]``
    whose outputs and ``y`` end in (sin, cos) of azimuth and of elevation.
    """

    def __init__(self, weight: float = 0.3) -> None:
        super().__init__()
        at_least(0, weight=weight)
        self.weight = weight

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        if "los" not in batch or not hasattr(model, "elements_wavelengths"):
            raise InputError("the physics strategy needs a gated direction finder; choose another")
        elements = cast(Any, model).elements_wavelengths
        return self.weight * physics_loss(outputs, batch["y"], batch["los"], elements)
