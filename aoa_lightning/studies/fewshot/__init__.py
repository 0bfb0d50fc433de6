"""``aoa run fewshot``: prototypical networks on known tracks, unseen tracks and a stream."""

from functools import partial

import numpy as np
import torch

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.stream_order import disjoint_windows
from aoa_lightning.networks.dense import Standardize
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Metric, Recipe, Results, Study
from aoa_lightning.studies._online import models
from aoa_lightning.studies._online.data import ALL, BLOCKED, Trial, each_trial
from aoa_lightning.studies._online.generate import upsampled
from aoa_lightning.studies.fewshot import methods, protocols, report, use
from aoa_lightning.studies.fewshot.methods import Method
from aoa_lightning.studies.fewshot.options import Options


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    compared = methods.methods(data.features, options)
    trials = list(each_trial(run, data, options.trials, options.paper_trials, options.by_region))
    most = min(map(methods.possible_shots, (t for t in trials if t.protocol == BLOCKED)))
    if min(options.shots) > most:
        raise InputError(
            f"--shots={options.shots} needs {min(options.shots)} support windows of each track, "
            f"and one has {most}; use fewer shots, longer recordings or a smaller --data.window"
        )
    found = report.Findings(left_out=[k for k in options.shots if k > most])
    for trial in trials:
        limit = min(most, methods.possible_shots(trial))
        shots = [k for k in sorted({1, *options.shots}) if k <= limit]
        if shots:
            _episodic(run, data, trial, compared, shots, options, found)
        for method in compared[: 1 + len(options.angles)]:
            _continual(run, trial, method, options, found)
    return report.results(found, compared[0].name, compared[1].name, options)


def _episodic(
    run: Run,
    data: ArrayDataModule,
    trial: Trial,
    compared: list[Method],
    shots: list[int],
    options: Options,
    found: report.Findings,
) -> None:
    for method in compared:
        module, figures = protocols.known_tracks(run, trial, method, shots, options)
        if trial.protocol == BLOCKED and len(trial.table.tracks) >= 4:
            figures |= protocols.unseen_tracks(run, trial, method, shots, options)
        if method is compared[0]:
            val = trial.table[trial.split.val]
            right = protocols.answers(module, val.x(method.kind)) == val.track
            figures["val_accuracy"] = right.mean()
            if trial.is_main:
                use.save(run, module, models.describe(data, trial.table))
        found.metrics += trial.metrics(method.name, figures)
    found.metrics += _baselines(trial, data.features, shots, options)


def _baselines(trial: Trial, kind: str, shots: list[int], options: Options) -> list[Metric]:
    """The nearest mean of standardised features, which needs no network."""
    x = torch.from_numpy(trial.table.x(kind))
    scaler = Standardize(x.shape[1])
    scaler.fit(x[trial.split.train])
    score = partial(methods.accuracy, trial, scaler(x).numpy(), options=options)
    pools = {"accuracy": methods.region_pools(trial, options.ways)}
    if trial.protocol == BLOCKED and len(trial.table.tracks) >= 4:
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
    stream = trial.table.x(method.kind)[rows], trial.y[rows]
    if options.generated and trial.protocol != BLOCKED:
        name = f"CVAE for {method.name} {trial.name}"
        stream = upsampled(run, name, trial, method.kind, options.generated, options.cvae_epochs)
    for shots in sorted(set(options.continual_shots)):
        figures, online = protocols.continual(run, trial, method, stream, shots, options)
        name = f"continual {method.name}, {shots}-shot"
        found.metrics += trial.metrics(name, figures)
        if not figures:
            found.continual_left_out.add(shots)
        elif (trial.scope, trial.protocol) == (ALL, BLOCKED):
            found.online.setdefault(shots, {}).setdefault(method.name, []).append(np.array(online))


STUDY = Study(
    name="fewshot",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=use.predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(use.AddOptions, use.add_tracks),
)
