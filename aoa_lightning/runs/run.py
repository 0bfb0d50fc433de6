"""The resumable steps that a study is made of."""

import copy
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule

from aoa_lightning.errors import InputError
from aoa_lightning.io.atomic import atomic
from aoa_lightning.io.digest import digest
from aoa_lightning.modules.checkpoint import module_checkpoint, write_checkpoint
from aoa_lightning.runs import fitting, ranks, signals
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.changes import budgets
from aoa_lightning.runs.console import progress, say
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.monitors import History, KeepBest, Point
from aoa_lightning.runs.resume import Pacer, Resume
from aoa_lightning.runs.study import Direction

if TYPE_CHECKING:
    import optuna

Watcher = Callable[[Mapping[str, float], int], None]


class Run:
    """A run folder at work. Each step has a unique name, and is done at most once.

    When an epoch or trial budget grows, the fit or tuning study continues, and whatever may have
    used its result is done again: every later fit and study, and every stage and loop.

    Args:
        folder: The run folder. Steps keep their progress in its ``resume`` folder.
        seed: The run's seed. Each step derives its own from this and its name.
        config: The complete configuration.
        hardware: Where networks train.
        callbacks: Copied into every fit.
        watchers: Called with each logged point, as ``watcher(values, step)``.
    """

    def __init__(
        self,
        folder: Path,
        seed: int = 0,
        config: Mapping[str, Any] | None = None,
        hardware: Hardware | None = None,
        callbacks: Sequence[Callback] = (),
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self.folder, self.seed, self.config = Path(folder), seed, dict(config or {})
        self.hardware = hardware or Hardware(TrainerOptions())
        self.callbacks, self.watchers = callbacks, watchers
        self.history: list[Point] = []
        self._budgets = digest(budgets(self.config))
        self._upstream = ""  # digest of the budgets spent so far
        self._names: set[str] = set()

    def stage[T](self, name: str, compute: Callable[[], T]) -> T:
        """``compute()``, or its stored result. Other steps may run inside it."""
        with self._step(name, self._budgets) as path:
            stored = self._load(path)
            if stored is None:
                say(f"· {name}")
                mark = len(self.history)
                stored = (compute(), self.history[mark:], self._upstream)
                self._store(path, stored)
            else:
                self.history += stored[1]
            self._upstream = stored[2]
            return stored[0]

    def loop[T](
        self, name: str, start: Callable[[], T], step: Callable[[T, int], object], count: int
    ) -> T:
        """``step(state, i)`` for i below ``count`` on ``state = start()``, saved now and then.

        The state holds whatever the steps change, their random generators included.
        """
        with self._step(name, self._budgets) as path:
            return self._iterate(name, path, start, step, count)

    def tune(
        self,
        name: str,
        objective: Callable[["optuna.Trial"], float],
        trials: int,
        direction: Direction = "maximize",
        independent: bool = False,
        first: Sequence[Mapping[str, Any]] = (),
    ) -> "optuna.Study":
        """A seeded Optuna study that starts with the parameters in ``first``.

        ``independent`` promises that the objective uses no earlier fit or study, so that its trials
        are kept when those get a larger budget.
        """
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)

        def start() -> optuna.Study:
            study = optuna.create_study(study_name=name, direction=direction)
            for parameters in first:
                study.enqueue_trial(dict(parameters))
            return study

        def step(study: optuna.Study, index: int) -> None:
            study.sampler = optuna.samplers.TPESampler(seed=self.seed_for(name, index))
            study.optimize(objective, n_trials=1)
            if (value := study.get_trials(deepcopy=False)[index].value) is not None:
                self.log({f"{name}/objective": value}, index)

        with self._step(name, "" if independent else self._upstream) as path:
            study = self._iterate(name, path, start, step, trials)
        self._upstream = digest(self._upstream, trials)
        return study

    def fit[M: LightningModule](
        self,
        name: str,
        build: Callable[[], M],
        train: Batches,
        val: Batches | None = None,
        *,
        epochs: int,
        monitor: str | None = None,
        mode: Literal["min", "max"] = "min",
        patience: int | None = None,
        callbacks: Sequence[Callback] = (),
        independent: bool = False,
    ) -> M:
        """Train ``build()``, and return it on the CPU in eval mode.

        With ``monitor`` it ends on the best validated weights. ``independent`` is as in `tune`.
        """
        with self._step(name, "" if independent else self._upstream) as path:
            every_s = self.hardware.options.checkpoint_every_s
            resume = Resume(path, self.seed_for(name), every_s, self.config)
            history = History(lambda values, step: self._publish(values, step, f"{name}/"))
            best = [KeepBest(monitor, mode, patience)] if monitor and val is not None else []
            others = [*best, *callbacks, *copy.deepcopy(self.callbacks)]
            module = build()
            fitting.fit(name, module, train, val, epochs, self.hardware, resume, history, others)
        self.history += [(f"{name}/{key}", step, value) for key, step, value in history.points]
        self._upstream = digest(self._upstream, epochs)
        return module

    def predict(self, module: LightningModule, batches: Batches) -> Any:
        """The module's ``predict_step`` over all batches, joined on the CPU."""
        return fitting.apply(module, batches, self.hardware.device, module.predict_step)

    def log(self, values: Mapping[str, float], step: int = 0) -> None:
        """Add points to the curves in ``history.csv`` and W&B."""
        self.history += [(name, step, float(value)) for name, value in values.items()]
        self._publish(values, step)

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """A path to write to, which then becomes ``folder/name``. Only rank 0's is kept."""
        if ranks.rank() == 0:
            with atomic(self.folder / name) as partial:
                yield partial
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch, Path(name).name)

    def save_module(self, name: str, module: LightningModule) -> None:
        """Write ``models/<name>.ckpt``."""
        checkpoint = module_checkpoint(module, self.config)
        ranks.from_first(lambda: write_checkpoint(self.folder / f"models/{name}.ckpt", checkpoint))

    def seed_for(self, *keys: object) -> int:
        """A 31-bit seed of its own for each combination of keys."""
        return int(digest(self.seed, *keys), 16) >> 33

    @contextmanager
    def _step(self, name: str, depends_on: str) -> Iterator[Path]:
        """Yield the step's storage. Skipping a done step leaves torch's generator as running it."""
        if name in self._names:
            raise ValueError(f"two steps of this run are named {name!r}")
        self._names.add(name)
        if ranks.any_rank(signals.requested())[0]:
            raise signals.Stopped
        torch.default_generator.manual_seed(self.seed_for(name))
        readable = re.sub(r"[^\w-]+", "-", name, flags=re.ASCII)[:60]
        yield self.folder / "resume" / f"{readable}-{digest(name, depends_on)}"
        torch.default_generator.manual_seed(self.seed_for(name, "after"))

    def _iterate[T](
        self,
        name: str,
        path: Path,
        start: Callable[[], T],
        step: Callable[[T, int], object],
        count: int,
    ) -> T:
        state, points, done = self._load(path) or (start(), [], 0)
        mark = len(self.history)
        self.history += points
        pacer = Pacer(self.hardware.options.checkpoint_every_s)
        with progress(name, count, done) as bar:
            for index in range(done, count):
                step(state, index)
                bar.update()
                save, stop = pacer.poll()
                if save or index == count - 1:
                    self._store(path, (state, self.history[mark:], index + 1))
                    pacer.reset()
                if stop:
                    raise signals.Stopped
        return state

    def _publish(self, values: Mapping[str, float], step: int, prefix: str = "") -> None:
        for watcher in self.watchers:
            watcher({prefix + name: value for name, value in values.items()}, step)

    @staticmethod
    def _load(path: Path) -> Any:
        content = ranks.from_first(lambda: path.read_bytes() if path.exists() else None)
        try:
            return None if content is None else pickle.loads(content)
        except Exception as error:  # a class that has moved, or a library's new version
            raise InputError(f"cannot continue from {path} ({error}); pass --restart") from error

    @staticmethod
    def _store(path: Path, value: object) -> None:
        def write() -> None:
            with atomic(path) as partial, partial.open("wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

        ranks.from_first(write)
