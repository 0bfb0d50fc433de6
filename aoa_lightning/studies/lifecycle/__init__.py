"""``aoa run lifecycle``: the offline and online loops of Figure 1, against a frozen model."""

from dataclasses import replace
from functools import partial

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io.arrays import save_arrays
from aoa_lightning.learners.lifecycle.offline import FeatureRepository, OfflineLoop
from aoa_lightning.learners.lifecycle.online import OnlineLoop
from aoa_lightning.learners.streaming_lda import StreamingLDA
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
    offline, online = _loops(run, timeline, meta, options)
    unmonitored = StreamingLDA().fit(timeline.initial.x(data.features), timeline.initial.track)

    def learn_only(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        answers = unmonitored.predict(x)
        unmonitored.partial_fit(x, y)
        return answers

    x, y, step = table.x(data.features), table.track, len(timeline.initial.tracks)
    answers = {report.FROZEN: offline.model.predict(x)}
    observers = {"offline": offline.observe, "online": online.observe, report.PLAIN: learn_only}
    for name, observe in observers.items():
        parts = [observe(x[t : t + step], y[t : t + step]) for t in range(0, len(y), step)]
        answers[name] = np.concatenate(parts)
    models.save_model(run, online.model if options.deploy == "online" else offline.model, meta)
    with run.write("repository.npz") as path:
        stored = dict(zip(("x", "track"), offline.repository.latest(), strict=True))
        save_arrays(path, stored, {"features": data.features})
    record = report.Record(
        timeline, table, answers, {"offline": offline.events, "online": online.events}
    )
    return report.results(record, report.audit(record, x, offline.versions), options.deploy)


def _loops(
    run: Run, timeline: Timeline, meta: dict, options: Options
) -> tuple[OfflineLoop, OnlineLoop]:
    initial = timeline.initial.x(meta["features"]), timeline.initial.track
    train, deploy = partial(training.tuned_model, run, options), partial(training.deploy, run, meta)
    frozen = train(*initial, 0)
    deploy(frozen, 0)
    per_track = min(map(len, timeline.phases.values())) // len(timeline.initial.tracks)
    recent = options.offline.recent or min(5, max(1, per_track // 3))
    policy = replace(options.offline, recent=recent)
    upsample = partial(training.upsample, run, options)
    return (
        OfflineLoop(frozen, FeatureRepository(*initial), policy, train, deploy),
        OnlineLoop(StreamingLDA().fit(*initial), initial, options.online, upsample),
    )


STUDY = Study(
    name="lifecycle",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=models.predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(models.ContinueOptions, models.continue_learning),
)
