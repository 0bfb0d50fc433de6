"""Options of ``aoa run fewshot``."""

from dataclasses import dataclass, field

from aoa_lightning.errors import InputError
from aoa_lightning.studies._online.data import Angles, at_least


@dataclass
class Options:
    """Few-shot track identification with prototypical networks.

    Args:
        ways: Tracks in a test episode.
        shots: Labelled windows of each. One shot is always tested.
        episodes: Test episodes for each figure.
        epochs: Of about 100 training episodes.
        trials: Blocked splits, each with other held-out blocks and other unseen tracks.
        paper_trials: Random splits, as in the paper.
        angles: The paper's features. The headline uses the first.
        per_shot: Train a network for each number of shots, as the paper does.
        by_region: Repeat everything within each region, as the paper does.
        continual_shots: Shots of the continual form. Empty leaves it out.
        generated: CVAE samples per track in the continual form's stream, under the random split.
        cvae_epochs: Of 50 steps.
    """

    ways: int = 3
    shots: list[int] = field(default_factory=lambda: [1, 2, 5, 10])
    episodes: int = 200
    epochs: int = 5
    trials: int = 5
    paper_trials: int = 1
    angles: list[Angles] = field(default_factory=lambda: ["music"])
    per_shot: bool = False
    by_region: bool = False
    continual_shots: list[int] = field(default_factory=lambda: [1, 5])
    generated: int = 0
    cvae_epochs: int = 10

    def __post_init__(self) -> None:
        at_least(self, ways=2, episodes=1, epochs=1, trials=1, paper_trials=0)
        at_least(self, generated=0, cvae_epochs=1)
        if not self.shots or min(self.shots + self.continual_shots) < 1:
            raise InputError("--shots needs a number, and all shots must be 1 or more")
        if not self.angles:
            raise InputError("--angles must name music, esprit or both")
