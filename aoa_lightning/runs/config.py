"""From a configuration's name or YAML file and command-line overrides to a job."""

import argparse
import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback

from aoa_lightning import callbacks
from aoa_lightning.errors import InputError
from aoa_lightning.runs.folder import OnChange
from aoa_lightning.runs.hardware import TrainerOptions
from aoa_lightning.runs.study import Study
from aoa_lightning.runs.tracking import WandbOptions

_NOT_RECORDED = ("out", "restart", "resume_anyway")
_SECTIONS = ("data", "trainer", "wandb", "callbacks")


@dataclass
class Job:
    """Everything that one run needs. ``config`` is complete, and holds plain values only."""

    study: Study
    config: dict[str, Any]
    data: Any
    options: Any
    trainer: TrainerOptions
    wandb: WandbOptions
    callbacks: list[Callback]
    out: Path
    on_change: OnChange


def parse_job(study: Study, options: type, base: Mapping[str, Any], argv: Sequence[str]) -> Job:
    """Apply ``argv`` to the ``base`` configuration. Unknown keys fail.

    A configuration with a ``source`` is a fine-tuning run.
    """
    tuning = "source" in base
    parser = _parser("aoa finetune RUN" if tuning else f"aoa run {study.name}", study.data)
    parser.add_argument("--study", type=str, help="Set by the configuration.")
    parser.add_argument("--seed", type=int, default=0, help="Seed of splits, weights and tuning.")
    parser.add_argument("--out", type=str | None, help="The run folder.")
    parser.add_argument("--restart", action="store_true", help="Start again; keep the old run.")
    parser.add_argument(
        "--resume-anyway", action="store_true", help="Continue although something has changed."
    )
    if tuning:
        parser.add_argument("--source", type=str, help="Set by RUN.")
    parser.add_class_arguments(options)
    parser.add_argument("--trainer", type=TrainerOptions, default=TrainerOptions())
    parser.add_argument("--wandb", type=WandbOptions, default=WandbOptions())
    parser.add_argument_group("Callbacks").add_argument(
        "--callbacks", type=list[Callback], default=[], help="Added to each fit."
    )

    if base.get("callbacks") or any(word.startswith(("--callbacks", "--help")) for word in argv):
        for name in dir(callbacks):  # a short name finds only classes that have been imported
            getattr(callbacks, name)
    out, argv = take_text("--out", argv)
    config, parsed, built = _parse(parser, study.data, base, argv)
    out = out or parsed.out
    if parsed.study != base["study"]:
        raise InputError(f"--study cannot change; use `aoa run {parsed.study}`")
    if parsed.seed < 0:
        raise InputError(f"--seed must not be negative; got {parsed.seed}")
    if parsed.restart and parsed.resume_anyway:
        raise InputError("pass either --restart or --resume-anyway")
    name = f"{study.name}-finetune" if tuning else study.name
    default_out = Path("runs", name, f"{type(built.data).__name__}-seed{parsed.seed}")
    return Job(
        study=study,
        config={"study": parsed.study} | {k: config[k] for k in config if k not in _NOT_RECORDED},
        data=built.data,
        options=options(**{f.name: built[f.name] for f in dataclasses.fields(options) if f.init}),
        trainer=built.trainer,
        wandb=built.wandb,
        callbacks=built.callbacks,
        out=Path(out).expanduser() if out else default_out,
        on_change="restart" if parsed.restart else "resume" if parsed.resume_anyway else "refuse",
    )


def parse_data(kind: type, data: Mapping[str, Any], argv: Sequence[str] = ()) -> Any:
    """The DataModule that a run's ``data`` entry describes, with ``--data.*`` overrides."""
    return _parse(_parser("aoa predict", kind), kind, {"data": data}, argv, inherit=True)[2].data


def _parser(program: str, data: type) -> ArgumentParser:
    parser = ArgumentParser(
        prog=program, usage=f"{program} [options]", exit_on_error=False, allow_abbrev=False
    )
    parser.add_argument(
        "--data",
        type=data,
        help="The DataModule, by name or class path. --data.help=NAME lists its options.",
    )
    return parser


def _parse(
    parser: ArgumentParser,
    kind: type,
    base: Mapping[str, Any],
    argv: Sequence[str],
    inherit: bool = False,
) -> tuple[dict[str, Any], Any, Any]:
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
    except (ArgumentError, ValueError, MisconfigurationException) as error:  # constructors' too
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
    parser = _parser("aoa", kind)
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
