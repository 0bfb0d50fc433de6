"""From a configuration's name or YAML file and command-line overrides to a job."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser
from lightning.pytorch import Callback

from aoa_lightning.errors import InputError
from aoa_lightning.runs.folder import OnChange
from aoa_lightning.runs.hardware import TrainerOptions
from aoa_lightning.runs.study import Study
from aoa_lightning.runs.tracking import WandbOptions

_NOT_RECORDED = ("out", "restart", "resume_anyway")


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
    parser.add_argument("--callbacks", type=list[Callback], default=[], help="Added to each fit.")

    config, parsed, built = _parse(parser, base, argv)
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
        out=Path(parsed.out).expanduser() if parsed.out else default_out,
        on_change="restart" if parsed.restart else "resume" if parsed.resume_anyway else "refuse",
    )


def parse_data(kind: type, data: Mapping[str, Any], argv: Sequence[str] = ()) -> Any:
    """The DataModule that a run's ``data`` entry describes, with ``--data.*`` overrides."""
    return _parse(_parser("aoa predict", kind), {"data": data}, argv, inherit=True)[2].data


def _parser(program: str, data: type) -> ArgumentParser:
    parser = ArgumentParser(prog=program, exit_on_error=False, allow_abbrev=False)
    parser.add_argument(
        "--data",
        type=data,
        help="The DataModule, by name or class path. --data.help=NAME lists its options.",
    )
    return parser


def _parse(
    parser: ArgumentParser, base: Mapping[str, Any], argv: Sequence[str], inherit: bool = False
) -> tuple[dict[str, Any], Any, Any]:
    base, inherit = dict(base), inherit or "source" in base
    try:
        if (chosen := _chosen_data(argv)) and base.get("data"):
            base["data"] = _switch_data(parser, base["data"], chosen, inherit)
        parsed = parser.parse_args(list(argv), namespace=parser.parse_object(base, defaults=False))
        if parsed.data is None:
            raise InputError("no data was chosen; pass --data=CLASS")
        if root := parsed.get("data.init_args.root"):
            parsed["data.init_args.root"] = os.path.abspath(os.path.expanduser(root))
        config = json.loads(json.dumps(yaml.safe_load(parser.dump(parsed, skip_unset=False))))
        return config, parsed, parser.instantiate(parsed)
    except ArgumentError as error:
        raise InputError(f"{error} (see `{parser.prog} --help`)") from error


def _chosen_data(argv: Sequence[str]) -> str | None:
    words = [part for word in argv for part in word.split("=", 1)]
    return next((b for a, b in pairwise(words) if a == "--data"), None)


def _switch_data(parser: ArgumentParser, old: Any, chosen: str, inherit: bool) -> Any:
    """Another class starts from its own defaults, plus a trained model's preprocessing."""
    old_path = old if isinstance(old, str) else old.get("class_path", "")
    if old_path.rpartition(".")[2] == chosen.rpartition(".")[2]:
        return old
    new = parser.parse_args([f"--data={chosen}"], defaults=False).data
    kept = getattr(resolve_name(new.class_path), "preprocessing", ()) if inherit else ()
    arguments = {} if isinstance(old, str) else old.get("init_args", {})
    return {
        "class_path": new.class_path,
        "init_args": {k: arguments[k] for k in kept if k in arguments},
    }
