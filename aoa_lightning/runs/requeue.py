"""What follows a stop: back into SLURM's queue, unless the job gets nowhere. Nothing heavy."""

import math
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from aoa_lightning.runs import ranks

EXIT_STOPPED = 75  # EX_TEMPFAIL: run the same command again

_began = time.time()
_progress_folders: list[Path] = []


def requeue() -> int:
    """Put a running SLURM job back in the queue, and return this process's exit status.

    ``scancel`` sends SIGTERM too. Its job is no longer RUNNING, and stays cancelled.
    """
    if ranks.rank() > 0:
        return 0  # a failing rank would get rank 0 killed before it requeues
    job = slurm_job()
    answer = job and _slurm("squeue", "--noheader", "--format=%T %M %L", f"--jobs={job}")
    state, used, left = [*(answer or "").split(), "", "", ""][:3]
    if not job or state != "RUNNING":
        _tell("stopped; the same command continues from here")
    elif was_requeued() and duration_s(used) > duration_s(left) and _saved_nothing():
        _tell(
            f"error: job {job} saved nothing in {used}, so one stage needs more than its time "
            "limit; submit it again with a longer --time, and it continues"
        )
        return 2
    else:
        _tell(f"stopped; requeueing job {job}")
        _slurm("scontrol", "requeue", job)
    return EXIT_STOPPED


def watch_progress(*folders: Path) -> None:
    """Name the folders where this process saves. A job that never does is not requeued for ever."""
    _progress_folders.extend(folders)


def slurm_job() -> str | None:
    """This job's id. A task of an array is named so that its siblings are not meant too."""
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def was_requeued() -> bool:
    """Whether this is a SLURM job in its second allocation or a later one."""
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def duration_s(text: str) -> float:
    """A time as SLURM writes it. Anything else, such as UNLIMITED, is infinite."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        return math.inf
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 86400 + seconds


def _saved_nothing() -> bool:
    """Every save renames a file into its folder, which dates the folder."""
    folders = (parent for top in _progress_folders for parent, _, _ in os.walk(top))
    return bool(_progress_folders) and all(os.path.getmtime(f) < _began for f in folders)


def _tell(message: str) -> None:
    print(f"aoa: {message}", file=sys.stderr, flush=True)


def _slurm(*command: str) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.strip()
    except OSError as error:
        _tell(f"cannot requeue, {command[0]}: {error.strerror}")
        return ""
