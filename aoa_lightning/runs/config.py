"""From a configuration's name or YAML file and command-line overrides to a job."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback

from aoa_lightning import callbacks
from aoa_lightning.errors import InputError
from aoa_lightning.runs.data_options import data_parser, parse, take_text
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
    parser = data_parser("aoa finetune RUN" if tuning else f"aoa run {study.name}", study.data)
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
    config, parsed, built = parse(parser, study.data, base, argv)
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
