"""What a case of `scaling.py` is made of: commands that each run in a new process."""

import json
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCH = """
import json, os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(json.dumps([time.perf_counter() - began, usage.ru_maxrss / 1000]))
sys.exit(bool(status))
"""
_TIMED = """
{setup}
import time as _time
_began = _time.perf_counter()
{call}
open({result!r}, "w").write(str(_time.perf_counter() - _began))
"""


class Timing(NamedTuple):
    process_s: float  # from start to exit
    call_s: float | None  # the first call alone, where the side is Python code
    peak_mb: float


@dataclass
class Side:
    """One way to do a job. Make it with `aoa` or `python`."""

    argv: tuple = ()
    setup: str = ""
    call: str = ""

    def measure(self, environment=None):
        with tempfile.NamedTemporaryFile("r") as result:
            code = _TIMED.format(setup=self.setup, call=self.call, result=result.name)
            argv = self.argv or ("-c", code)
            done = subprocess.run(
                [sys.executable, "-S", "-c", _LAUNCH, sys.executable, *argv],
                env=environment,
                capture_output=True,
                text=True,
            )
            if done.returncode:
                sys.exit(f"failed: {' '.join(argv)}\n{done.stderr[-3000:]}")
            process_s, peak_mb = json.loads(done.stdout)
            return Timing(process_s, float(result.read()) if self.call else None, peak_mb)


def aoa(*words):
    """The command ``aoa WORDS``."""
    return Side(argv=("-m", "aoa_lightning", *map(str, words)))


def python(setup, call):
    """Python code. ``setup`` holds the imports, and the first ``call`` is also timed by itself."""
    return Side(setup=textwrap.dedent(setup), call=textwrap.dedent(call))


def case(title, unit, *sizes):
    """Mark a function ``(folder, size) -> {name: Side}`` as a case, to be run at each size."""

    def mark(function):
        function.case = (title, unit, sizes)
        return function

    return mark
