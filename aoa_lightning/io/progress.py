"""Progress bars that suit both a terminal and a job's log file."""

import sys
import threading

from tqdm import tqdm

# tqdm's own lock is a named semaphore, which Python reports as leaked when a job is killed.
tqdm.set_lock(threading.RLock())


class _Logged(tqdm):
    """Whole lines, without the carriage returns and padding that redraw a terminal."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr)


def progress_bar(
    name: str, total: int | None, initial: int = 0, unit: str = "step", hidden: bool = False
) -> tqdm:
    """A bar that appears once work has taken a second, and updates a log file twice a minute."""
    terminal = sys.stderr.isatty()
    pause_s = 0.2 if terminal else 30.0
    return (tqdm if terminal else _Logged)(
        desc=name,
        total=total,
        initial=initial,
        unit=unit,
        leave=False,
        delay=max(1.0, pause_s),
        mininterval=pause_s,
        maxinterval=pause_s,
        disable=hidden,
        bar_format=None if terminal else "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}]",
    )
