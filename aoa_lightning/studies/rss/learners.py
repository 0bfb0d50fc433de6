"""The radio map and k-NN over a sequence of periods."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aoa_lightning.io.scans import NO_FLOOR, Period, Scans, join
from aoa_lightning.learners.nearest_scans import NearestScans
from aoa_lightning.learners.radio_map import RadioMap
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.rss.options import FEW_PERIODS, Options
from aoa_lightning.studies.rss.scores import Scores


@dataclass
class _State:
    model: RadioMap
    scores: Scores


def radio_maps(
    run: Run, name: str, periods: Sequence[Period], options: Options, block_m: float | None = None
) -> tuple[Scores, RadioMap]:
    """The default's scores, and the first seed's model. With ``block_m`` it is calibrated."""
    count = len(periods)

    def start() -> list[_State]:
        seeds = [run.seed_for("radio map", seed) for seed in range(options.seeds)]
        return [_State(options.new_map(seed), Scores.empty(1, count)) for seed in seeds]

    def step(states: list[_State], index: int) -> None:
        learned, seed = divmod(index, options.seeds)
        state, calibrate = states[seed], learned == count - 1 and block_m is not None
        began = time.perf_counter()
        model = state.model.updated(
            periods[learned].train, calibrate=calibrate, block_m=block_m or 0
        )
        update_s = time.perf_counter() - began
        for tested, period in enumerate(periods[: learned + 1]):
            state.scores.record(learned, tested, period, model.locate(period.test).position_m[None])
        state.model, state.scores.kept = model, model.kept_share
        if calibrate:
            figures = map_figures(model, join([p.test for p in periods])) | {"update_s": update_s}
            state.scores.extras = {key: np.array([value]) for key, value in figures.items()}
        if seed or learned < count - 1:
            del model.blend  # the next update needs only the memory, so checkpoints stay small

    states = run.loop(f"{name}/radio map", start, step, count * options.seeds)
    return Scores.of_seeds([state.scores for state in states]), states[0].model


def map_figures(model: RadioMap, test: Scans) -> dict[str, float]:
    """Radius, floor and speed on these scans. One without a position counts as not covered."""
    fixes = model.locate(test)
    errors_m = np.linalg.norm(fixes.position_m - test.position_m, axis=1)
    located = fixes.heard > 0
    return {
        "coverage": float(np.mean(errors_m <= fixes.radius_m)),
        "radius_m": float(fixes.radius_m[located].mean()) if located.any() else np.nan,
        "unlocated": float(np.sum(~located)),
        "val_error_m": model.held_out_error_m,
        "predict_ms": _prediction_ms(model, test),
    } | _floor_accuracy(fixes.floor, test.floor)


def nearest(periods: Sequence[Period], options: Options) -> Scores:
    """k-NN's scores. Over many periods only the matrix's diagonal and last row are measured."""
    model, last = NearestScans(options.neighbours), len(periods) - 1
    scores, floors = Scores.empty(1, len(periods), kept=1.0), []
    for learned, period in enumerate(periods):
        model = model.updated(period.train)
        first = 0 if learned == last or last < FEW_PERIODS else learned
        for tested in range(first, learned + 1):
            position_m, floor = model.locate(periods[tested].test)
            scores.record(learned, tested, periods[tested], position_m[None])
            floors += [floor] * (learned == last)
    truth = np.concatenate([period.test.floor for period in periods])
    accuracy = _floor_accuracy(np.concatenate(floors), truth)
    scores.extras = {name: np.array([value]) for name, value in accuracy.items()}
    return scores


def centre(periods: Sequence[Period]) -> Scores:
    """The scores of always answering with the middle of the survey."""
    scores = Scores.empty(1, len(periods))
    for learned, tested in np.argwhere(np.tri(len(periods))).tolist():
        period = periods[tested]
        scores.record(learned, tested, period, np.full((1, len(period.test), 2), np.nan))
    return scores


def _floor_accuracy(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    return {} if NO_FLOOR in truth else {"floor_accuracy": float(np.mean(found == truth))}


def _prediction_ms(model: RadioMap, test: Scans) -> float:
    """The median time to locate one scan."""
    times_ms = []
    for row in np.linspace(0, len(test) - 1, 51).astype(int):
        scan, began = test[row : row + 1], time.perf_counter()
        model.locate(scan)
        times_ms.append(1e3 * (time.perf_counter() - began))
    return float(np.median(times_ms))
