"""The protocol between a model and the strategies that keep it from forgetting."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn

from aoa_lightning.errors import InputError

Batch = dict[str, Tensor]
Columns = Mapping[str, Any]
"""A whole data set, inputs under "x": tensors, or anything that an index array selects rows of."""


class Learner(Protocol):
    """What a strategy may ask of a model, which is an ``nn.Module``."""

    classifies: bool

    def __call__(self, x: Tensor) -> Tensor:
        """Outputs ``[B, K]``: logits or coordinates."""

    def losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        """The supervised loss of each sample, ``[B]``."""

    def exemplar_space(self, batch: Batch) -> Tensor:
        """Points ``[B, D]`` that a memory should represent well."""

    @property
    def device(self) -> torch.device: ...
    def named_parameters(self) -> Iterator[tuple[str, nn.Parameter]]: ...
    def named_buffers(self) -> Iterator[tuple[str, Tensor]]: ...
    def named_modules(self) -> Iterator[tuple[str, nn.Module]]: ...


class Strategy(nn.Module):
    """Four hooks that do nothing, which is plain fine-tuning.

    ``state`` holds all that a strategy remembers. It follows the model to its device and into its
    ``state_dict``, and only `consolidate` changes it. So it is constant while a domain trains,
    equal on all ranks, and exact after a resume. `extend` draws from torch's global generator.
    """

    needs_samples = False
    """Whether `consolidate` reads its columns."""

    def __init__(self) -> None:
        super().__init__()
        self.state: dict[str, Tensor] = {}

    def training_set(self, columns: Columns) -> Columns:
        """The rows to train on, given those of the new domain."""
        return columns

    def extend(self, batch: Batch) -> Batch:
        """Append rows. The supervised loss is the sum of ``batch["weight"]`` times each row's."""
        return batch

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        """A term to add to the loss."""
        return 0.0

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        """Remember a domain that ``model``, now in eval mode, has just learned."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.state = {name: fn(value) for name, value in self.state.items()}
        return super()._apply(fn, recurse)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: value for name, value in self.state.items()})

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any) -> None:
        devices = {name: value.device for name, value in self.state.items()}
        found = {k.removeprefix(prefix): v for k, v in state_dict.items() if k.startswith(prefix)}
        self.state = {k: v.to(devices.get(k, v.device), copy=True) for k, v in found.items()}


def at_least(lowest: float, **options: float) -> None:
    """Refuse options that are not finite numbers from ``lowest`` up."""
    for name, value in options.items():
        if not (isinstance(value, int | float) and lowest <= value < math.inf):
            raise InputError(f"{name} must be a number of at least {lowest}, not {value!r}")


def take(columns: Columns, rows: Tensor, device: torch.device) -> Batch:
    """Copy some rows of every column to a device."""
    index = rows.cpu().numpy()
    return {name: torch.as_tensor(column[index]).to(device) for name, column in columns.items()}


def whole(columns: Columns, device: torch.device) -> Batch:
    """Copy all rows to a device."""
    return take(columns, torch.arange(len(columns["x"])), device)


def chunks(columns: Columns, device: torch.device, size: int = 256) -> Iterator[Batch]:
    """All rows, in order."""
    return (take(columns, rows, device) for rows in torch.arange(len(columns["x"])).split(size))


def join(first: Batch, second: Batch) -> Batch:
    """Stack two batches. A column that one of them lacks is zero there."""
    if first["x"].shape[1:] != second["x"].shape[1:]:
        shapes = " and ".join(str(tuple(part["x"].shape[1:])) for part in (first, second))
        raise InputError(
            f"remembered and new inputs differ in shape ({shapes}); "
            "give the data the shape that the model was trained on"
        )

    def filled(part: Batch, name: str, like: Tensor) -> Tensor:
        return part[name] if name in part else like.new_zeros(len(part["x"]), *like.shape[1:])

    return {
        name: torch.cat([filled(first, name, like), filled(second, name, like)])
        for name, like in (first | second).items()
    }


@contextmanager
def evaluating(model: Learner) -> Iterator[None]:
    """Switch to eval mode, then give each layer its own mode back."""
    modes = {layer: layer.training for _, layer in model.named_modules()}
    for layer in modes:
        layer.training = False
    try:
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode
