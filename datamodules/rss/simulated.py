"""The paper's rooms."""

from collections.abc import Sequence

import numpy as np

from aoa_lightning.datamodules.rss.base import LEAST_PLACES, RSSDataModule, Split
from aoa_lightning.errors import InputError
from aoa_lightning.io.scans import Period
from aoa_lightning.simulate.rss import ROOMS, simulate_survey


class SimulatedRSS(RSSDataModule):
    """Fused optical and Wi-Fi readings in the paper's rooms.

    Args:
        periods: The states of the room, in turn: the paper's data sets 1 to 8, ``moved`` (data
            set 5 with access points moved) and ``wall`` (also a wall, and access points replaced).
        positions: Surveyed positions in each period.
        repeats: Scans at each position.
        split: Hold out whole ``positions``, or ``rows`` at random as the paper does.
        test_share: The share held out.
        batch_size: Of the loaders.
        seed: Of positions, noise and split.
    """

    source = "simulated"

    def __init__(
        self,
        periods: Sequence[int | str] = (5, "moved", "wall"),
        positions: int = 200,
        repeats: int = 5,
        split: Split = "positions",
        test_share: float = 0.3,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__(periods, split, test_share, 0.0, batch_size, seed)
        if unknown := [name for name in self.chosen or () if name not in ROOMS]:
            raise InputError(
                f"no period {unknown[0]}; choose --data.periods from {', '.join(ROOMS)}"
            )
        if positions < LEAST_PLACES or repeats < 1:
            raise InputError(
                f"--data.positions must be at least {LEAST_PLACES}, and --data.repeats at least 1"
            )
        self.positions, self.repeats = positions, repeats

    def read(self) -> list[Period]:
        periods = []
        for name in self.chosen or ():
            rng = np.random.default_rng([self.seed, list(ROOMS).index(name)])
            scans = simulate_survey(ROOMS[name], self.positions, self.repeats, rng)
            periods += self.carve({name: scans})
        return periods

    def fingerprint(self) -> str:
        return "simulated"
