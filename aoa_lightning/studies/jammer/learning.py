"""Training the methods through the domains, and Table II's models on one domain each."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io.digest import digest
from aoa_lightning.modules.jammer import DirectionFinder, batch_rows
from aoa_lightning.networks import direction
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.jammer.options import Method, Options


class Outcome(NamedTuple):
    """What a method predicts at the end, ``[N, 7]``, for validation and test rows (else NaN).

    ``history[i, j]`` is its azimuth error on domain j after learning domain i.
    """

    outputs: Tensor
    history: np.ndarray | None = None
    exemplars: int | None = None


@dataclass
class Lessons:
    """A data set's domains as resumable fits. ``los [N]`` is the gate's mask."""

    run: Run
    data: JammerDataModule
    los: np.ndarray
    _first: dict[str, DirectionFinder] = field(default_factory=dict)

    def columns(self, domain: str | None, whole: bool = False) -> dict[str, Any]:
        """Training rows with their mask."""
        rows = self.data.rows("train", domain, whole)
        return self.data.columns(rows) | {"los": torch.from_numpy(self.los[rows])}

    def first(self, method: Method, epochs: int) -> DirectionFinder:
        """The model after the first domain. Methods that cannot differ yet share one."""
        start, key = _start(method)
        if key not in self._first:
            name = f"first domain, {method.model.get('inputs', 'iq')} {key[:4]}"
            self._first[key] = self.alone(name, start, self.columns(self.data.domains[0]), epochs)
        return self._first[key].switched(method.strategies)

    def alone(
        self, name: str, method: Method, columns: dict[str, Any], epochs: int
    ) -> DirectionFinder:
        """A fresh model trained on some rows."""
        arguments = self.data.model_args() | method.model
        arguments["strategies"] = method.strategies
        batches = Batches(columns, self.data.batch_size, shuffle=True)
        return self.run.fit(name, lambda: DirectionFinder(**arguments), batches, epochs=epochs)

    def learn(self, name: str, model: DirectionFinder, domain: str, epochs: int) -> DirectionFinder:
        """Continue on one more domain, and remember it."""
        batches = Batches(model.training_set(self.columns(domain)), self.data.batch_size, True)
        trained = self.run.fit(
            f"{name}, {domain}", lambda: copy.deepcopy(model), batches, epochs=epochs
        )
        return self.remember(name, trained, domain)

    def remember(self, name: str, model: DirectionFinder, domain: str) -> DirectionFinder:
        """Let the strategies take their exemplars, importances or teacher."""

        def state() -> dict[str, Tensor]:
            placed = copy.deepcopy(model).to(self.run.hardware.device)
            return placed.consolidated(self.columns(domain), self.run.seed).cpu().state_dict()

        result = copy.deepcopy(model)
        result.load_state_dict(self.run.stage(f"{name}, remember {domain}", state))
        return result


def _start(method: Method) -> tuple[Method, str]:
    """The method with only the strategy that acts on a first domain, and a digest of that."""
    active = {name: spec for name, spec in method.strategies.items() if name == "physics"}
    return method._replace(strategies=active), digest(method.model, active)


def train_all(lessons: Lessons, options: Options) -> tuple[dict[str, Outcome], np.ndarray | None]:
    """Each method's outcome, and Table II's errors ``[trained on, tested on, 3]`` if wanted."""
    methods = [options.method(name) for name in options.methods]
    slow_first = sorted(methods, key=lambda method: method.model.get("inputs") == "spectra")
    alone = lessons.data.domains if options.cross_domain else []
    shared = [options.method("finetune")] if alone and _first_is_whole(lessons.data) else []
    starts = {_start(method)[1]: method for method in (*shared, *slow_first)}
    tasks: Sequence[Any] = [
        partial(lessons.first, m, options.first_epochs) for m in starts.values()
    ]
    side_by_side(lessons.run, "first domain", tasks)

    tasks = [partial(train_method, lessons, method, options) for method in slow_first]
    tasks += [partial(train_alone, lessons, domain, options) for domain in alone]
    done: list[Any] = side_by_side(lessons.run, "later domains", tasks)
    outcomes = {method.name: done[slow_first.index(method)] for method in methods}
    return outcomes, np.array(done[len(methods) :]) if alone else None


def train_method(lessons: Lessons, method: Method, options: Options) -> Outcome:
    """Learn all domains in turn, and save the final model."""
    run, data = lessons.run, lessons.data
    first = lessons.first(method, options.first_epochs)

    def through_domains() -> tuple[dict[str, Tensor], Tensor, np.ndarray]:
        model, history = lessons.remember(method.name, first, data.domains[0]), []
        for domain in data.domains:
            if domain != data.domains[0]:
                model = lessons.learn(method.name, model, domain, options.epochs)
            rows = held_out(data) if domain == data.domains[-1] else data.rows("test")
            outputs = outputs_of(run, data, model, rows)
            history.append(domain_errors(data, outputs)[:, 1])
        return model.state_dict(), outputs, np.array(history)

    state, outputs, history = run.stage(method.name, through_domains)
    first.load_state_dict(state)
    run.save_module("model" if method.name == options.methods[0] else method.name, first)
    return Outcome(outputs, history, method.exemplars)


def train_alone(lessons: Lessons, domain: str, options: Options) -> np.ndarray:
    """Errors ``[tested on, 3]`` of the paper's model trained on one whole domain."""
    run, data, method = lessons.run, lessons.data, options.method("finetune")
    shared = domain == data.domains[0] and _first_is_whole(data)
    first = lessons.first(method, options.first_epochs) if shared else None

    def errors() -> np.ndarray:
        model = first or lessons.alone(
            f"{domain} alone", method, lessons.columns(domain, whole=True), options.first_epochs
        )
        outputs = outputs_of(run, data, model, data.rows("test", whole=True))
        return domain_errors(data, outputs, whole=True)

    return run.stage(f"only {domain}", errors)


def _first_is_whole(data: JammerDataModule) -> bool:
    return bool(data.labels.stream[data.rows("train", data.domains[0], whole=True)].all())


def held_out(data: JammerDataModule) -> np.ndarray:
    """All rows that the report scores."""
    return np.union1d(data.rows("val"), data.rows("test", whole=True))


def outputs_of(
    run: Run, data: JammerDataModule, model: DirectionFinder, rows: np.ndarray
) -> Tensor:
    """``[N, 7]``, NaN outside ``rows``."""
    size = batch_rows(len(data.elements_m), data.samples)
    outputs = run.predict(model, Batches(data.columns(rows), size))
    if not outputs.isfinite().all():
        raise InputError("training diverged: the predictions are not finite; lower lr")
    return torch.full_like(data.targets, torch.nan).index_put_((torch.from_numpy(rows),), outputs)


def domain_errors(
    data: JammerDataModule, outputs: Tensor, part: str = "test", whole: bool = False
) -> np.ndarray:
    """Mean position, azimuth and elevation error in each domain, ``[domains, 3]``."""
    parts = (data.rows(part, domain, whole) for domain in data.domains)
    errors = (direction.errors(outputs[rows], data.targets[rows]) for rows in parts)
    return np.array([some.double().mean(0).numpy() for some in errors])
