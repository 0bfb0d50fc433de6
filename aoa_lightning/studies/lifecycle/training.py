"""The slow work that the loops ask for, as resumable steps of the run."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from aoa_lightning.learners.classifiers import PAPER_BEST, Classifier, suggest
from aoa_lightning.learners.lifecycle.offline import hold_out_latest
from aoa_lightning.learners.lifecycle.registry import promote
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.modules.generators import CVAE
from aoa_lightning.runs import ranks
from aoa_lightning.runs.run import Run
from aoa_lightning.studies._online.data import Labelled
from aoa_lightning.studies._online.generate import fit_generator, sample
from aoa_lightning.studies.lifecycle.options import STREAMING_LDA, Options

if TYPE_CHECKING:
    from optuna import Trial

_VALIDATION_PER_TRACK = 10


def tuned_model(run: Run, options: Options, x: np.ndarray, y: np.ndarray, window: int) -> Any:
    """Tune on the latest of these rows, then fit the best settings on all of them."""
    name, streaming = options.classifier, options.classifier == STREAMING_LDA
    train, val = hold_out_latest(y, min(len(y) // 4, _VALIDATION_PER_TRACK * len(set(y))))

    def build(params: dict[str, Any]) -> Any:
        return StreamingLDA(**params) if streaming else Classifier(name, params, run.seed)

    def objective(trial: "Trial") -> float:
        params = _suggest_lda(trial) if streaming else suggest(name, trial)
        return build(params).fit(x[train], y[train]).score(x[val], y[val])

    def search() -> Any:
        known = PAPER_BEST | {STREAMING_LDA: {"shrinkage": 0.5, "centres": 16}}
        first = [known[name]] if name in known else []
        study = run.tune(f"tuning at window {window}", objective, options.trials, first=first)
        return build(study.best_params).fit(x, y)

    return run.stage(f"training at window {window}", search)


def deploy(run: Run, meta: dict[str, Any], model: Any, version: int) -> None:
    """As a stage, so that a resumed run never puts an older model back into service."""
    write = partial(promote, run.folder / "models/offline.npz", model, version, meta)
    run.stage(f"deploy version {version}", lambda: ranks.from_first(write))


def upsample(
    run: Run, options: Options, x: np.ndarray, y: np.ndarray, per_track: int, purpose: str
) -> Labelled:
    """Samples of a CVAE trained on the replay buffer, shuffled."""
    tracks, index = np.unique(y, return_inverse=True)
    build = partial(CVAE, x.shape[1], tracks.tolist())
    name = f"CVAE for {purpose}"
    module = fit_generator(run, name, build, (x, index), None, options.cvae_epochs)
    rows, labels = sample(module, per_track, run.seed_for(name))
    order = np.random.default_rng(run.seed_for(name)).permutation(len(labels))
    return rows[order], tracks[labels[order]]


def _suggest_lda(trial: "Trial") -> dict[str, Any]:
    trial.suggest_float("shrinkage", 0.02, 0.9)
    trial.suggest_int("centres", 8, 32)
    return dict(trial.params)
