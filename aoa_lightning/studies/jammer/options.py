"""The study's options, and the methods that they name."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from aoa_lightning import continual
from aoa_lightning.errors import InputError

PAPER: dict[str, Any] = {}
INPUTS: dict[str, Any] = {"inputs": "spectra"}
OURS: dict[str, Any] = INPUTS | {"loss": "distance", "symmetry": 0.3, "recolour": True}
HERDING: dict[str, Any] = {"selection": "herding", "ratio": 2.0}

# The model of each method, and its strategies. "los" is replay's minimum of LoS exemplars.
METHODS = {
    "default": (OURS, "replay herding kfac"),
    "default-joint": (OURS, "joint"),
    "replay-spectra": (INPUTS, "replay"),
    "finetune": (PAPER, "finetune"),
    "joint": (PAPER, "joint"),
    "replay": (PAPER, "replay"),
    "replay-los": (PAPER, "replay los"),
    "ewc": (PAPER, "replay ewc"),
    "mas": (PAPER, "replay mas"),
    "distillation": (PAPER, "replay distillation"),
    "der": (PAPER, "der"),
    "physics": (PAPER, "replay los physics"),
    "physics-loss": (PAPER, "replay physics"),
}


class Method(NamedTuple):
    """A name, the arguments of its `DirectionFinder`, its strategies, and its memory's size."""

    name: str
    model: dict[str, Any]
    strategies: dict[str, dict[str, Any]]
    exemplars: int | None


@dataclass
class GateOptions:
    """The line-of-sight gate.

    Args:
        domain: The domain that it is fitted on, counted from 1. The paper's 2 is future data.
        guided: Lead the autoencoder and mixture by power and phase coherence. The paper does not.
        keep: Statistics per antenna that the refitted gate keeps; 22 keeps the first gate.
        threshold: LoS probability above which the physics loss applies.
        epochs: Passes of each autoencoder.
        shap_samples: Snapshots that KernelSHAP explains.
    """

    domain: int = 1
    guided: bool = True
    keep: int = 4
    threshold: float = 0.9
    epochs: int = 20
    shap_samples: int = 64

    def __post_init__(self) -> None:
        _within(1, math.inf, self, "domain epochs shap_samples", "gate.")
        _within(1, 22, self, "keep", "gate.")
        _within(0, 1, self, "threshold", "gate.")


@dataclass
class Options:
    """Jammer direction finding, one domain after another.

    Args:
        methods: Any of default, default-joint, replay-spectra, finetune, joint, replay, replay-los,
            ewc, mas, distillation, der, physics and physics-loss. replay@500 sets one method's
            exemplars. The first is saved as the run's model, and is what aoa tune optimises.
        exemplars: Old snapshots that a memory holds.
        physics_weight: λ, the weight of the physics loss.
        min_los: LoS exemplars in each batch of physics and replay-los.
        strategy_args: More options by strategy, such as {ewc: {weight: 1}}.
        backbone: xception, tsai.<architecture>, or the import path of a class.
        backbone_args: Options of a backbone other than xception.
        width: XceptionTime's filters in its first module.
        pooled_steps: Length to which XceptionTime pools before its head.
        hidden: Width of the perceptron that takes cross-spectra.
        optimizer: adamw with cosine decay, or the paper's sgd with steps.
        lr: Learning rate on the first domain.
        later_lr_factor: Factor on that rate in later domains.
        first_epochs: Passes over the first domain.
        epochs: Passes over each later domain.
        compile_net: Train through torch.compile.
        cross_domain: Also train one model on each whole domain, and test it on all (Table II).
        gate: The line-of-sight gate.
    """

    methods: list[str] = field(default_factory=lambda: ["default", "physics", "replay"])
    exemplars: int = 100
    physics_weight: float = 0.3
    min_los: int = 5
    strategy_args: dict[str, dict[str, Any]] = field(default_factory=dict)
    backbone: str = "xception"
    backbone_args: dict[str, Any] = field(default_factory=dict)
    width: int = 4
    pooled_steps: int = 4
    hidden: int = 128
    optimizer: Literal["adamw", "sgd"] = "adamw"
    lr: float = 0.01
    later_lr_factor: float = 0.5
    first_epochs: int = 5
    epochs: int = 8
    compile_net: bool = False
    cross_domain: bool = True
    gate: GateOptions = field(default_factory=GateOptions)

    def __post_init__(self) -> None:
        _within(0, math.inf, self, "exemplars physics_weight min_los")
        _within(1, math.inf, self, "width pooled_steps hidden first_epochs epochs")
        _within(1e-9, 10, self, "lr later_lr_factor")
        if not self.methods or len(set(self.methods)) < len(self.methods):
            raise InputError(f"methods must name one or more, each once; got {self.methods}")
        continual.build(self.strategy_args)
        for name in self.methods:
            continual.build(self.method(name).strategies)

    def method(self, name: str) -> Method:
        """Look up a name such as ``ewc`` or ``ewc@500``."""
        match = re.fullmatch(r"([a-z-]+)(?:@(\d{1,9}))?", name)
        if not match or match[1] not in METHODS:
            raise InputError(f"unknown method {name!r}; use {', '.join(METHODS)}, or replay@500")
        recipe, words = METHODS[match[1]][0], METHODS[match[1]][1].split()
        exemplars = int(match[2] or self.exemplars)
        memory: dict[str, Any] = {
            "capacity": exemplars,
            "ratio": 0.25,
            "min_los": self.min_los if "los" in words else 0,
        } | (HERDING if "herding" in words else {})
        given = {"replay": memory, "der": memory, "physics": {"weight": self.physics_weight}}
        strategies: dict[str, dict[str, Any]] = {
            word: given.get(word, {}) | self.strategy_args.get(word, {})
            for word in words
            if word in continual.STRATEGIES
        }
        sizes = [spec["capacity"] for spec in strategies.values() if "capacity" in spec]
        if match[2] and not sizes:
            raise InputError(f"method {match[1]} keeps no exemplars; leave out @{match[2]}")
        return Method(name, self._shared() | recipe, strategies, sizes[0] if sizes else None)

    def _shared(self) -> dict[str, Any]:
        sizes = {"width": self.width, "pooled_steps": self.pooled_steps}
        arguments = (sizes if self.backbone == "xception" else {}) | self.backbone_args
        names = "backbone", "hidden", "optimizer", "lr", "later_lr_factor", "compile_net"
        return {name: getattr(self, name) for name in names} | {"backbone_args": arguments}


def _within(lowest: float, highest: float, options: object, names: str, prefix: str = "") -> None:
    for name in names.split():
        value = getattr(options, name)
        if not (lowest <= value <= highest and math.isfinite(value)):
            limits = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
            raise InputError(f"{prefix}{name} must be {limits}, not {value}")
