"""The callback that makes a Lightning fit resume bit for bit, and stop on request."""

import copy
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.trainer.call import _call_callbacks_state_dict
from lightning_utilities.core.apply_func import apply_to_collection

from aoa_lightning.io.digest import digest
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.checkpoint import (
    describe,
    module_checkpoint,
    read_checkpoint,
    write_checkpoint,
)
from aoa_lightning.runs import ranks, signals
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.folder import MODEL

LAST = "last.ckpt"


class Pacer:
    """Decides, alike on all ranks, when to save and when to stop."""

    def __init__(self, every_s: float) -> None:
        self.every_s = every_s
        self.reset()

    def reset(self) -> None:
        """Start the interval again, after a save."""
        self._due = time.monotonic() + self.every_s

    def poll(self) -> tuple[bool, bool]:
        """Whether to save now, and whether to stop after that."""
        due, stop = ranks.any_rank(time.monotonic() >= self._due, signals.requested())
        return due or stop, stop


class Resume(Callback):
    """Ties batches and random numbers to (seed, step, rank), and saves between steps.

    List it before other callbacks. It also shards `Batches` over the ranks, and lets the module
    fit its scalers. ``folder/last.ckpt`` is the ``ckpt_path`` to continue from, and
    ``folder/model.ckpt`` is the module once the fit has ended.

    Args:
        folder: Where the two checkpoints go.
        seed: Seed of the batch order and of torch's generators.
        every_s: Seconds between checkpoints.
        config: The run's configuration, which every checkpoint records.
    """

    def __init__(
        self,
        folder: Path | str,
        seed: int = 0,
        every_s: float = 30.0,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder, self.seed, self.config = Path(folder), seed, config
        self._pacer = Pacer(every_s)
        self._final: dict[str, Any] | None = None

    def finished(self, epochs: float) -> dict[str, Any] | None:
        """The content of ``model.ckpt``, if the fit has had these epochs or has stopped early."""
        if not (self.folder / MODEL).exists():
            return None
        checkpoint = read_checkpoint(self.folder / MODEL)
        done = checkpoint["aoa"]["epochs"] >= epochs or checkpoint["aoa"]["stopped_early"]
        return checkpoint if done else None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._stream = int(digest(self.seed, ranks.rank()), 16) >> 2
        if signals.is_deferred():
            # Lightning's SIGTERM handler exits without saving, and deadlocks ranks out of step.
            trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        if stage == "fit" and isinstance(pl_module, Module):
            train = trainer.fit_loop._data_source.dataloader()
            if isinstance(train, Batches):
                pl_module.prepare_once(train.columns)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._reseed(pl_module, -1)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._distribute(trainer.train_dataloader, pl_module)
        self._seek(trainer, trainer.fit_loop.epoch_loop.batch_progress.current.completed)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._checkpoint(trainer, "epoch_progress")
        self._seek(trainer, 0)
        self._reseed(pl_module, -2 - trainer.current_epoch)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Otherwise Lightning skips the plateau schedulers at the end of a resumed epoch.
        trainer.fit_loop._restarting = False
        if batch_idx and batch_idx % trainer.accumulate_grad_batches == 0:
            self._checkpoint(trainer, "epoch_loop.batch_progress")
        self._reseed(pl_module, trainer.fit_loop.total_batch_idx)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._distribute(trainer.val_dataloaders, pl_module)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._distribute(trainer.test_dataloaders, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # More epochs continue from here: before the best weights return or the module wraps up.
        self._final = copy.deepcopy(_snapshot(trainer))

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["aoa"] = describe(pl_module, self.config)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        loaders = [trainer.train_dataloader, trainer.val_dataloaders, trainer.test_dataloaders]
        apply_to_collection(loaders, Batches, Batches.release)
        if self._final is not None:
            self._write_end(trainer, pl_module, self._final)
            self._final = None

    def _write_end(
        self, trainer: Trainer, pl_module: LightningModule, last: dict[str, Any]
    ) -> None:
        model = module_checkpoint(pl_module, self.config)
        model["aoa"] |= {"epochs": trainer.current_epoch, "stopped_early": trainer.should_stop}
        model["callbacks"] = _call_callbacks_state_dict(trainer)
        if trainer.is_global_zero:
            # In this order, a finished last.ckpt never stands without its model.
            write_checkpoint(self.folder / MODEL, model)
            write_checkpoint(self.folder / LAST, last)

    def _checkpoint(self, trainer: Trainer, counter: str) -> None:
        """Save as of just before this epoch or batch, when every earlier hook has run."""
        save, stop = self._pacer.poll()
        if not save:
            return
        checkpoint = _snapshot(trainer)
        progress = checkpoint["loops"]["fit_loop"][counter]
        progress["total"]["ready"] -= 1
        progress["current"]["ready"] -= 1
        if "is_last_batch" in progress:
            progress["is_last_batch"] = False
        ranks.from_first(lambda: write_checkpoint(self.folder / LAST, checkpoint))
        self._pacer.reset()
        if stop:
            raise signals.Stopped

    def _seek(self, trainer: Trainer, step: int) -> None:
        apply_to_collection(
            trainer.train_dataloader, Batches, Batches.seek, self.seed, trainer.current_epoch, step
        )

    def _distribute(self, loaders: Any, module: LightningModule) -> None:
        apply_to_collection(loaders, Batches, Batches.distribute, module.device)

    def _reseed(self, module: LightningModule, step: int) -> None:
        """``torch.manual_seed`` visits every backend, which costs as much as a small step."""
        seed = abs(self._stream + step)
        torch.default_generator.manual_seed(seed)
        if module.device.type == "cuda":
            torch.cuda.default_generators[module.device.index].manual_seed(seed)


def _snapshot(trainer: Trainer) -> dict[str, Any]:
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)
