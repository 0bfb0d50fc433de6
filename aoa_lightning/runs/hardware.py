"""The ``trainer`` options: devices, precision, and the processes of a DDP job."""

import os
from dataclasses import dataclass
from typing import Any, Literal

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import DDPStrategy

from aoa_lightning.errors import InputError


@dataclass
class TrainerOptions:
    """How every network of a run is trained.

    Args:
        accelerator: auto takes a GPU if there is one.
        devices: Processes per node. By default srun's or torchrun's number, else 1.
        num_nodes: By default srun's or torchrun's number, else 1.
        precision: Lightning's precision.
        gradient_clip_val: Largest gradient norm.
        log_every_n_steps: Steps between points of a training curve.
        checkpoint_every_s: Seconds between checkpoints within a fit, stream or tuning study.
    """

    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: int | None = None
    num_nodes: int | None = None
    precision: Literal["32-true", "bf16-mixed", "16-mixed"] = "32-true"
    gradient_clip_val: float | None = None
    log_every_n_steps: int = 50
    checkpoint_every_s: float = 30.0

    def __post_init__(self) -> None:
        for name in ("devices", "num_nodes", "log_every_n_steps", "gradient_clip_val"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise InputError(f"trainer.{name} must be above 0; got {value}")


class Hardware:
    """Where this process trains."""

    def __init__(self, options: TrainerOptions) -> None:
        self.options = options
        if options.accelerator == "cuda" and not torch.cuda.is_available():
            raise InputError("trainer.accelerator is cuda, but torch finds no GPU; use auto or cpu")
        on_gpu = options.accelerator != "cpu" and torch.cuda.is_available()
        self.accelerator = "cuda" if on_gpu else "cpu"
        self.nodes = options.num_nodes or _launched("GROUP_WORLD_SIZE", "SLURM_STEP_NUM_NODES")
        processes = _launched("WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
        self.devices = options.devices or max(1, processes // self.nodes)
        self.distributed = self.nodes * self.devices > 1
        if self.nodes > 1 and processes == 1:  # it would wait half an hour for the other nodes
            raise InputError(f"trainer.num_nodes={self.nodes} needs srun or torchrun to start them")

    @property
    def device(self) -> torch.device:
        """This rank's device."""
        return torch.device(self.accelerator)

    def launch(self) -> None:
        """Start or join the other ranks. They stay together for all stages of the run."""
        if self.distributed and not torch.distributed.is_initialized():
            try:
                Fabric(**self._placement(), strategy="ddp").launch()
            except (ValueError, MisconfigurationException) as error:
                raise InputError(str(error)) from error

    def trainer_arguments(self) -> dict[str, Any]:
        """Arguments of a new Lightning Trainer."""
        return self._placement() | {
            # A GAN's step, or a loss without one head, leaves parameters unused.
            "strategy": DDPStrategy(find_unused_parameters=True) if self.distributed else "auto",
            "precision": self.options.precision,
            "gradient_clip_val": self.options.gradient_clip_val,
            "log_every_n_steps": self.options.log_every_n_steps,
        }

    def _placement(self) -> dict[str, Any]:
        environment: Any = LightningEnvironment()
        if self.distributed and TorchElasticEnvironment.detect():
            environment = TorchElasticEnvironment()
        elif self.distributed and _launched("SLURM_STEP_NUM_TASKS") > 1:
            environment = SLURMEnvironment(auto_requeue=False)
        return {
            "accelerator": self.accelerator,
            "devices": self.devices,
            "num_nodes": self.nodes,
            "plugins": [environment],
        }


def _launched(*variables: str) -> int:
    return next((int(os.environ[name]) for name in variables if name in os.environ), 1)
