"""Memory aware synapses (Aljundi et al., 2018)."""

from torch import Tensor

from aoa_lightning.continual.importance import Anchored
from aoa_lightning.continual.strategy import Batch, Learner


class MAS(Anchored):
    """Ω is the mean of ``|∂ ‖outputs‖² / ∂θ|`` over single samples. It needs no labels."""

    def objective(self, model: Learner, sample: Batch) -> Tensor:
        return model(sample["x"]).square().sum()

    def magnitude(self, gradient: Tensor) -> Tensor:
        return gradient.abs()
