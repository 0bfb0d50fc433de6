"""Strategies against forgetting. They compose, and serve regression and classification alike."""

from collections.abc import Mapping
from typing import Any

from aoa_lightning.continual.der import DarkReplay
from aoa_lightning.continual.distillation import Distillation
from aoa_lightning.continual.ewc import EWC
from aoa_lightning.continual.joint import Joint
from aoa_lightning.continual.kfac import KroneckerEWC
from aoa_lightning.continual.mas import MAS
from aoa_lightning.continual.physics import Physics
from aoa_lightning.continual.replay import Replay
from aoa_lightning.continual.strategy import Learner, Strategy
from aoa_lightning.errors import InputError

__all__ = ["STRATEGIES", "Learner", "Specs", "Strategy", "build"]

STRATEGIES: dict[str, type[Strategy]] = {
    "finetune": Strategy,
    "joint": Joint,
    "replay": Replay,
    "der": DarkReplay,
    "ewc": EWC,
    "kfac": KroneckerEWC,
    "mas": MAS,
    "distillation": Distillation,
    "physics": Physics,
}

Specs = Mapping[str, Mapping[str, Any]]
"""Strategy names and their options, such as ``{"replay": {"capacity": 500}, "ewc": {}}``."""


def build(specs: Specs) -> dict[str, Strategy]:
    """Make the named strategies."""
    strategies = {}
    for name, options in specs.items():
        if name not in STRATEGIES:
            raise InputError(f"unknown strategy {name!r}; choose from {', '.join(STRATEGIES)}")
        try:
            strategies[name] = STRATEGIES[name](**(options or {}))
        except (TypeError, InputError) as error:
            raise InputError(f"bad option for strategy {name}: {error}") from error
    return strategies
