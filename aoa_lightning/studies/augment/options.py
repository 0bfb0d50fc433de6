"""Options of ``aoa run augment``."""

from dataclasses import dataclass, field

from aoa_lightning.studies._online.data import Angles, at_least


@dataclass
class Options:
    """Generators of array features.

    Args:
        trials: Blocked splits, each with another fifth of every track held out.
        paper_trials: Runs of the paper's protocol: its generators, angles and random split.
        angles: The angle features of those runs.
        by_region: Repeat everything within each region, as the paper does.
        cvae_epochs: Of 50 steps. The epoch that validates best is kept.
        wgan_epochs: Likewise.
        beta: Weight of the CVAE's KL term.
        penalty: Weight of the WGAN's gradient penalty.
        samples: Generated for each track.
        trees: In the random forests that judge them.
    """

    trials: int = 3
    paper_trials: int = 1
    angles: list[Angles] = field(default_factory=lambda: ["music"])
    by_region: bool = False
    cvae_epochs: int = 10
    wgan_epochs: int = 30
    beta: float = 3.0
    penalty: float = 10.0
    samples: int = 100
    trees: int = 100

    def __post_init__(self) -> None:
        at_least(self, trials=1, paper_trials=0, cvae_epochs=1, wgan_epochs=1, samples=2, trees=1)
        at_least(self, beta=0, penalty=0)
