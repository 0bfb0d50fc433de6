"""An Optuna study in a shared folder, whose workers may die at any moment."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from aoa_lightning.io.digest import digest
from aoa_lightning.runs.folder import LOCK, BusyError, locked
from aoa_lightning.runs.space import Space
from aoa_lightning.runs.study import Direction


class Journal:
    """Hands out trials. A worker holds a lock on its trial, which the system frees if it dies.

    Trials are created whole and under one lock, so their number is exact.
    """

    def __init__(self, folder: Path, direction: Direction, seed: int) -> None:
        self.folder, self._direction, self._seed = folder, direction, seed
        self._path = (folder / "trials" / "journal.log").resolve()
        self._study: optuna.Study | None = None

    @contextmanager
    def study(self) -> Iterator[optuna.Study]:
        """The study, for this worker alone, after repairing what a killed writer left."""
        with locked(self.folder / LOCK, wait=True):
            self._repair()
            if self._study is None:
                backend = JournalFileBackend(str(self._path), JournalFileOpenLock(str(self._path)))
                self._study = optuna.create_study(
                    study_name="sweep",
                    storage=JournalStorage(backend),
                    direction=self._direction,
                    pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1),
                    load_if_exists=True,
                )
            yield self._study

    def claim(self, space: Space, budget: int, holding: ExitStack) -> FrozenTrial | None:
        """A dead worker's trial, or else a new one within the budget. ``holding`` owns its lock."""
        with self.study() as study:
            for trial in study.get_trials(states=[TrialState.RUNNING]):
                with suppress(BusyError):
                    holding.enter_context(locked(_claim_path(self.folder, trial.number)))
                    return trial
            number = len(study.get_trials(deepcopy=False))
            if number >= budget:
                return None
            point = space.propose(study, int(digest(self._seed, number), 16) >> 33)
            holding.enter_context(locked(_claim_path(self.folder, number)))
            study.add_trial(
                optuna.trial.create_trial(
                    state=TrialState.RUNNING, params=point, distributions=dict(space.distributions)
                )
            )
            return study.trials[number]

    def should_prune(self, trial: FrozenTrial, value: float, step: int) -> bool:
        """Record an intermediate value, and say whether it is below the other trials' median."""
        with self.study() as study:
            live = optuna.Trial(study, trial._trial_id)
            if step not in study.get_trials(deepcopy=False)[trial.number].intermediate_values:
                live.report(value, step)
            return live.should_prune()

    def finish(self, trial: FrozenTrial, state: TrialState, value: float | None = None) -> None:
        """Record a trial's outcome."""
        with self.study() as study:
            study.tell(trial.number, value, state)

    def _repair(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        Path(f"{self._path}.lock").unlink(missing_ok=True)
        with self._path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            if file.read(1) not in (b"", b"\n"):  # the next write would corrupt a half line
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)


def require_idle(folder: Path) -> None:
    """Raise `BusyError` if a worker is running a trial."""
    for path in (folder / "trials").glob(".claim-*"):
        with locked(path):
            pass


def _claim_path(folder: Path, number: int) -> Path:
    return folder / "trials" / f".claim-{number}"
