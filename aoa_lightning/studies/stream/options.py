"""Options of ``aoa run stream``."""

from dataclasses import dataclass, field
from typing import get_args

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.prequential import Feedback
from aoa_lightning.learners.rivers import RiverName
from aoa_lightning.studies._online.data import Angles, at_least


@dataclass
class Options:
    """Stream learners, scored by predicting each window before learning it.

    Args:
        learners: River's learners, on the paper's angles. AMF always runs, on our features too.
        angles: The paper's features. The headline uses the first.
        feedback: Which labels reach the learners.
        shrinkage: StreamingLDA's weight of the diagonal.
        centres: StreamingLDA's centres per track.
        trials: Streams of real windows, each with another order and other held-out blocks.
        paper_trials: Runs of the paper's protocol: a random split, its training windows shuffled
            among CVAE samples, and its confidence gate.
        paper_gate: The gate of those runs.
        generated: Their CVAE samples for each track.
        cvae_epochs: Of 50 steps.
        by_region: Repeat everything within each region, as the paper does.
        batches: Parts of the stream for batch retraining (Figure 10). 0 leaves it out.
        trees: In its random forest.
    """

    learners: list[RiverName] = field(default_factory=lambda: list(get_args(RiverName)))
    angles: list[Angles] = field(default_factory=lambda: ["music"])
    feedback: Feedback = field(default_factory=Feedback)
    shrinkage: float = 0.5
    centres: int = 16
    trials: int = 5
    paper_trials: int = 1
    paper_gate: float = 0.5
    generated: int = 100
    cvae_epochs: int = 10
    by_region: bool = False
    batches: int = 10
    trees: int = 100

    def __post_init__(self) -> None:
        at_least(self, trials=1, paper_trials=0, generated=1, cvae_epochs=1, batches=0, trees=1)
        if not self.angles:
            raise InputError("--angles must name music, esprit or both")
