"""One worker of a sweep over a study's options. Each trial is a run folder, and resumes."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from aoa_lightning.errors import InputError
from aoa_lightning.runs import signals
from aoa_lightning.runs.changes import budgets
from aoa_lightning.runs.config import Job
from aoa_lightning.runs.console import say
from aoa_lightning.runs.execute import execute
from aoa_lightning.runs.folder import LOCK, locked, open_folder
from aoa_lightning.runs.journal import Journal, require_idle
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.space import Space, overrides
from aoa_lightning.runs.study import Direction
from aoa_lightning.runs.sweep_report import trial_folder, write_sweep


@dataclass
class Sweep:
    """A search for the options that give the best headline figure.

    Attributes:
        make_job: The base job with more command-line overrides.
        spec: What `Space` takes.
        budget: The exact number of trials over all workers, or the whole space if that is smaller.
        prune_on: A curve of ``history.csv``. A trial that falls behind on it is ended.
        prune_mode: Whether that curve's ``min`` or ``max`` is good.
    """

    make_job: Callable[[Sequence[str]], Job]
    folder: Path
    spec: Mapping[str, Any]
    budget: int
    objective: str
    direction: Direction
    prune_on: str | None = None
    prune_mode: str = "min"

    def work(self) -> Results:
        """Run trials until all have ended, then write ``best.yaml`` and the report.

        A worker with nothing left to start waits, in case another one dies.
        """
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space, base = Space(self.spec), self.make_job([])
        for name, value in space.extremes():
            self.make_job(overrides({name: value}))
        record = self._open(base)
        journal = Journal(self.folder, self.direction, base.config["seed"])
        while not signals.requested():
            with ExitStack() as holding:
                if trial := journal.claim(space, int(min(self.budget, space.size)), holding):
                    journal.finish(trial, *self._attempt(trial, journal, record["id"]))
                    continue
            with journal.study() as study:
                if not study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
                    return write_sweep(self.folder, study, self.objective, base, record)
            time.sleep(1)
        raise signals.Stopped

    def _open(self, base: Job) -> dict[str, Any]:
        if (base.trainer.devices or 1) * (base.trainer.num_nodes or 1) > 1:
            raise InputError("a sweep's trials take one device each; start more workers instead")
        search = {
            "space": dict(self.spec),
            "objective": [self.objective, self.direction],
            "pruning": [self.prune_on, self.prune_mode],
            "effort": sorted(f"{k}={v}" for k, v in budgets(base.config).items()),  # may not grow
        }
        fingerprint = base.data.fingerprint()
        with locked(self.folder / LOCK, wait=True):
            if base.on_change == "restart":
                require_idle(self.folder)
            config = base.config | {"sweep": search}
            return open_folder(self.folder, config, fingerprint, base.on_change)

    def _attempt(
        self, trial: FrozenTrial, journal: Journal, sweep_id: str
    ) -> tuple[TrialState, float | None]:
        words = overrides(trial.params)
        say(f"Trial {trial.number}: {' '.join(words)}")
        sign = 1 if self.direction.startswith(self.prune_mode) else -1

        def watch(values: Mapping[str, float], step: int) -> None:
            value = values.get(self.prune_on or "")
            if value is not None and journal.should_prune(trial, sign * value, step):
                raise optuna.TrialPruned

        try:
            job = self.make_job(words)
            job = replace(
                job,
                out=trial_folder(self.folder, trial.number),
                on_change="resume",  # the sweep's own record guards against changes
                trainer=replace(job.trainer, devices=1, num_nodes=1),
                wandb=replace(job.wandb, group=job.wandb.group or sweep_id),
            )
            headline = execute(job, [watch]).headline
        except optuna.TrialPruned:
            say(f"Trial {trial.number} was pruned.")
            return TrialState.PRUNED, None
        except (ValueError, RuntimeError) as error:  # bad combinations of options, and divergence
            say(f"Trial {trial.number} failed: {error}")
            return TrialState.FAIL, None
        if self.objective not in headline:
            raise InputError(f"--objective={self.objective} is not one of {', '.join(headline)}")
        self._check_curve(job.out)
        value = float(headline[self.objective])
        return (TrialState.COMPLETE, value) if math.isfinite(value) else (TrialState.FAIL, None)

    def _check_curve(self, folder: Path) -> None:
        history = folder / "history.csv"
        if self.prune_on:
            curves = set(pd.read_csv(history)["curve"]) if history.exists() else set()
            if self.prune_on not in curves:
                raise InputError(f"--prune_on={self.prune_on} is not a curve in {history}")
