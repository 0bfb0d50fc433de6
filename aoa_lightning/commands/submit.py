"""``aoa submit [slurm options] -- COMMAND ...``."""

import os
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path

import platformdirs
import yaml
from jsonargparse import ArgumentError, ArgumentParser, Namespace

from aoa_lightning.commands import COMMANDS, RESUMABLE
from aoa_lightning.errors import InputError
from aoa_lightning.io.yamls import read_yaml
from aoa_lightning.runs.fanout import fan_out
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.runs.slurm import Site, script, submit

_ON_SEVERAL_RANKS = ("run", "finetune", "fit", "validate", "test")


def main(argv: list[str]) -> None:
    split = argv.index("--") if "--" in argv else len(argv)
    args, command = _parse(argv[:split]), argv[split + 1 :]
    if command[:1] == ["aoa"]:
        del command[0]
    if not command:
        raise InputError("give the command after `--`, as in: aoa submit --gpus=1 -- run jammer")
    if command[0] not in COMMANDS:
        raise InputError(f"no command {command[0]!r}; choose from {', '.join(COMMANDS)}")
    site = Site(**{field.name: args[field.name] for field in fields(Site)})
    if site.nodes * site.tasks > 1 and command[0] not in _ON_SEVERAL_RANKS:
        more = " --workers=N" * (command[0] == "tune")
        raise InputError(
            f"{command[0]} runs as one process; pass --nodes=1 --tasks_per_node=1{more}"
        )
    plan = fan_out(
        command, args.seeds or (), args.configs or (), args.recordings or (), args.workers
    )
    for task in plan.tasks:
        if task[0] in ("run", "tune") and task[1:]:
            read_config(task[1])  # a misspelt name fails here, not after the wait in the queue
    scripts = [script(site, plan.tasks, resumable=command[0] in RESUMABLE)]
    if plan.gather:
        time = "00:20:00" if site.limit_s > 20 * 60 else site.time
        single = replace(site, nodes=1, tasks_per_node=1, gpus=min(site.gpus, 1), time=time)
        # A task that fails may leave an earlier submission's results in its place.
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        scripts.append(script(single, [[*plan.gather, f"--since={now}"]], resumable=False))
    if args.dry_run:
        print("\n# After all tasks have ended:\n".join(scripts), end="")
        return
    job = None
    for text in scripts:
        job = submit(site, text, after=job)
        print(f"Submitted job {job}")
    print(f"Output goes to {site.logs}")


def _parse(argv: list[str]) -> Namespace:
    parser = ArgumentParser(
        prog="aoa submit",
        usage="aoa submit [options] -- COMMAND ...",
        description="Send an aoa command to SLURM. Options override the site profile.",
        exit_on_error=False,
        allow_abbrev=False,
    )
    default = platformdirs.user_config_path("aoa-lightning") / "site.yaml"
    add = parser.add_argument
    add("--profile", type=str | None, help=f"The site profile; else $AOA_SITE, or {default}.")
    add("--dry-run", action="store_true", help="Print the scripts, and submit nothing.")
    add("--seeds", type=int, nargs="+", help="One task per seed.")
    add("--configs", type=str, nargs="+", help="One task per configuration.")
    add("--recordings", type=str, nargs="+", help="One task per file, or per data root for run.")
    add("--workers", type=int, default=1, help="Workers of `tune`.")
    parser.add_class_arguments(Site)
    try:
        chosen = parser.parse_args(argv).profile or os.environ.get("AOA_SITE")
        path = Path(chosen or default).expanduser()
        # As text, because YAML reads 12:00:00 as a number in base 60, and an account 007 as 7.
        profile = read_yaml(path, yaml.BaseLoader) if chosen or path.exists() else {}
        return parser.parse_args(argv, namespace=parser.parse_object(profile, defaults=False))
    except ArgumentError as error:
        raise InputError(f"{error} (see `aoa submit --help`)") from error
