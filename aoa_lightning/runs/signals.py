"""SIGUSR1 and SIGTERM as requests to checkpoint and stop.

The handler only sets a flag, and is installed before torch is imported. Work polls the flag where
it can save. This module imports nothing heavy.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from aoa_lightning.runs.requeue import requeue

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM)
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


def _request(number: int, frame: FrameType | None) -> None:
    global _deadline
    if _deadline is None:
        # Work that cannot save within the grace period loses only its current stage.
        _deadline = threading.Timer(GRACE_S, lambda: os._exit(requeue()))
        _deadline.daemon = True
        _deadline.start()
