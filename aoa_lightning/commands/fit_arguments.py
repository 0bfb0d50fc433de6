"""Where ``aoa fit`` finds the arguments that nobody typed: the data and the checkpoint."""

import inspect
import json
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name, walk_packages
from typing import Any

from lightning.pytorch import LightningDataModule

from aoa_lightning import callbacks, datamodules, modules
from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.checkpoint import read_checkpoint
from aoa_lightning.runs.data_options import check_short_name, switch_data, take_text
from aoa_lightning.runs.resume import LAST, MODEL


def import_short_names() -> None:
    """The parser knows a class by its short name once that class has been imported."""
    for name in dir(callbacks):
        getattr(callbacks, name)
    for package in (modules, datamodules):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)


def check_short_names(argv: list[str]) -> None:
    """List the choices for a mistyped --model or --data."""
    for option, kind in (("--model", Module), ("--data", datamodules.RadioDataModule)):
        check_short_name(option, _named_class(option, argv), kind)


def checkpoint_file(path: str | Path) -> Path:
    """The file itself, or the model in a folder of ``aoa fit`` or ``aoa run``."""
    path = Path(path).expanduser()
    for candidate in (path, path / MODEL, path / "models" / MODEL):
        if candidate.is_file():
            return candidate
    raise InputError(f"--ckpt_path={path} is neither a checkpoint nor a folder with a {MODEL}")


def with_checkpoint_defaults(argv: list[str]) -> list[str]:
    """Put the checkpoint's module and data first, so that the command line overrides them."""
    path = take_text("--ckpt_path", argv)[0]
    if path is None or path == "null":
        return argv
    checkpoint = read_checkpoint(checkpoint_file(path))
    config = checkpoint["aoa"]["config"]
    defaults: dict[str, Any] = {"model": _model(checkpoint)}
    if argv[0] == "fit" and "study" not in config:
        defaults |= {k: config[k] for k in ("seed_everything", "trainer") if k in config}
    if data := config.get("data"):
        chosen = _named_class("--data", argv) or data["class_path"]
        defaults["data"] = switch_data(LightningDataModule, data, chosen, inherit=True)
    return [argv[0], f"--config={json.dumps(defaults)}", *argv[1:]]


def with_paths_as_text(argv: list[str]) -> list[str]:
    """The parser reads a value as YAML, which a path such as "#1" or "a: b" does not survive."""
    root, rest = take_text("--data.root", argv)
    return argv if root is None else [*rest, f"--data={json.dumps({'init_args': {'root': root}})}"]


def fill_from_data(model: Any, data: Any) -> None:
    """Set the module's arguments that ``data.model_args()`` decides."""
    name = model.class_path.rpartition(".")[2]
    parameters = inspect.signature(resolve_name(model.class_path)).parameters
    for key, needed in getattr(data, "model_args", dict)().items():
        if key not in parameters:
            continue
        given = _plain(model.init_args[key])
        if given not in (_plain(needed), _plain(parameters[key].default)):
            raise InputError(
                f"{name} has {key}={given}, but the data needs {needed}; leave the option out, "
                "or adapt a trained model with `aoa finetune`"
            )
        model.init_args[key] = needed


def check_checkpoint(model: Mapping[str, Any], path: str, subcommand: str | None) -> None:
    """Refuse options that loading the checkpoint would undo, such as a new learning rate."""
    checkpoint = read_checkpoint(Path(path))
    saved = _model(checkpoint)
    if resolve_name(saved["class_path"]) is not resolve_name(model["class_path"]):
        raise InputError(f"{path} holds a {saved['class_path']}, not a {model['class_path']}")
    for key, value in saved["init_args"].items():
        if model.get("init_args", {}).get(key, value) != value:
            raise InputError(
                f"{path} was trained with {key}={value}, not {model['init_args'][key]}; leave the "
                "option out, or start from its weights with `aoa finetune`"
            )
    if subcommand == "fit" and "optimizer_states" not in checkpoint:
        raise InputError(f"{path} holds weights only; continue from {LAST}, or use `aoa finetune`")


def _named_class(option: str, argv: list[str]) -> str:
    """The class that an option names. Empty if it holds JSON or names a YAML file."""
    text = take_text(option, argv)[0] or ""
    return text if all(map(str.isidentifier, text.split("."))) and not Path(text).is_file() else ""


def _model(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    saved = checkpoint.get("hyper_parameters", {})
    arguments = {key: value for key, value in saved.items() if not key.startswith("_")}
    return {"class_path": checkpoint["aoa"]["class_path"], "init_args": _plain(arguments)}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))
