"""``aoa run lifecycle``: the offline and online loops of Figure 1, against a frozen model."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io.arrays import save_arrays
from aoa_lightning.learners.lifecycle.offline import RECENT, FeatureRepository, OfflineLoop
from aoa_lightning.learners.lifecycle.online import OnlineLoop, PlainLoop
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.predictors.tracks import predict
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies._online import models
from aoa_lightning.studies.lifecycle import report, training
from aoa_lightning.studies.lifecycle.options import Options
from aoa_lightning.studies.lifecycle.timeline import Timeline, build_timeline


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    """The loops' own steps are quick and are repeated on resuming. Their training is not."""
    timeline = build_timeline(run, data, options)
    table = FeatureTable.concatenate(list(timeline.phases.values()))
    meta = models.describe(data, table)
    offline, online, plain = _loops(run, timeline, meta, options)
    x, events = table.x(data.features), {"offline": offline.events, "online": online.events}
    record = report.Record(timeline, table, events)
    record.answers[report.FROZEN] = record.unaided[report.FROZEN] = offline.model.predict(x)
    for name, loop in {"offline": offline, "online": online, report.PLAIN: plain}.items():
        record.answers[name], record.unaided[name] = _drive(loop, x, timeline)
    models.save_model(run, online.model if options.deploy == "online" else offline.model, meta)
    with run.write("repository.npz") as path:
        stored = dict(zip(("x", "track"), offline.repository.latest(), strict=True))
        save_arrays(path, stored, {"features": data.features})
    return report.results(record, report.audit(record, x, offline.versions), options.deploy)


def _drive(loop: Any, x: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The loop's answers, and those of its model as it stood when each half of a phase began."""
    step, answers, unaided, start = len(timeline.initial.tracks), [], [], 0
    for phase in timeline.phases.values():
        for y in np.array_split(phase.track, 2):
            half, start = x[start : start + len(y)], start + len(y)
            unaided.append(loop.model.predict(half))
            for t in range(0, len(y), step):
                answers.append(loop.observe(half[t : t + step], y[t : t + step]))
    return np.concatenate(answers), np.concatenate(unaided)


def _loops(
    run: Run, timeline: Timeline, meta: dict, options: Options
) -> tuple[OfflineLoop, OnlineLoop, PlainLoop]:
    initial = timeline.initial.x(meta["features"]), timeline.initial.track
    train, deploy = partial(training.tuned_model, run, options), partial(training.deploy, run, meta)
    frozen = train(*initial, 0)
    deploy(frozen, 0)
    per_track = min(map(len, timeline.phases.values())) // len(timeline.initial.tracks)
    recent = options.offline.recent or min(RECENT, max(1, per_track // 3))
    policy = replace(options.offline, recent=recent)
    upsample = partial(training.upsample, run, options)
    learner = StreamingLDA(horizon=options.online.horizon).fit(*initial)
    return (
        OfflineLoop(frozen, FeatureRepository(*initial), policy, train, deploy),
        OnlineLoop(learner, initial, options.online, upsample),
        PlainLoop(deepcopy(learner)),
    )


STUDY = Study(
    name="lifecycle",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(models.ContinueOptions, models.continue_learning),
)
