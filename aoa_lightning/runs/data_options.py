"""Parsing a command line over a configuration, with the class that ``--data`` names. No torch."""

import argparse
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser, get_loader, set_loader

from aoa_lightning.errors import InputError

_SECTIONS = ("data", "trainer", "wandb", "callbacks")


def parse_data(kind: type, data: Mapping[str, Any], argv: Sequence[str] = ()) -> Any:
    """The DataModule that a run's ``data`` entry describes, with ``--data.*`` overrides."""
    return parse(data_parser("aoa predict", kind), kind, {"data": data}, argv, inherit=True)[2].data


def is_shipped(name: str) -> bool:
    """Whether ``--data=NAME`` is one of this package's classes, and not a user's or a file."""
    return name.startswith("aoa_lightning.") or (name.isidentifier() and not os.path.isfile(name))


def data_parser(program: str, data: type) -> ArgumentParser:
    """A parser whose ``--data`` takes subclasses of ``data``."""
    parser = ArgumentParser(
        prog=program,
        usage=f"{program} [options]",
        exit_on_error=False,
        allow_abbrev=False,
        parser_mode="aoa",
    )
    parser.add_argument(
        "--data",
        type=data,
        help="The DataModule, by name or class path. --data.help=NAME lists its options.",
    )
    return parser


def parse(
    parser: ArgumentParser,
    kind: type,
    base: Mapping[str, Any],
    argv: Sequence[str],
    inherit: bool = False,
) -> tuple[dict[str, Any], Any, Any]:
    """``base`` with ``argv`` applied: as plain values, as parsed, and with its classes built."""
    # A section whose lines are all commented out reads as None.
    base = {k: v for k, v in base.items() if v is not None or k not in _SECTIONS}
    data = base.get("data", {})
    if not isinstance(data, str | Mapping):
        raise InputError(f"data must be a class name, or hold class_path and init_args; got {data}")
    data = {"class_path": data} if isinstance(data, str) else dict(data)
    root, argv = take_text("--data.root", argv)
    try:
        if (chosen := take_text("--data", argv)[0]) is not None:
            data = switch_data(kind, data, chosen, inherit or "source" in base)
        if root is not None:
            data["init_args"] = {**(data.get("init_args") or {}), "root": root}
        # Required options may still follow on the command line.
        start = parser.parse_object(
            base | ({"data": data} if data else {}), defaults=False, _skip_validation=True
        )
        parsed = parser.parse_args(argv, namespace=start)
        if parsed.data is None:
            raise InputError(f"no data was chosen; pass --data=CLASS, one of {_choices(kind)}")
        if root := parsed.get("data.init_args.root"):
            parsed["data.init_args.root"] = os.path.abspath(os.path.expanduser(root))
        config = json.loads(json.dumps(yaml.safe_load(parser.dump(parsed, skip_unset=False))))
        return config, parsed, parser.instantiate(parsed)
    except InputError:
        raise
    except _refusals() as error:
        raise InputError(f"{error} (see `{parser.prog} --help`)") from error


def take_text(option: str, argv: Sequence[str]) -> tuple[str | None, list[str]]:
    """An option's text, and the other words. YAML would read a path "#1" or "a: b" otherwise."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(option, dest="text")
    try:
        found, rest = parser.parse_known_args(argv)
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error
    if found.text == "":  # most likely an unset shell variable
        raise InputError(f"{option} is empty; give it a value")
    return found.text, rest


def switch_data(kind: type, old: dict[str, Any], chosen: str, inherit: bool) -> dict[str, Any]:
    """Another class starts from its own defaults, plus a trained model's preprocessing."""
    if str(old.get("class_path")).rpartition(".")[2] == chosen.rpartition(".")[2]:
        return old
    check_short_name("--data", chosen, kind)
    parser = data_parser("aoa", kind)
    new = parser.parse_args([f"--data={chosen}"], defaults=False, _skip_validation=True).data
    if new is None:
        return {}
    kept = getattr(resolve_name(new.class_path), "preprocessing", ()) if inherit else ()
    arguments = old.get("init_args") or {}
    return {
        "class_path": new.class_path,
        "init_args": {k: arguments[k] for k in kept if k in arguments},
    }


def check_short_name(option: str, chosen: str, kind: type) -> None:
    """List the imported subclasses of ``kind`` if ``chosen`` is a name that none of them has."""
    if chosen.isidentifier() and chosen not in (member.__name__ for member in _family(kind)):
        raise InputError(f"{option}={chosen} is not one of {_choices(kind)}, nor a class path")


def _family(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [kind, *(member for child in children for member in _family(child))]


def _choices(kind: type) -> str:
    names = {member.__name__ for member in _family(kind)}
    return ", ".join(sorted(n for n in names if n[0] != "_" and not n.endswith("Module")))


def _refusals() -> tuple[type[Exception], ...]:
    """What the parser, and the constructors that it calls, raise for a bad option."""
    lightning = sys.modules.get("lightning.fabric.utilities.exceptions")
    return ArgumentError, ValueError, *([lightning.MisconfigurationException] if lightning else [])


def _load_value(text: str) -> Any:
    """YAML, except that a value such as "#1" is text and not a comment."""
    return text if text.startswith("#") and "\n" not in text else get_loader("yaml")(text)


set_loader("aoa", _load_value, exceptions=(yaml.YAMLError,))
