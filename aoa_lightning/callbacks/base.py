"""What the learner callbacks share: their rows, their scores and their logging."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from aoa_lightning.errors import InputError
from aoa_lightning.modules.checkpoint import read_checkpoint

Inputs = Literal["features", "embedding"]
Rows = tuple[np.ndarray, np.ndarray]  # x [n, width] and y [n, ...]


class LearnerCallback(Callback):
    """A learner beside a module. Its figures are logged as ``learner/<name>/<metric>``.

    Under DDP every rank holds the same learner, which has seen the rows of all ranks once.
    """

    def __init__(self, name: str, inputs: Inputs, features: str, target: str) -> None:
        if inputs not in ("features", "embedding"):
            raise InputError(f"inputs must be features or embedding, not {inputs!r}")
        self.name = name.replace("/", "-")
        self.inputs, self.features, self.target = inputs, features, target

    @property
    def state_key(self) -> str:
        return f"learner/{self.name}"

    @property
    def trained(self) -> bool:
        """Whether the learner has seen data."""
        raise NotImplementedError

    def score(self, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """The learner's figures on these rows."""
        raise NotImplementedError

    def restore(self, path: Path | str) -> Self:
        """Take the learner from a checkpoint that was written with this callback attached."""
        states = read_checkpoint(Path(path)).get("callbacks", {})
        if self.state_key not in states:
            raise InputError(f"{path} holds no learner named {self.name}")
        self.load_state_dict(states[self.state_key])
        return self

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, self._scores(pl_module, trainer.test_dataloaders, "test"))

    def rows(self, module: LightningModule, batch: Any) -> Rows:
        """Inputs and targets of a batch: a dictionary, or an (x, y) pair.

        Rows with a negative label (unlabelled) or marked ``repeated`` are not learned or scored.
        """
        if not isinstance(batch, Mapping):
            batch = {self.features: batch[0], self.target: batch[1]}
        needed = [self.target, self.features] if self.inputs == "features" else [self.target]
        if missing := [key for key in needed if key not in batch]:
            raise InputError(
                f"learner {self.name} reads {missing[0]!r}, but the batches hold {list(batch)}; "
                "set its features and target"
            )
        x = batch[self.features] if self.inputs == "features" else _embed(module, batch)
        x = torch.view_as_real(x) if x.is_complex() else x
        x, y = x.detach().reshape(len(x), -1).float().cpu(), batch[self.target].cpu()
        used = (
            ~batch["repeated"].cpu()
            if "repeated" in batch
            else torch.ones(len(y), dtype=torch.bool)
        )
        if y.ndim == 1 and not y.is_floating_point():
            used &= y >= 0
        return x[used].numpy(), y[used].numpy()

    def all_rows(self, module: LightningModule, loader: Any) -> Rows:
        """The `rows` of a whole loader, the same on every rank."""
        loader = loader[0] if isinstance(loader, list | tuple) else loader
        whole = hasattr(loader, "columns")  # `Batches` can be read without touching their order
        batches = _in_order(loader) if whole else loader
        x, y = zip(*(self.rows(module, batch) for batch in batches), strict=True)
        rows = np.concatenate(x), np.concatenate(y)
        return rows if whole else gathered(rows)

    def _scores(self, module: LightningModule, loader: Any, split: str) -> dict[str, float]:
        if not self.trained:
            raise InputError(
                f"learner {self.name} has not been trained; attach it to the fit that writes the "
                "checkpoint"
            )
        x, y = self.all_rows(module, loader)
        figures = self.score(x, y) if len(y) else {}
        return {f"{split}_{metric}": value for metric, value in figures.items()}

    def _log(self, module: LightningModule, figures: Mapping[str, float]) -> None:
        module.log_dict(self._named(figures), sync_dist=True)

    def _log_last(self, trainer: Trainer, figures: Mapping[str, float]) -> None:
        """Lightning forbids ``module.log`` once the last epoch has ended."""
        named = self._named(figures)
        trainer.callback_metrics.update({key: torch.tensor(value) for key, value in named.items()})
        for logger in trainer.loggers:
            logger.log_metrics(named, trainer.global_step)

    def _named(self, figures: Mapping[str, float]) -> dict[str, float]:
        return {f"{self.state_key}/{metric}": value for metric, value in figures.items()}


def gathered(rows: Rows) -> Rows:
    """The rows of all ranks, in rank order. A batch that every rank was given counts once."""
    if not dist.is_initialized():
        return rows
    parts: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(parts, rows)
    if all(np.array_equal(parts[0][0], x, equal_nan=True) for x, _ in parts[1:]):
        return parts[0]
    return np.concatenate([x for x, _ in parts]), np.concatenate([y for _, y in parts])


def validates(trainer: Trainer) -> bool:
    """Whether this fit has validation data."""
    return trainer.enable_validation and trainer.val_dataloaders is not None


def _in_order(batches: Any) -> Iterator[dict[str, Tensor]]:
    for start in range(0, batches.rows, batches.batch_size):
        yield batches[np.arange(start, min(start + batches.batch_size, batches.rows))]


def _embed(module: Any, batch: Mapping[str, Tensor]) -> Tensor:
    if not hasattr(module, "embed"):
        raise InputError(f"{type(module).__name__} has no embed(batch); use inputs: features")
    with _evaluating(module), torch.no_grad():
        return module.embed({key: value.to(module.device) for key, value in batch.items()})


@contextmanager
def _evaluating(module: LightningModule) -> Iterator[None]:
    """No dropout, and no change to batch statistics: the module trains as if nobody looked."""
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode
