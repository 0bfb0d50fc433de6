"""Networks from ``[B, channels, T]`` to ``[B, outputs]`` that end in a linear layer, ``out``."""

import contextlib
import io
import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from aoa_lightning.errors import InputError

FEATURES = 64


class Foreign(nn.Module):
    """Another library's network with a linear layer after it, so that outputs may be negative."""

    def __init__(self, body: nn.Module, outputs: int) -> None:
        super().__init__()
        self.body, self.out = body, nn.Linear(FEATURES, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.body(x).flatten(1))


def foreign(
    name: str, channels: int, outputs: int, steps: int, options: Mapping[str, Any]
) -> Foreign:
    """``tsai.<architecture>``, or the import path of a class that takes (channels, outputs)."""
    package, _, attribute = name.rpartition(".")
    library = _tsai() if package == "tsai" else _module(package, name)
    kind: Any = getattr(library, attribute, None)
    if package == "tsai" and not callable(kind):
        raise InputError(f"tsai has no architecture {attribute!r}; try tsai.InceptionTime")
    if package != "tsai" and not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"backbone {name} is not an nn.Module class; give the path of one")
    try:
        if package != "tsai":
            return Foreign(kind(channels, FEATURES, **options), outputs)
        cpu = torch.device("cpu")
        body = library.build_ts_model(kind, channels, FEATURES, steps, device=cpu, **options)
    except (TypeError, AssertionError) as error:
        raise InputError(f"backbone {name} cannot be built: {error}; see backbone_args") from error
    return Foreign(body, outputs)


def _tsai() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            return import_module("tsai.models.all")
    except ImportError as error:
        raise InputError(
            f"tsai cannot be imported ({error}); in the checkout, run pip install '.[tsai]'"
        ) from error


def _module(package: str, name: str) -> Any:
    try:
        return import_module(package)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"unknown backbone {name!r}; use xception, tsai.<architecture> or a class's import path"
        ) from error
