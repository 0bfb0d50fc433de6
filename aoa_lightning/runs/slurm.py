"""Job scripts for a site's SLURM, and their submission. Every word of a command is quoted."""

import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aoa_lightning.errors import InputError
from aoa_lightning.runs.requeue import duration_s

MAX_TASKS = 1000  # SLURM's default MaxArraySize
_EARLY_S = 60  # SLURM may signal so much earlier than it was asked to


@dataclass
class Site:
    """Where and how jobs run.

    Args:
        partition: The partition.
        account: The account to charge.
        qos: The quality of service.
        time: The limit of one allocation. A run that needs longer saves and requeues itself.
        nodes: Nodes per job.
        gpus: GPUs per node. Each gets one process.
        gpu_type: The GPU's name in the site's generic resources, such as h100.
        tasks_per_node: Processes per node; by default one per GPU.
        cpus: Cores per process.
        mem: Memory per node, such as 32G.
        warn_s: Seconds before the limit at which the job is told to save.
        setup: Shell lines that run first, such as `module load cuda`.
        sbatch: More sbatch options, such as --constraint=a100.
        python: The interpreter that has aoa-lightning; by default this one.
        logs: The folder for the jobs' output.
    """

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    time: str = "04:00:00"
    nodes: int = 1
    gpus: int = 0
    gpu_type: str | None = None
    tasks_per_node: int | None = None
    cpus: int | None = None
    mem: str | None = None
    warn_s: int = 120
    setup: list[str] = field(default_factory=list)
    sbatch: list[str] = field(default_factory=list)
    python: str | None = None
    logs: str = "runs/logs"

    def __post_init__(self) -> None:
        self.logs = os.path.expanduser(self.logs)
        self.python = self.python and os.path.expanduser(self.python)

    @property
    def limit_s(self) -> float:
        """``time`` in seconds; infinite if it sets no limit, or is for sbatch to refuse."""
        return duration_s(self.time) or math.inf

    @property
    def tasks(self) -> int:
        """Processes per node."""
        return self.tasks_per_node or max(1, self.gpus)


def script(site: Site, commands: Sequence[Sequence[str]], resumable: bool = True) -> str:
    """A script that runs one ``aoa`` command, or an array with one command per task."""
    if len(commands) > MAX_TASKS:
        raise InputError(f"an array has at most {MAX_TASKS} tasks; this one has {len(commands)}")
    if resumable and site.limit_s <= site.warn_s + _EARLY_S:
        raise InputError(
            f"time={site.time} leaves no time to work, so the job would requeue for ever: make it "
            f"longer than warn_s={site.warn_s} seconds plus a minute, or lower --warn_s"
        )
    array = len(commands) > 1
    options = {
        "job-name": f"aoa-{commands[0][0]}",
        "partition": site.partition,
        "account": site.account,
        "qos": site.qos,
        "time": site.time,
        "nodes": site.nodes,
        "ntasks-per-node": site.tasks,
        "gres": site.gpus and ":".join(filter(None, ["gpu", site.gpu_type, str(site.gpus)])),
        "cpus-per-task": site.cpus,
        "mem": site.mem,
        "array": array and f"0-{len(commands) - 1}",
        "output": f"{site.logs.replace('%', '%%')}/{'%A_%a' if array else '%j'}.out",
        "open-mode": "append",
        "signal": resumable and f"USR1@{site.warn_s}",
    }
    words = [f"--{name}={value}" for name, value in options.items() if value]
    header = [_directive(word) for word in [*words, "--requeue", *site.sbatch]]
    # srun does not inherit --cpus-per-task from sbatch in every SLURM version.
    srun = ["srun", "--kill-on-bad-exit", *([f"--cpus-per-task={site.cpus}"] if site.cpus else [])]
    program = [*srun, site.python or sys.executable, "-m", "aoa_lightning"]
    body = [f"exec {shlex.join([*program, *command])}" for command in commands]
    if array:
        cases = [f"  {index}) {line} ;;" for index, line in enumerate(body)]
        body = ['case "$SLURM_ARRAY_TASK_ID" in', *cases, "esac"]
    return "\n".join(["#!/bin/bash", *header, "set -e", *site.setup, *body, ""])


def submit(site: Site, text: str, after: str | None = None) -> str:
    """Submit a script, to start once job ``after`` has ended, and return its id."""
    Path(site.logs).mkdir(parents=True, exist_ok=True)
    command = ["sbatch", "--parsable", *([f"--dependency=afterany:{after}"] if after else [])]
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise InputError("sbatch was not found; use a login node, or pass --dry-run") from error
    if done.returncode:
        raise InputError(f"SLURM refused the job: {done.stderr.strip()}")
    return done.stdout.strip().split(";")[0]


def _directive(word: str) -> str:
    """sbatch reads these lines itself, and knows quotes and backslashes but no expansion."""
    if not word.startswith("-") or re.search(r"[\x00-\x1f]", word):
        raise InputError(f"{word!r} is not one sbatch option of the form --name=value")
    name, _, value = word.partition("=")
    if re.search(r"""[\s"'\\#]""", value):
        escaped = re.sub(r'(["\\])', r"\\\1", value)
        word = f'{name}="{escaped}"'
    return f"#SBATCH {word}"
