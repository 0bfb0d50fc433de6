"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from torch import Tensor

from aoa_lightning.continual.importance import Anchored
from aoa_lightning.continual.strategy import Batch, Learner


class EWC(Anchored):
    """Ω is the empirical Fisher information: the mean of ``(∂ loss / ∂θ)²`` over single samples."""

    def objective(self, model: Learner, sample: Batch) -> Tensor:
        return model.losses(model(sample["x"]), sample).sum()

    def magnitude(self, gradient: Tensor) -> Tensor:
        return gradient.square()
