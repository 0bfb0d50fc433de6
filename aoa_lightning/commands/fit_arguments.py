"""Where ``aoa fit`` finds the arguments that nobody typed: the data and the checkpoint."""

import argparse
import inspect
import json
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name, walk_packages
from typing import Any

from aoa_lightning import callbacks, datamodules, modules
from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.checkpoint import read_checkpoint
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
    given = _peek(argv)
    for option, base in (("model", Module), ("data", datamodules.RadioDataModule)):
        name, known = getattr(given, option) or "", _descendants(base)
        if name.isidentifier() and name not in known and not Path(name).exists():
            leaves = sorted(n for n, kind in known.items() if _shipped_leaf(kind))
            raise InputError(f"--{option}={name} is no class path, nor one of {', '.join(leaves)}")


def checkpoint_file(path: str | Path) -> Path:
    """The file itself, or the model in a folder of ``aoa fit`` or ``aoa run``."""
    path = Path(path).expanduser()
    for candidate in (path, path / MODEL, path / "models" / MODEL):
        if candidate.is_file():
            return candidate
    raise InputError(f"--ckpt_path={path} is neither a checkpoint nor a folder with a {MODEL}")


def with_checkpoint_defaults(argv: list[str]) -> list[str]:
    """Put the checkpoint's module and data first, so that the command line overrides them."""
    given = _peek(argv)
    if given.ckpt_path in (None, "null"):
        return argv
    checkpoint = read_checkpoint(checkpoint_file(given.ckpt_path))
    config = checkpoint["aoa"]["config"]
    defaults: dict[str, Any] = {"model": _model(checkpoint)}
    if argv[0] == "fit" and "study" not in config:
        defaults |= {k: config[k] for k in ("seed_everything", "trainer") if k in config}
    if config.get("data"):
        defaults["data"] = _data(config["data"], given.data)
    return [argv[0], f"--config={json.dumps(defaults)}", *argv[1:]]


def with_paths_as_text(argv: list[str]) -> list[str]:
    """The parser reads a value as YAML, which a path such as "#1" or "a: b" does not survive."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--data.root", dest="root", nargs="?", const="")
    given, rest = parser.parse_known_args(argv)
    if given.root == "":
        raise InputError("--data.root is empty; give it a value")
    root = json.dumps({"init_args": {"root": given.root}})
    return argv if given.root is None else [*rest, f"--data={root}"]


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


def _peek(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--ckpt_path", "--data", "--model"):
        parser.add_argument(option, nargs="?")
    return parser.parse_known_args(argv)[0]


def _descendants(base: type) -> dict[str, type]:
    found = {base.__name__: base}
    child: type
    for child in base.__subclasses__():
        found |= _descendants(child)
    return found


def _shipped_leaf(kind: type) -> bool:
    return kind.__module__.startswith("aoa_lightning.") and not kind.__subclasses__()


def _model(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    saved = checkpoint.get("hyper_parameters", {})
    arguments = {key: value for key, value in saved.items() if not key.startswith("_")}
    return {"class_path": checkpoint["aoa"]["class_path"], "init_args": _plain(arguments)}


def _data(trained_on: Mapping[str, Any], chosen: str | None) -> Mapping[str, Any]:
    """Another class starts from its own defaults, plus the model's preprocessing."""
    name = (chosen or "").rpartition(".")[2]
    if name == trained_on["class_path"].rpartition(".")[2] or name not in datamodules.__all__:
        return trained_on
    kept, arguments = getattr(datamodules, name).preprocessing, trained_on.get("init_args", {})
    return {"class_path": name, "init_args": {k: arguments[k] for k in kept if k in arguments}}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))
