"""Saving a few-shot model, and adding tracks to it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.protonet import ProtoNet
from aoa_lightning.predictors.fewshot import META
from aoa_lightning.predictors.tracks import features_for
from aoa_lightning.runs import ranks
from aoa_lightning.runs.folder import read_json, write_json
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Metric, Results
from aoa_lightning.studies._online import models
from aoa_lightning.studies._online.data import main_part
from aoa_lightning.studies.fewshot.protocols import answers, spread_out


@dataclass
class AddOptions:
    """Add tracks to a few-shot model. No weight changes.

    Without files, every track of the data that the model lacks is added.

    Args:
        track: Name of the new track in the files.
        files: Its recordings, such as [a.mat,b.mat].
        region: Its region, for the output of `aoa predict`.
        shots: Windows to take of each new track, evenly spread. By default, all.
    """

    track: str | int | None = None
    files: list[str] = field(default_factory=list)
    region: str = ""
    shots: int | None = None

    def __post_init__(self) -> None:
        if (self.track in (None, "")) != (not self.files):
            raise InputError("give --track=NAME and --files=[FILE,...] together, or neither")
        if self.shots is not None and self.shots < 1:
            raise InputError(f"--shots must be at least 1; got {self.shots}")


def save(run: Run, module: ProtoNet, meta: dict[str, Any]) -> None:
    run.save_module("model", module)
    ranks.from_first(lambda: write_json(run.folder / "models" / META, meta))


def add_tracks(run: Run, source: Source, data: ArrayDataModule, options: AddOptions) -> Results:
    """``aoa finetune`` for a few-shot run."""
    if not (source.models / META).is_file():
        raise InputError(f"{source.path} has no {META} beside it; name the run's folder")
    before, after = (load_module(source.checkpoint_path) for _ in range(2))
    meta = read_json(source.models / META)
    offered, held_out = _new_windows(data, before, meta, options)
    for track, (region, table) in offered.items():
        x = features_for(meta, table)
        x = x[np.isfinite(x).any(1)]
        if len(x) < (options.shots or 1):
            raise InputError(
                f"track {track} has {len(x)} valid windows to learn from, too few for "
                f"{options.shots or 1} shots; give more recordings, or lower --shots"
            )
        after.add_track(track, spread_out(x, options.shots or len(x)))
        meta["regions"][track] = region
    save(run, after, meta)
    tests = {"new tracks": held_out}
    if (old := source.data()) is not None:
        test = main_part(old, "test")
        tests["known tracks"] = test[np.isin(test.track, before.hparams["classes"])]
    return _results(list(offered), {"before": before, "after": after}, tests, meta)


def _new_windows(
    data: ArrayDataModule, module: ProtoNet, meta: dict[str, Any], options: AddOptions
) -> tuple[dict[str, tuple[str, FeatureTable]], FeatureTable | None]:
    """Each new track's region and windows, and their test blocks if they come from the data."""
    if options.files:
        paths = [Path(name).expanduser() for name in options.files]
        return {str(options.track): (options.region, data.extract(paths, meta["layout"]))}, None
    new = [track for track in data.classes if track and track not in module.hparams["classes"]]
    if not new:
        raise InputError(
            "the model knows every track of this data; give --track=NAME --files=[FILE,...], or "
            "data with another track"
        )
    shown, test = main_part(data, "development"), main_part(data, "test")
    regions = models.describe(data, data.table())["regions"]
    offered = {track: (regions[track], shown[shown.track == track]) for track in new}
    return offered, test[np.isin(test.track, new)]


def _results(
    added: list[str],
    modules: dict[str, ProtoNet],
    tests: dict[str, FeatureTable | None],
    meta: dict[str, Any],
) -> Results:
    scores = {
        (scope, moment): float(np.mean(answers(module, features_for(meta, t)) == t.track))
        for scope, t in tests.items()
        if t is not None and len(t)
        for moment, module in modules.items()
    }
    known = len(modules["after"].hparams["classes"])
    headline = {f"{s.split()[0]}_accuracy_{m}": value for (s, m), value in scores.items()}
    table = pd.Series(scores).unstack()[list(modules)].rename_axis("accuracy") if scores else None
    return Results(
        f"Added {', '.join(added)} without retraining. The model now knows {known} tracks.",
        headline | {"tracks": float(known)},
        table,
        [Metric(m, "test", s, "accuracy", value) for (s, m), value in scores.items()],
    )
