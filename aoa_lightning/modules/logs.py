"""Training curves that cost nothing on the steps that no logger would record."""

from lightning.pytorch import LightningModule
from torch import Tensor


def log_sparsely(module: LightningModule, **values: Tensor) -> None:
    """``log_dict`` on every ``log_every_n_steps``-th step: a call costs a small step."""
    trainer = module._trainer
    if trainer is not None and trainer._logger_connector.should_update_logs:
        module.log_dict(values)
