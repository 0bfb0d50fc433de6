"""``aoa run augment``: a CVAE and a WGAN-GP generate features, and forests judge them."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.io.arrays import load_arrays, save_arrays
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.generators import CVAE, WGAN, GeneratorModule
from aoa_lightning.predictors.tracks import MODEL, predict
from aoa_lightning.runs.finetune import FinetuneOptions, finetune
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Metric, Recipe, Results, Study
from aoa_lightning.studies._online import generate, models
from aoa_lightning.studies._online.data import (
    BLOCKED,
    Labelled,
    Trial,
    main_part,
    plan_trials,
    run_trials,
)
from aoa_lightning.studies.augment import report
from aoa_lightning.studies.augment.judge import Judge, forest
from aoa_lightning.studies.augment.options import Options


@dataclass
class Outcome:
    """A trial's metrics. The main trial also has its generators, their samples and t-SNE maps."""

    metrics: list[Metric] = field(default_factory=list)
    modules: dict[str, GeneratorModule] = field(default_factory=dict)
    samples: dict[str, Labelled] = field(default_factory=dict)
    maps: dict[str, report.Map] = field(default_factory=dict)


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    trials = plan_trials(run, data, options.trials, options.paper_trials, options.by_region)
    outcomes = run_trials(run, trials, partial(_trial, run, data.features, options))
    main = outcomes[0]
    run.save_module("model", main.modules["CVAE"])
    run.save_module("wgan", main.modules["WGAN"])
    _keep(run, data, trials[0].tracks, main.samples, options.trees)
    pictures = report.pictures(trials[0], data.features, main.samples, main.maps)
    return report.results([metric for one in outcomes for metric in one.metrics], pictures)


def _trial(run: Run, ours: str, options: Options, trial: Trial) -> Outcome:
    metrics = []
    for kind in [ours] if trial.protocol == BLOCKED else dict.fromkeys(options.angles):
        modules = _fit(run, trial, kind, options)
        samples = {n: generate.sample(m, options.samples, trial.seed) for n, m in modules.items()}
        metrics += _judge(trial, kind, samples, options)
    if not trial.is_main:
        return Outcome(metrics)
    return Outcome(metrics, modules, samples, report.embeddings(trial, ours, samples))


def _fit(run: Run, trial: Trial, kind: str, options: Options) -> dict[str, GeneratorModule]:
    train, val = trial.rows(kind, trial.split.train), trial.rows(kind, trial.split.val)

    def fit(network: type[CVAE | WGAN], epochs: int, **settings: Any) -> GeneratorModule:
        name = f"{network.__name__} {trial.name} {kind}"
        build = partial(network, train[0].shape[1], trial.tracks, **settings)
        return generate.fit_generator(run, name, build, train, val, epochs)

    ours = trial.protocol == BLOCKED
    cvae = {"beta": options.beta} if ours else generate.PUBLISHED_CVAE
    wgan = {"penalty": options.penalty} | ({} if ours else generate.PUBLISHED_WGAN)
    return {
        "CVAE": fit(CVAE, options.cvae_epochs, **cvae),
        "WGAN": fit(WGAN, options.wgan_epochs, **wgan),
    }


def _judge(trial: Trial, kind: str, samples: dict[str, Labelled], options: Options) -> list[Metric]:
    judge = Judge(trial, kind, options.trees)
    suffix = "" if trial.protocol == BLOCKED else f", {kind}"
    metrics = trial.metrics(report.REAL + suffix, judge.real_figures())
    for name, rows in (samples | {"class means": judge.class_means(options.samples)}).items():
        metrics += trial.metrics(name + suffix, judge.figures(*rows))
    return metrics


def _keep(
    run: Run,
    data: ArrayDataModule,
    tracks: list[str],
    samples: dict[str, Labelled],
    trees: int,
    earlier: dict[str, Any] | None = None,
) -> None:
    """Write the samples, and a forest of the real and the CVAE's windows for ``aoa predict``."""
    table = main_part(data, "development")
    arrays = {name.lower(): x for name, (x, _) in samples.items()}
    track = np.array(tracks)[samples["CVAE"][1]]
    with run.write("generated.npz") as path:
        save_arrays(path, arrays | {"track": track}, {"features": data.features})
    x = np.vstack([table.x(data.features), arrays["cvae"]])
    model = forest(trees, run.seed_for("forest")).fit(x, np.concatenate([table.track, track]))
    models.save_model(run, model, models.describe(data, table, earlier))


def _finetune(run: Run, source: Source, data: ArrayDataModule, options: FinetuneOptions) -> Results:
    """Fine-tune the generator, then rebuild what depends on it, at the source's size."""
    results = finetune(run, source, data, options)
    module = load_module(run.folder / "models/model.ckpt")
    count, trees = (source.config.get(key, getattr(Options, key)) for key in ("samples", "trees"))
    earlier = load_arrays(source.models / MODEL)[1]["meta"] if source.model_files() else None
    samples = {"CVAE": generate.sample(module, count, run.seed)}
    _keep(run, data, module.hparams["classes"], samples, trees, earlier)
    return results


STUDY = Study(
    name="augment",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(FinetuneOptions, _finetune),
)
