"""Checkpoints that name their class and load with ``weights_only=True``."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch import LightningModule

from aoa_lightning.errors import InputError
from aoa_lightning.io.atomic import atomic
from aoa_lightning.modules.base import Module

FORMAT_VERSION = 1


def describe(module: LightningModule, config: Mapping[str, Any] | None) -> dict[str, Any]:
    """A checkpoint's ``aoa`` entry: the module's class and the configuration that trained it."""
    path = f"{type(module).__module__}.{type(module).__qualname__}"
    return {"format_version": FORMAT_VERSION, "class_path": path, "config": dict(config or {})}


def module_checkpoint(
    module: LightningModule, config: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A Lightning checkpoint of the module alone, without optimiser or progress."""
    checkpoint = {
        "pytorch-lightning_version": lightning.__version__,
        "state_dict": module.state_dict(),
        "hyper_parameters": dict(module.hparams),
        "aoa": describe(module, config),
    }
    module.on_save_checkpoint(checkpoint)
    return checkpoint


def write_checkpoint(path: Path, checkpoint: Mapping[str, Any]) -> None:
    """Write atomically. Going through memory makes a full disk an ordinary ``OSError``."""
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read tensors and plain values onto the CPU. No code in the file runs."""
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():  # torch would load changed weights in silence
                raise ValueError("wrong checksum")
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(f"{path} is not a checkpoint of tensors and plain values") from error
        except Exception as error:  # many kinds, for bytes that cannot be parsed
            raise InputError(f"{path} is cut off, damaged, or not a checkpoint") from error
    if not isinstance(checkpoint, dict) or not {"aoa", "state_dict"} <= checkpoint.keys():
        raise InputError(f"{path} was not written by aoa: it does not name its module's class")
    if checkpoint["aoa"]["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has a newer format; upgrade aoa-lightning to read it")
    return checkpoint


def build_module(checkpoint: Mapping[str, Any], **overrides: Any) -> Module:
    """The checkpoint's module with fresh weights, and with some hyperparameters changed."""
    path = checkpoint["aoa"]["class_path"]
    package, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(package), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the checkpoint's class {path} cannot be imported: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Module)):
        raise InputError(f"the checkpoint's class {path} is not an aoa_lightning Module")
    saved = checkpoint.get("hyper_parameters", {})
    arguments = {key: value for key, value in saved.items() if not key.startswith("_")}
    if unknown := sorted(overrides.keys() - arguments.keys()):
        raise InputError(f"{name} has no option {unknown[0]!r}; it has {', '.join(arguments)}")
    for key, value in overrides.items():
        if isinstance(arguments[key], int | float | list | tuple) and isinstance(value, str):
            raise InputError(f"{name}'s {key} takes a value like {arguments[key]}; got {value!r}")
    return kind(**arguments | overrides)


def restore(module: LightningModule, checkpoint: dict[str, Any]) -> None:
    """Load a checkpoint's weights and extra state into a module."""
    module.on_load_checkpoint(checkpoint)
    try:
        module.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        causes = [line.strip() for line in str(error).splitlines()[1:]]
        raise InputError(
            f"the checkpoint does not fit {type(module).__name__}: {' '.join(causes[:2])}"
        ) from error


def load_module(path: Path | str, **overrides: Any) -> Any:
    """The module in a checkpoint file, on the CPU and ready to predict."""
    checkpoint = read_checkpoint(Path(path))
    module = build_module(checkpoint, **overrides)
    restore(module, checkpoint)
    return module.eval()
