"""The windows that a deployment sees: first data, a calm phase, then one phase per change."""

from dataclasses import dataclass

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule, SimulatedCampus
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.stream_order import disjoint_windows, interleave, progress_along
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.runs.run import Run
from aoa_lightning.studies._online.data import labelled_table, valid_rows
from aoa_lightning.studies.lifecycle.options import Options

CALM = "no change"
_INITIAL_SHARE = 0.3
_DRIFT_DEG = 75.0  # as on the simulated campus


@dataclass
class Timeline:
    """``phases`` follow ``initial``. Rows are in order of arrival, and no two overlap."""

    initial: FeatureTable
    phases: dict[str, FeatureTable]
    note: str = ""


def build_timeline(run: Run, data: ArrayDataModule, options: Options) -> Timeline:
    table = labelled_table(data)
    if isinstance(data, SimulatedCampus):
        timeline = _simulated(data, options)
    else:
        timeline = _measured(run, data, table, options)

    def arriving(name: str, part: FeatureTable) -> FeatureTable:
        part = part[disjoint_windows(part)]
        return part[interleave(part.track, run.seed_for("order", name))]

    phases = {name: arriving(name, part) for name, part in timeline.phases.items()}
    return Timeline(arriving("initial", timeline.initial), phases, timeline.note)


def _simulated(data: SimulatedCampus, options: Options) -> Timeline:
    phases = {}
    for number, name in enumerate([CALM, *options.changes]):
        visits = range(1 + number * options.passes, 1 + (number + 1) * options.passes)
        passes = [data.visit(visit, options.changes[:number]) for visit in visits]
        phases[name] = FeatureTable.concatenate(passes)
    return Timeline(data.table(), phases)


def _measured(run: Run, data: ArrayDataModule, table: FeatureTable, options: Options) -> Timeline:
    """Each track's recordings are cut into the phases, in time order."""
    possible = {"phase_drift": True, "new_track": len(table.tracks) > 2, "obstacle": False}
    changes: list[str] = [change for change in options.changes if possible[change]]
    rows = disjoint_windows(table)
    fewest, needed = np.unique(table.track[rows], return_counts=True)[1].min(), 5 * len(changes) + 7
    if fewest < needed:
        raise InputError(
            f"a track has {fewest} windows that do not overlap, and this timeline needs {needed}; "
            "use longer recordings, a smaller --data.window or fewer --changes"
        )
    along = (progress_along(table.track[rows]) - _INITIAL_SHARE) / (1 - _INITIAL_SHARE)
    phase = np.floor(along * (1 + len(changes))).clip(min=-1)
    late, drifted = table.tracks[-1] if "new_track" in changes else None, table
    if "phase_drift" in changes:
        drift_deg = np.random.default_rng(run.seed).normal(0, _DRIFT_DEG, data.layout.antennas)
        drifted = data.table(gains=np.exp(1j * np.radians(drift_deg)))[valid_rows(data)]

    def part(number: int) -> FeatureTable:
        so_far = changes[: max(number, 0)]
        windows = (drifted if "phase_drift" in so_far else table)[rows[phase == number]]
        return windows if "new_track" in so_far else windows[windows.track != late]

    phases = {name: part(number) for number, name in enumerate([CALM, *changes])}
    return Timeline(part(-1), phases, _note(options.changes, changes, late))


def _note(asked: list, made: list[str], late: str | None) -> str:
    told = {
        "phase_drift": f"The phase drift ({_DRIFT_DEG:.0f}° RMS) was applied to the recordings.",
        "new_track": f"Track {late} was withheld until it appears.",
    }
    return " ".join(
        told[change] if change in made else f"This data cannot show the change {change}."
        for change in asked
    )
