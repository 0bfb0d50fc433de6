"""One Lightning fit from start or checkpoint to its end, and passes over batches without one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from aoa_lightning.errors import InputError
from aoa_lightning.modules.checkpoint import read_checkpoint, restore
from aoa_lightning.runs import ranks
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import quiet_libraries
from aoa_lightning.runs.hardware import Hardware
from aoa_lightning.runs.monitors import EpochBar, History
from aoa_lightning.runs.resume import LAST, MODEL, Resume


def fit(
    name: str,
    module: LightningModule,
    train: Batches,
    val: Batches | None,
    epochs: int,
    hardware: Hardware,
    resume: Resume,
    history: History,
    callbacks: Sequence[Callback],
) -> None:
    """Leave the module and the callbacks as they are after ``epochs``, alike on every rank."""
    if epochs < 1 or not train.rows:
        raise InputError(f"{name} needs data and epochs; got {train.rows} samples, {epochs} epochs")
    callbacks = [resume, history, EpochBar(name), *callbacks]
    finished = ranks.from_first(lambda: resume.finished(epochs))
    if finished is None:
        quiet_libraries()
        last = resume.folder / LAST
        start = last if ranks.from_first(last.exists) else None
        with _explained(name):
            Trainer(
                **hardware.trainer_arguments(),
                max_epochs=epochs,
                logger=history,
                callbacks=callbacks,
                default_root_dir=resume.folder,
                limit_val_batches=0 if val is None or not val.rows else None,
                num_sanity_val_steps=0,
                use_distributed_sampler=False,
                enable_checkpointing=any(isinstance(other, Checkpoint) for other in callbacks),
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(module.train(), train, val, ckpt_path=start, weights_only=True)
        module.trainer = None  # or copies of the module would carry the Trainer and its data
        module.zero_grad()
        if hardware.distributed:  # each rank has batch statistics of its own
            finished = ranks.from_first(lambda: read_checkpoint(resume.folder / MODEL))
    if finished is not None:
        restore(module, finished)
        for callback in callbacks:
            if state := finished["callbacks"].get(callback.state_key):
                callback.load_state_dict(state)
    module.cpu().eval()


def apply(
    module: LightningModule, batches: Batches, device: torch.device, step: Callable[..., Any]
) -> Any:
    """``step(batch, index)`` over all batches in order, as one CPU tensor or a dict of them."""
    ordered = Batches(batches.columns, batches.batch_size, workers=batches.workers)
    if not ordered.rows:
        raise InputError("there are no samples to predict")
    module.to(device).eval()
    with torch.no_grad():
        parts = [
            _moved(step(_moved(batch, device), index), torch.device("cpu"))
            for index, batch in enumerate(ordered)
        ]
    module.cpu()
    if isinstance(parts[0], Tensor):
        return torch.cat(parts)
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Lightning's refusals of a user's trainer options, callbacks or --resume-anyway."""
    try:
        yield
    except MisconfigurationException as error:
        raise InputError(f"{name} cannot train with these options: {error}") from error
    except RuntimeError as error:
        if str(error).startswith("Early stopping conditioned"):
            raise InputError(f"{name}: {error}") from error
        if str(error).startswith("Error(s) in loading state_dict"):
            raise InputError(f"{name} was saved with another network; pass --restart") from error
        raise


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        return value.to(device)
    return {key: tensor.to(device) for key, tensor in value.items()}
