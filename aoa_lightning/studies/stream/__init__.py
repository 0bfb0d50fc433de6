"""``aoa run stream``: River's learners and ours on a stream of labelled windows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.prequential import StreamLearner, repeat_last_accuracy
from aoa_lightning.evaluate.stream_order import disjoint_windows, interleave, progress_along
from aoa_lightning.learners.rivers import RiverLearner, RiverName, river_classifier
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.predictors.tracks import predict
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Metric, Recipe, Results, Study
from aoa_lightning.studies._online import models
from aoa_lightning.studies._online.data import BLOCKED, Trial, main_part, plan_trials, run_trials
from aoa_lightning.studies._online.generate import upsampled
from aoa_lightning.studies.stream import passes, report
from aoa_lightning.studies.stream.options import Options
from aoa_lightning.studies.stream.passes import PARTS, Stream

_FEWEST_WINDOWS = 10


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    trials = plan_trials(run, data, options.trials, options.paper_trials, options.by_region)
    _keep(run, data, trials[0], options)  # first, so that no timing includes compiling the learner
    found = run_trials(run, trials, partial(_trial, run, data.features, options))
    return report.results(found, data.features, options, _validation_accuracy(data, options))


def _trial(run: Run, ours: str, options: Options, trial: Trial) -> report.Findings:
    found, blocked = report.Findings(trial.scope), trial.protocol == BLOCKED
    kinds = dict.fromkeys([ours, *options.angles])
    streams = {kind: _stream(run, trial, kind, options) for kind in kinds}
    feedback = options.feedback if blocked else replace(options.feedback, gate=options.paper_gate)
    for method, (kind, build) in _methods(ours, options).items():
        name = f"{method} on {trial.name}"
        outcome = passes.learn(run, name, build(), streams[kind], feedback, trial.seed)
        found.metrics += trial.metrics(method, outcome.figures)
        found.correct[method] = outcome.correct
    found.metrics += _baselines(trial, streams[ours], feedback.warmup)
    if blocked and options.batches:
        kind = options.angles[0]
        found.retraining = passes.retrain(streams[kind], options.batches, options.trees, trial.seed)
        for method, curve in found.retraining.items():
            figures = {"test_accuracy": curve[-1], "mean_test_accuracy": curve.mean()}
            found.metrics += trial.metrics(f"{method}, {kind}", figures)
    return found


def _methods(ours: str, options: Options) -> dict[str, tuple[str, Callable[[], StreamLearner]]]:
    """Each method's features, and how to build it."""

    def river(name: RiverName) -> StreamLearner:
        return RiverLearner(river_classifier(name))

    pairs: list[tuple[RiverName, str]] = [("amf", ours)]
    pairs += [(name, kind) for kind in options.angles for name in ("amf", *options.learners)]
    return {
        f"{report.OURS}, {ours}": (ours, partial(_default_learner, options)),
        **{f"{name.upper()}, {kind}": (kind, partial(river, name)) for name, kind in pairs},
    }


def _default_learner(options: Options) -> StreamingLDA:
    return StreamingLDA(options.shrinkage, options.centres)


def _arrivals(trial: Trial, rows: np.ndarray) -> np.ndarray:
    """Those of ``rows`` that do not overlap, with the tracks interleaved."""
    rows = rows[disjoint_windows(trial.table[rows])]
    return rows[interleave(trial.y[rows], trial.seed)]


def _stream(run: Run, trial: Trial, kind: str, options: Options) -> Stream:
    """The order depends on the trial alone, so all features give the same stream."""
    if trial.protocol == BLOCKED:
        x, y = trial.rows(kind, _arrivals(trial, trial.split.development))
    else:
        name = f"CVAE {trial.name} {kind}"
        x, y = upsampled(run, name, trial, kind, options.generated, options.cvae_epochs)
        order = np.random.default_rng(trial.seed).permutation(len(y))
        x, y = x[order], y[order]
    if len(y) < _FEWEST_WINDOWS or round(options.feedback.warmup * len(y)) >= len(y):
        raise InputError(
            f"the stream has {len(y)} windows; it needs {_FEWEST_WINDOWS}, and some after the "
            "warm-up. Use longer recordings, or a smaller --data.window or --feedback.warmup"
        )
    part = (progress_along(trial.y)[trial.split.test] * PARTS).astype(int).clip(max=PARTS - 2)
    return Stream(x, y, *trial.rows(kind, trial.split.test), part)


def _baselines(trial: Trial, stream: Stream, warmup: float) -> list[Metric]:
    start = max(1, round(warmup * len(stream.y)))
    commonest = np.bincount(stream.y[:start]).argmax()
    return [
        *trial.metrics(report.REPEAT, {"accuracy": repeat_last_accuracy(stream.y, start)}),
        *trial.metrics("commonest label", {"accuracy": np.mean(stream.y[start:] == commonest)}),
    ]


def _keep(run: Run, data: ArrayDataModule, trial: Trial, options: Options) -> None:
    """The model for ``aoa predict`` learns the main stream with all its labels."""
    table = trial.table[_arrivals(trial, trial.split.development)]
    learner = _default_learner(options).fit(table.x(data.features), table.track)
    learner.predict(table.x(data.features)[:1])
    models.save_model(run, learner, models.describe(data, table))


def _validation_accuracy(data: ArrayDataModule, options: Options) -> float:
    train, val = main_part(data, "train"), main_part(data, "val")
    train = train[interleave(train.track, 0)]
    learner = _default_learner(options).fit(train.x(data.features), train.track)
    return float(learner.score(val.x(data.features), val.track))


STUDY = Study(
    name="stream",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(models.ContinueOptions, models.continue_learning),
)
