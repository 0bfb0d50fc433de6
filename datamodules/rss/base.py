"""What the RSS data sets share: periods, the split and the loaders."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_split
from aoa_lightning.io import fingerprints
from aoa_lightning.io.digest import digest
from aoa_lightning.io.fingerprints import Conventions, Unit
from aoa_lightning.io.scans import NO_FLOOR, Period, Scans, heard_access_points, join

if TYPE_CHECKING:
    from aoa_lightning.runs.batches import Batches

Split = Literal["positions", "rows"]
LEAST_PLACES = 8
_FURTHEST_M = 2e5


class RSSDataModule(RadioDataModule):
    """Base of the RSS data sets. A subclass defines `read`.

    The loaders pool all periods: "x" is [scans, access points] in dB with NaN for "not heard",
    and "y" is [scans, 2] in metres.

    Attributes:
        unit: The unit that the files' levels are written in.
        carved: Whether the test scans were cut from the surveys, and are not sets of their own.
        floor_names: The files' spelling of floor labels, where it may differ.
    """

    conventions = Conventions()
    unit: Unit = "dbm"
    carved = False

    def __init__(
        self,
        periods: Sequence[int | str] | None = None,
        split: Split = "positions",
        test_share: float = 0.3,
        block_m: float = 0.0,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.chosen = None if periods is None else [fingerprints.label(str(p)) for p in periods]
        if self.chosen is not None and not 0 < len(self.chosen) == len(set(self.chosen)):
            raise InputError(f"--data.periods must name one or more periods once; got {periods}")
        if not 0 < test_share < 1:
            raise InputError(f"--data.test_share must lie between 0 and 1; got {test_share}")
        if not (block_m >= 0 and seed >= 0):
            raise InputError("--data.block_m and --data.seed must not be negative")
        self.split, self.test_share, self.block_m = split, test_share, block_m
        self.batch_size, self.seed = batch_size, seed
        self.floor_names: dict[str, str] = {}

    def read(self) -> list[Period]:
        """The periods, in the order of learning."""
        raise NotImplementedError

    @cached_property
    def surveys(self) -> list[Period]:
        """What `read` gives, read once."""
        periods = self.read()
        for period in periods:
            if not period.train.heard.any():
                raise InputError(
                    f"no scan of period {period.name} hears anything; check its levels"
                )
        if len({NO_FLOOR in period.train.floor for period in periods}) > 1:
            raise InputError("only some periods have floors; give all of them a floor column")
        _refuse_strays(periods)
        return periods

    def read_scans(self, path: Path, known: Sequence[str], unit: Unit) -> Scans:
        """Scans to locate, for a model that knows these access points and learned this unit."""
        return fingerprints.read_scans(path, self.conventions, known, self.conventions.unit or unit)

    def changed(self, **attributes: Any) -> Self:
        """The same data with another ``split`` or other ``chosen`` periods."""
        other = copy.copy(self)
        vars(other).update(attributes)
        vars(other).pop("surveys", None)
        return other

    def carve(self, surveys: dict[str, Scans]) -> list[Period]:
        """Hold out ``test_share`` of each survey: whole positions, or rows at random.

        A position that several surveys share is on the same side in all of them.
        """
        self.carved = True
        places = join(list(surveys.values())).places(self.block_m)
        groups = places if self.split == "positions" else np.arange(len(places))
        rng, side, periods = np.random.default_rng(self.seed), np.zeros(groups.max() + 1), []
        ends = np.cumsum([len(scans) for scans in surveys.values()])
        for (name, scans), end in zip(surveys.items(), ends, strict=True):
            rows = slice(end - len(scans), end)
            if (count := len(np.unique(places[rows]))) < LEAST_PLACES:
                raise InputError(
                    f"period {name} has {count} positions; survey at least {LEAST_PLACES}"
                )
            own = rng.permutation(np.unique(groups[rows]))
            wanted = np.clip(round(self.test_share * len(own)), 1, len(own) - 1)
            new = own[side[own] == 0]
            side[new] = np.where(np.arange(len(new)) < wanted - (side[own] < 0).sum(), -1, 1)
            held = side[groups[rows]] < 0
            if held.all() or not held.any():
                raise InputError(
                    f"period {name} falls on one side of the split; change --data.seed"
                )
            periods.append(Period(name, scans[~held], scans[held]))
        return periods

    def fingerprint(self) -> str:
        return digest([(p.name, p.train.digest(), p.test.digest()) for p in self.surveys])

    def model_args(self) -> dict[str, Any]:
        return {"access_points": list(heard_access_points(p.train for p in self.surveys))}

    def train_dataloader(self) -> "Batches":
        return self._batches(self._train_and_val()[0], shuffle=True)

    def val_dataloader(self) -> "Batches":
        return self._batches(self._train_and_val()[1])

    def test_dataloader(self) -> "Batches":
        return self._batches(join([period.test for period in self.surveys]))

    def _train_and_val(self) -> list[Scans]:
        scans = join([period.train for period in self.surveys])
        parts = group_split(scans.places(self.block_m), (0.85, 0.15), seed=self.seed)
        return [scans[rows] for rows in parts]

    def _batches(self, scans: Scans, shuffle: bool = False) -> "Batches":
        from aoa_lightning.runs.batches import Batches  # torch, which `aoa predict` does without

        levels = scans.aligned(self.model_args()["access_points"]).rss_db
        return Batches({"x": levels, "y": scans.position_m}, self.batch_size, shuffle)


def _refuse_strays(periods: Sequence[Period]) -> None:
    """One placeholder, such as (0, 0) among UTM coordinates, would ruin every mean."""
    middle_m = np.median(np.concatenate([period.train.position_m for period in periods]), axis=0)
    for name, train, test in periods:
        position_m = np.concatenate([train.position_m, test.position_m])
        for x, y in position_m[(np.abs(position_m - middle_m) > _FURTHEST_M).any(axis=1)]:
            raise InputError(
                f"period {name} has a scan at ({x:.9g}, {y:.9g}) m, over {_FURTHEST_M / 1e3:g} km "
                "from the others; correct its position, or the coordinates' unit"
            )
