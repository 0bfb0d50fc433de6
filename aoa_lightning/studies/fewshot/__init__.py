"""``aoa run fewshot``: prototypical networks on known tracks, unseen tracks and a stream."""

from functools import partial

import torch

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.stream_order import disjoint_windows
from aoa_lightning.networks.dense import Standardize
from aoa_lightning.predictors.fewshot import predict
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Metric, Recipe, Results, Study
from aoa_lightning.studies._online import models
from aoa_lightning.studies._online.data import ALL, BLOCKED, Trial, plan_trials, run_trials
from aoa_lightning.studies._online.generate import upsampled
from aoa_lightning.studies.fewshot import methods, protocols, report, use
from aoa_lightning.studies.fewshot.methods import Method
from aoa_lightning.studies.fewshot.options import Options


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    compared = methods.methods(data.features, options)
    trials = plan_trials(run, data, options.trials, options.paper_trials, options.by_region)
    most = min(map(methods.possible_shots, (t for t in trials if t.protocol == BLOCKED)))
    if min(options.shots) > most:
        raise InputError(
            f"--shots={options.shots} needs {min(options.shots)} support windows of each track, "
            f"and one has {most}; use fewer shots, longer recordings or a smaller --data.window"
        )
    found = run_trials(run, trials, partial(_trial, run, compared, most, options))
    use.save(run, found[0].module, models.describe(data, trials[0].table))
    return report.results(found, compared[0].name, compared[1].name, options, most)


def _trial(
    run: Run, compared: list[Method], most: int, options: Options, trial: Trial
) -> report.Findings:
    found = report.Findings((trial.scope, trial.protocol) == (ALL, BLOCKED))
    limit = min(most, methods.possible_shots(trial))
    if shots := [k for k in sorted({1, *options.shots}) if k <= limit]:
        _episodic(run, trial, compared, shots, options, found)
    for method in compared[: 1 + len(set(options.angles))]:
        _continual(run, trial, method, options, found)
    return found


def _episodic(
    run: Run,
    trial: Trial,
    compared: list[Method],
    shots: list[int],
    options: Options,
    found: report.Findings,
) -> None:
    for method in compared:
        module, figures = protocols.known_tracks(run, trial, method, shots, options)
        if protocols.tests_unseen(trial):
            figures |= protocols.unseen_tracks(run, trial, method, shots, options)
        if method is compared[0]:
            figures["val_accuracy"] = protocols.right(module, trial, method, trial.split.val).mean()
            found.module = module
        found.metrics += trial.metrics(method.name, figures)
    found.metrics += _baselines(trial, compared[0].kind, shots, options)


def _baselines(trial: Trial, kind: str, shots: list[int], options: Options) -> list[Metric]:
    """The nearest mean of standardised features, which needs no network."""
    x = torch.from_numpy(trial.table.x(kind))
    scaler = Standardize(x.shape[1])
    scaler.fit(x[trial.split.train])
    score = partial(methods.accuracy, trial, scaler(x).numpy(), options=options)
    pools = {"accuracy": methods.region_pools(trial, options.ways)}
    if protocols.tests_unseen(trial):
        pools["unseen"] = [protocols.unseen_labels(trial, options.ways)]
    figures = {f"{name}_{k}_shot": score(pool, k) for name, pool in pools.items() for k in shots}
    return trial.metrics(f"nearest mean, {kind}", figures)


def _continual(
    run: Run, trial: Trial, method: Method, options: Options, found: report.Findings
) -> None:
    if not options.continual_shots:
        return
    rows = trial.split.train
    if trial.protocol == BLOCKED:  # or a query could share snapshots with its own support
        rows = rows[disjoint_windows(trial.table[rows])]
    stream = trial.rows(method.kind, rows)
    if options.generated and trial.protocol != BLOCKED:
        name = f"CVAE for {method.name} {trial.name}"
        stream = upsampled(run, name, trial, method.kind, options.generated, options.cvae_epochs)
    for shots in sorted(set(options.continual_shots)):
        figures, online = protocols.continual(run, trial, method, stream, shots, options)
        name = f"continual {method.name}, {shots}-shot"
        found.metrics += trial.metrics(name, figures)
        found.online[shots, method.name] = online


STUDY = Study(
    name="fewshot",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(use.AddOptions, use.add_tracks),
)
