"""The base of every module: preprocessing that travels with the weights, and fine-tuning."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from aoa_lightning.errors import InputError


class Module(LightningModule):
    """A LightningModule over dictionary batches, whose hyperparameters are plain values.

    Attributes:
        head: The layer or layers whose size follows the ``classes`` hyperparameter.
        error_name: What `errors` measures, with its unit.
        frozen: Layers that do not train, by dotted name.
        rate_factors: Learning-rate factors of layers, by dotted name.
    """

    head: ClassVar[str | tuple[str, ...]] = ()
    error_name: ClassVar[str] = "error"
    prepared: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prepared", torch.tensor(False))
        self.frozen: tuple[str, ...] = ()
        self.rate_factors: dict[str, float] = {}

    def prepare(self, columns: Mapping[str, Any]) -> None:
        """Fit scalers, held as buffers, on training columns. Called once in a module's life."""

    def prepare_once(self, columns: Mapping[str, Any]) -> None:
        """Call `prepare` unless these weights already have their preprocessing."""
        if not self.prepared:
            with torch.no_grad():
                self.prepare(columns)
            self.prepared.fill_(True)

    def errors(self, batch: dict[str, Tensor]) -> Tensor:
        """The error of each sample, ``[batch]``."""
        raise InputError(f"{type(self).__name__} defines no errors(batch), so it cannot be scored")

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        """The representation that learner callbacks can use, ``[batch, width]``."""
        raise InputError(f"{type(self).__name__} has no embedding; learn from the features instead")

    def restrain(self, freeze: Iterable[str] = (), slow: Mapping[str, float] | None = None) -> None:
        """Freeze some layers, their batch statistics included, and scale others' learning rates."""
        self.frozen, self.rate_factors = tuple(freeze), dict(slow or {})
        layers = [name for name, layer in self.named_modules() if name and list(layer.parameters())]
        for name in (*self.frozen, *self.rate_factors):
            if name not in layers:
                known = ", ".join(layer for layer in layers if layer.count(".") < 3)
                raise InputError(f"{type(self).__name__} has no layer {name!r}; it has {known}")
        if min(self.rate_factors.values(), default=0) < 0:
            raise InputError(f"learning-rate factors must not be negative; got {self.rate_factors}")
        for name in self.frozen:
            self.get_submodule(name).requires_grad_(False)
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError(f"freezing {', '.join(self.frozen)} leaves nothing to train")

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self.frozen:
            self.get_submodule(name).eval()
        return self

    def parameter_groups(self, lr: float, part: nn.Module | None = None) -> list[dict[str, Any]]:
        """Optimiser groups for this module or one ``part``, at the rates that `restrain` set."""
        if not lr >= 0:  # torch checks only an optimiser's default rate
            raise InputError(f"lr must not be negative; got {lr}")
        factors = {
            parameter: self.rate_factors[name]
            for name in sorted(self.rate_factors, key=len)
            for parameter in self.get_submodule(name).parameters()
        }
        groups: dict[float, list[nn.Parameter]] = {}
        for parameter in (self if part is None else part).parameters():
            groups.setdefault(factors.get(parameter, 1.0), []).append(parameter)
        return [{"params": group, "lr": lr * factor} for factor, group in groups.items()]
