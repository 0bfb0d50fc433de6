"""Training the methods through the domains, and the baselines beside them."""

import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aoa_lightning import doa
from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io.digest import digest
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks import direction
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import say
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

    def columns(self, domain: str | None, whole: bool = False) -> dict[str, Tensor]:
        """Training rows with their mask."""
        rows = self.data.rows("train", domain, whole)
        return self.data.columns(rows) | {"los": torch.from_numpy(self.los[rows])}

    def first(self, method: Method, epochs: int) -> DirectionFinder:
        """The model after the first domain. Methods that cannot differ yet share one."""
        active = {name: spec for name, spec in method.strategies.items() if name == "physics"}
        key = digest(method.model, active)
        if key not in self._first:
            name = f"first domain, {method.model.get('inputs', 'iq')} {key[:4]}"
            start = method._replace(strategies=active)
            self._first[key] = self.alone(name, start, self.columns(self.data.domains[0]), epochs)
        return self._first[key].switched(method.strategies)

    def alone(
        self, name: str, method: Method, columns: dict[str, Tensor], epochs: int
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

    def outputs(self, model: DirectionFinder, rows: np.ndarray) -> Tensor:
        """``[N, 7]``, NaN outside ``rows``."""
        filled = torch.full_like(self.data.targets, torch.nan)
        filled[rows] = self.run.predict(model, Batches(self.data.columns(rows), 256))
        if not filled[rows].isfinite().all():
            raise InputError("training diverged: the predictions are not finite; lower lr")
        return filled


def domain_errors(
    data: JammerDataModule, outputs: Tensor, part: str = "test", whole: bool = False
) -> np.ndarray:
    """Mean position, azimuth and elevation error in each domain, ``[domains, 3]``."""
    errors = direction.errors(outputs, data.targets).double().numpy()
    return np.array([errors[data.rows(part, name, whole)].mean(0) for name in data.domains])


def train_method(lessons: Lessons, method: Method, options: Options) -> Outcome:
    """Learn all domains in turn, and save the final model."""
    data, history = lessons.data, []
    model = lessons.first(method, options.first_epochs)
    for domain in data.domains:
        if domain == data.domains[0]:
            model = lessons.remember(method.name, model, domain)
        else:
            model = lessons.learn(method.name, model, domain, options.epochs)
        rows = _held_out(data) if domain == data.domains[-1] else data.rows("test")
        outputs = lessons.outputs(model, rows)
        history.append(domain_errors(data, outputs)[:, 1])
    lessons.run.save_module("model" if method.name == options.methods[0] else method.name, model)
    return Outcome(outputs, np.array(history), method.exemplars)


def cross_domain(lessons: Lessons, options: Options) -> np.ndarray:
    """Errors ``[trained on, tested on, 3]`` of the paper's model, on whole domains."""
    data, method, table = lessons.data, options.method("finetune"), []
    for domain in data.domains:
        columns = lessons.columns(domain, whole=True)
        if domain == data.domains[0] and len(columns["x"]) == len(data.rows("train", domain)):
            model = lessons.first(method, options.first_epochs)
        else:
            model = lessons.alone(f"{domain} alone", method, columns, options.first_epochs)
        outputs = lessons.outputs(model, data.rows("test", whole=True))
        table.append(domain_errors(data, outputs, whole=True))
    return np.array(table)


def constant(data: JammerDataModule) -> Outcome:
    """Each domain's mean training target. Unlike the networks, it is told the domain."""
    outputs = torch.full_like(data.targets, torch.nan)
    for domain in data.domains:
        outputs[data.labels.domain == domain] = data.targets[data.rows("train", domain)].mean(0)
    return Outcome(outputs)


def music(lessons: Lessons) -> Outcome | None:
    """2-D MUSIC for one source, calibrated on the first domain. It gives no position."""
    data, rows = lessons.data, _held_out(lessons.data)
    train = lessons.columns(data.domains[0])
    calibrator = DirectionFinder(**data.model_args(), inputs="spectra")
    calibrator.prepare_once(train)
    side = (-90.0, 0.0) if train["y"][:, 5].mean() < 0 else (0.0, 90.0)
    flat = np.ptp(np.array(data.elements_m)[:, 2]) == 0
    try:
        array = doa.Array(data.elements_m, data.carrier_hz, elevation_deg=side if flat else None)
    except InputError as error:
        say(f"MUSIC is left out: {error}")
        return None
    gains = torch.view_as_complex(calibrator.gains * calibrator.amplitude).numpy()
    estimate = doa.music(doa.covariance(data.recording[0][rows] / gains[:, None]), array)
    elevation = (
        estimate.angles_deg * np.nan if estimate.elevation_deg is None else estimate.elevation_deg
    )
    # An invalid estimate counts as 0°, so that failures are not left out of the mean.
    angles = (torch.tensor(angle[:, 0]).nan_to_num() for angle in (estimate.angles_deg, elevation))
    outputs = torch.full_like(data.targets, torch.nan)
    outputs[rows] = direction.encode(outputs[rows, :3], *angles).float()
    return Outcome(outputs)


def _held_out(data: JammerDataModule) -> np.ndarray:
    return np.union1d(data.rows("val"), data.rows("test", whole=True))
