"""The default RSS localizer: Bayesian radio maps, rebuilt from a small memory at each survey."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.io.scans import NO_FLOOR, Scans, join
from aoa_lightning.learners.radio_map.atlas import Atlas
from aoa_lightning.learners.radio_map.memory import merge_alike, remember
from aoa_lightning.learners.radio_map.radius import fit_radius
from aoa_lightning.learners.radio_map.ridge import Blend

_FOLDS = 8
_LEAST_PLACES = 5
_ENOUGH_PLACES = 600


class Fixes(NamedTuple):
    """Where scans were made. One that hears no known access point has NaN and no floor.

    Attributes:
        position_m: [scans, 2].
        floor: [scans] labels.
        radius_m: [scans]; the true position lies this near at the calibrated rate.
        heard: [scans] counts of the known access points that were heard.
    """

    position_m: np.ndarray
    floor: np.ndarray
    radius_m: np.ndarray
    heard: np.ndarray


class RadioMap:
    """Learns one survey after another, and locates scans from any of their periods.

    All that passes from one survey to the next is ``memory``: ``share`` of each survey's scans.
    Each update discards the old maps and builds new ones from the memory and the new survey.

    Args:
        share: The share of each survey's scans to keep.
        coverage: The share of scans whose error the radius is calibrated to cover.
        temperature: Above 1 flattens the posterior.
        maps: The most maps. Older surveys that hear alike share one.
        points: About the most points in a map.
        seed: Of the memory, the points and the calibration's folds.

    Attributes:
        memory: The kept scans of each survey, oldest first, by the survey's `Scans.identity`.
        surveyed: How many scans each of those surveys had.
        held_out_error_m: Mean error at the places held out for calibration.
    """

    blend: Blend

    def __init__(
        self,
        share: float = 0.2,
        coverage: float = 0.9,
        temperature: float = 1.5,
        maps: int = 5,
        points: int = 4096,
        seed: int = 0,
    ) -> None:
        for name, value, valid, expected in (
            ("share", share, 0 <= share <= 1, "lie between 0 and 1"),
            ("coverage", coverage, 0 < coverage < 1, "lie between 0 and 1"),
            ("temperature", temperature, 0 < temperature < np.inf, "be positive"),
            ("maps", maps, maps >= 2, "be at least 2"),
            ("points", points, 16 <= points <= 65536, "lie between 16 and 65536"),
        ):
            if not valid:
                raise InputError(f"the radio map's {name} must {expected}; got {value}")
        self.share, self.coverage, self.temperature = share, coverage, temperature
        self.maps, self.points, self.seed = maps, points, seed
        self.memory: dict[str, Scans] = {}
        self.surveyed: dict[str, int] = {}
        self.radius_factor = self.offset_m = self.held_out_error_m = np.nan

    @property
    def kept_share(self) -> float:
        """The share of all surveyed scans that the memory holds."""
        return sum(map(len, self.memory.values())) / sum(self.surveyed.values())

    def updated(self, survey: Scans, *, calibrate: bool = True, block_m: float = 0.0) -> Self:
        """A copy that has also learned this survey. Learning one again replaces its memory.

        Args:
            survey: Scans with their positions.
            calibrate: Without it the radius is NaN, and the update is several times faster.
            block_m: Calibration holds out square blocks of this size, or single positions.
        """
        if not (survey.heard.any() and np.isfinite(survey.position_m).all()):
            raise InputError("a survey needs scans that hear something, each with its position")
        key = survey.identity()
        memory = {name: scans for name, scans in self.memory.items() if name != key}
        old = [scans for scans in memory.values() if len(scans)]
        if len({NO_FLOOR in scans.floor for scans in (*old, survey)}) > 1:
            raise InputError("only some surveys have floors; give all of them a floor column")
        surveys = [*merge_alike(old, self.maps - 1), survey]
        rng = np.random.default_rng([self.seed, len(memory)])
        model = copy.copy(self)
        model.memory = memory | {key: remember(survey, self.share, rng)}
        model.surveyed = self.surveyed | {key: len(survey)}
        kept = join(list(model.memory.values()))
        model.blend = self._blend(surveys, kept, rng)
        model.radius_factor = model.offset_m = model.held_out_error_m = np.nan
        if calibrate:
            model._calibrate(surveys, kept, block_m, rng)
        return model

    def locate(self, scans: Scans) -> Fixes:
        """Position, floor and error radius of each scan. Access points are matched by name."""
        position_m, floor, spread_m, heard = self.blend.posterior(scans)
        radius_m = self.radius_factor * (spread_m + self.offset_m)
        position_m[heard == 0], radius_m[heard == 0], floor[heard == 0] = np.nan, np.nan, NO_FLOOR
        return Fixes(position_m, floor, radius_m, heard)

    def _blend(self, surveys: Sequence[Scans], kept: Scans, rng: np.random.Generator) -> Blend:
        return Blend(Atlas(surveys, self.temperature, self.points, rng), join(surveys), kept, rng)

    def _calibrate(
        self, surveys: Sequence[Scans], kept: Scans, block_m: float, rng: np.random.Generator
    ) -> None:
        """Cross-conformal: radius = factor · (spread + offset), at places that no map saw.

        Each map's scans weigh the same in the quantile, although the newest has the most.
        """
        scans = join(surveys)
        owner = np.repeat(np.arange(len(surveys)), [len(survey) for survey in surveys])
        places, kept_places = np.split(join([scans, kept]).places(block_m), [len(scans)])
        if (count := places.max() + 1) < _LEAST_PLACES:
            raise InputError(f"the radius needs {_LEAST_PLACES} surveyed positions; got {count}")
        folds = group_folds(places, _FOLDS, seed=self.seed)
        results = []
        for train, test in folds[: int(np.ceil(_FOLDS * _ENOUGH_PLACES / count))]:
            if scans[train].heard.any():
                parts = [scans[train[owner[train] == own]] for own in np.unique(owner[train])]
                centres = kept[np.isin(kept_places, places[train])]
                found = self._blend(parts, centres, rng).posterior(scans[test])
                error_m = np.linalg.norm(found.position_m - scans.position_m[test], axis=1)
                rows = np.column_stack([error_m, found.spread_m, owner[test]])
                results.append(rows[found.heard > 0])
        if not sum(map(len, results)):
            raise InputError("no two surveyed positions hear the same access point; survey closer")
        error_m, spread_m, owner = np.concatenate(results).T
        weight = 1 / np.bincount(owner.astype(int))[owner.astype(int)]
        self.radius_factor, self.offset_m = fit_radius(error_m, spread_m, weight, self.coverage)
        self.held_out_error_m = float(np.average(error_m, weights=weight))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"memory": {key: vars(scans) for key, scans in self.memory.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        memory = {key: Scans(**fields) for key, fields in state["memory"].items()}
        vars(self).update(state, memory=memory)
