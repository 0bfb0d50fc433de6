"""SIGUSR1 and SIGTERM as requests to checkpoint and stop, and the requeue that follows.

The handler only sets a flag, and is installed before torch is imported. Work polls the flag where
it can save. This module imports nothing heavy.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM)
EXIT_STOPPED = 75  # EX_TEMPFAIL: run the same command again
GRACE_S = 20.0  # below SLURM's default KillWait of 30 s

_deadline: threading.Timer | None = None


class Stopped(BaseException):
    """The work is saved, and the process should end."""


@contextmanager
def deferred(enabled: bool = True) -> Iterator[None]:
    """Turn the stop signals into `requested` while the block runs."""
    global _deadline
    if not enabled or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = [signal.signal(number, _request) for number in STOP_SIGNALS]
    try:
        yield
    finally:
        if _deadline is not None:
            _deadline.cancel()
            _deadline = None
        for number, handler in zip(STOP_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


def is_deferred() -> bool:
    """Whether `deferred` is in force."""
    return signal.getsignal(signal.SIGTERM) is _request


def requested() -> bool:
    """Whether this process has been asked to stop."""
    return _deadline is not None


def requeue() -> int:
    """Put a running SLURM job back in the queue, and return this process's exit status.

    ``scancel`` sends SIGTERM too. Its job is no longer RUNNING, and stays cancelled.
    """
    ranks = sys.modules.get("aoa_lightning.runs.ranks")
    if ranks is not None and ranks.rank() > 0:
        return 0  # a failing rank would get rank 0 killed before it requeues
    job = slurm_job()
    if job and _slurm("squeue", "--noheader", "--format=%T", f"--jobs={job}") == "RUNNING":
        print(f"aoa: stopped; requeueing job {job}", file=sys.stderr, flush=True)
        _slurm("scontrol", "requeue", job)
    else:
        print("aoa: stopped; the same command continues from here", file=sys.stderr, flush=True)
    return EXIT_STOPPED


def slurm_job() -> str | None:
    """This job's id. A task of an array is named so that its siblings are not meant too."""
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def _request(number: int, frame: FrameType | None) -> None:
    global _deadline
    if _deadline is None:
        # Work that cannot save within the grace period loses only its current stage.
        _deadline = threading.Timer(GRACE_S, lambda: os._exit(requeue()))
        _deadline.daemon = True
        _deadline.start()


def _slurm(*command: str) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.strip()
    except OSError as error:
        print(f"aoa: cannot requeue, {command[0]}: {error.strerror}", file=sys.stderr)
        return ""
