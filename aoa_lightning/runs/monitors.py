"""What watches a fit: its logged curves, its best weights and its progress bar."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger

from aoa_lightning.errors import InputError
from aoa_lightning.runs.console import progress

Point = tuple[str, int, float]  # curve name, step, value


class History(Logger, Callback):
    """A logger whose points are part of the checkpoint, so resuming loses and repeats none."""

    def __init__(self, publish: Callable[[Mapping[str, float], int], None]) -> None:
        super().__init__()
        self.points: list[Point] = []
        self._publish = publish

    @property
    def name(self) -> str:
        return "history"

    @property
    def version(self) -> int:
        return 0

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run's ``config.yaml`` has them."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {name: float(value) for name, value in metrics.items() if name != "epoch"}
        self.points += [(name, int(step or 0), value) for name, value in values.items()]
        self._publish(values, int(step or 0))

    def state_dict(self) -> dict[str, Any]:
        return {"points": self.points}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.points = state_dict["points"]


class KeepBest(Callback):
    """Ends a fit on the weights that validated best, and stops it after ``patience`` worse ones."""

    def __init__(self, monitor: str, mode: str, patience: int | None) -> None:
        self.monitor, self.patience = monitor, math.inf if patience is None else patience
        self.sign = {"min": 1, "max": -1}[mode]
        self.best: dict[str, Any] = {"loss": math.inf, "weights": None, "waited": 0}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.monitor not in trainer.callback_metrics:
            logged = ", ".join(trainer.callback_metrics) or "nothing"
            raise InputError(f"cannot monitor {self.monitor!r}: the module logs {logged}")
        value = trainer.callback_metrics[self.monitor].float()
        loss = self.sign * float(trainer.strategy.reduce(value.clone()))
        if loss < self.best["loss"]:
            weights = copy.deepcopy(pl_module.state_dict())
            self.best = {"loss": loss, "weights": weights, "waited": 0}
        else:
            self.best["waited"] += 1
            trainer.should_stop |= self.best["waited"] >= self.patience

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.best["weights"] is not None:
            pl_module.load_state_dict(self.best["weights"])
        elif self.best["waited"]:
            raise InputError(f"{self.monitor} was never finite; lower the learning rate")

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict


class EpochBar(Callback):
    """One progress bar for a whole fit."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress(self.name, trainer.max_epochs, trainer.current_epoch, "epoch")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
