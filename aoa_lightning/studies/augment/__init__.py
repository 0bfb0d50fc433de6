"""``aoa run augment``: a CVAE and a WGAN-GP generate features, and forests judge them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.io.arrays import save_arrays
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.generators import CVAE, WGAN, GeneratorModule
from aoa_lightning.runs.finetune import FinetuneOptions, finetune
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Metric, Recipe, Results, Study
from aoa_lightning.studies._online import generate, models
from aoa_lightning.studies._online.data import BLOCKED, Trial, each_trial, main_part
from aoa_lightning.studies._online.generate import Labelled
from aoa_lightning.studies.augment import report
from aoa_lightning.studies.augment.judge import Judge, forest
from aoa_lightning.studies.augment.options import Options


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    metrics: list[Metric] = []
    sections = []
    for trial in each_trial(run, data, options.trials, options.paper_trials, options.by_region):
        ours = trial.protocol == BLOCKED
        for kind in [data.features] if ours else options.angles:
            modules = _fit(run, trial, kind, options)
            samples = {
                n: generate.sample(m, options.samples, trial.seed) for n, m in modules.items()
            }
            judged = partial(_judge, trial, kind, samples, options)
            metrics += run.stage(f"judge {trial.name} {kind}", judged)
            if trial.is_main:
                run.save_module("model", modules["CVAE"])
                run.save_module("wgan", modules["WGAN"])
                _keep(run, data, samples, options.trees)
                maps = run.stage("t-SNE", partial(report.embeddings, trial, kind, samples))
                sections = report.pictures(trial, kind, samples, maps)
    return report.results(metrics, sections)


def _fit(run: Run, trial: Trial, kind: str, options: Options) -> dict[str, GeneratorModule]:
    x, y, (train, val, *_) = trial.table.x(kind), trial.y, trial.split
    ours = trial.protocol == BLOCKED
    cvae: dict[str, Any] = {"beta": options.beta} if ours else generate.PUBLISHED_CVAE
    wgan: dict[str, Any] = {"penalty": options.penalty} | ({} if ours else generate.PUBLISHED_WGAN)
    plans: dict[str, tuple[Callable[[], GeneratorModule], int]] = {
        "CVAE": (partial(CVAE, x.shape[1], trial.table.tracks, **cvae), options.cvae_epochs),
        "WGAN": (partial(WGAN, x.shape[1], trial.table.tracks, **wgan), options.wgan_epochs),
    }
    parts = (x[train], y[train]), (x[val], y[val])
    return {
        name: generate.fit_generator(run, f"{name} {trial.name} {kind}", build, *parts, epochs)
        for name, (build, epochs) in plans.items()
    }


def _judge(trial: Trial, kind: str, samples: dict[str, Labelled], options: Options) -> list[Metric]:
    judge = Judge(trial, kind, options.trees)
    suffix = "" if trial.protocol == BLOCKED else f", {kind}"
    metrics = trial.metrics(report.REAL + suffix, judge.real_figures())
    for name, rows in (samples | {"class means": judge.class_means(options.samples)}).items():
        metrics += trial.metrics(name + suffix, judge.figures(*rows))
    return metrics


def _keep(run: Run, data: ArrayDataModule, samples: dict[str, Labelled], trees: int) -> None:
    """Write the samples, and a forest of the real and the CVAE's windows for ``aoa predict``."""
    table = main_part(data, "development")
    tracks = np.array(load_module(run.folder / "models/model.ckpt").hparams.classes)
    arrays = {name.lower(): x for name, (x, _) in samples.items()}
    track = tracks[samples["CVAE"][1]]
    with run.write("generated.npz") as path:
        save_arrays(path, arrays | {"track": track}, {"features": data.features})
    x = np.vstack([table.x(data.features), arrays["cvae"]])
    model = forest(trees, run.seed_for("forest")).fit(x, np.concatenate([table.track, track]))
    models.save_model(run, model, models.describe(data, table))


def _finetune(run: Run, source: Source, data: ArrayDataModule, options: FinetuneOptions) -> Results:
    """Fine-tune the CVAE, then rebuild what depends on it."""
    results = finetune(run, source, data, options)
    module = load_module(run.folder / "models/model.ckpt")
    _keep(run, data, {"CVAE": generate.sample(module, Options.samples, run.seed)}, Options.trees)
    return results


STUDY = Study(
    name="augment",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=models.predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(FinetuneOptions, _finetune),
)
