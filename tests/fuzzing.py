"""Feeding a reader damaged copies of a good file, under a cap on memory and time."""

import os
import random
import resource
import signal
import warnings
from contextlib import contextmanager
from pathlib import Path

from aoa_lightning.errors import InputError

ROUNDS = int(os.environ.get("AOA_FUZZ_FACTOR", "1"))  # for a longer search by hand
_SPLICES = (
    *(b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0" * 8, b"\n", b"\r", b",", b";", b'"', b"-", b"\xe9"),
    *(b"9" * 12, b"1e999", b"nan", b"-1", b"[", b"{", b"*a", b"=1+1"),
)


def damaged(content, count, seed=0):
    """An empty file, then ``count`` copies that are cut, spliced or have bytes changed."""
    rng = random.Random(seed)
    yield b""
    for _ in range(count):
        copy = bytearray(content)
        for _ in range(rng.choice((1, 1, 2, 5))):
            # Headers decide most, so half of the damage goes to the start.
            at = rng.randrange(min(len(copy), rng.choice((400, len(copy)))) + 1)
            splice, length = rng.choice(_SPLICES), rng.choice((1, 2, 8, 100))
            end, new = rng.choice(
                [
                    (len(copy), b""),
                    (at + length, b""),
                    (at, copy[at : at + length]),
                    (at, splice),
                    (at + len(splice), splice),
                    (at + 1, rng.randbytes(1)),
                ]
            )
            copy[at:end] = new
        yield bytes(copy)


class Hang(BaseException):
    """Not an Exception, so that no reader can take it for a fault of the file."""


@contextmanager
def capped(extra_mb=1000, cpu_s=20):
    """Fail on a warning, on more address space, or on more processor time."""

    def stop(*_):
        raise Hang(f"still busy after {cpu_s} s")

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (used + extra_mb * 2**20, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def fuzz(path, read, count=150, seed=0):
    """Damage the good file ``path``. Each time, ``read()`` must return or raise an InputError.

    After a failure the file holds the damage that caused it.
    """
    good, refused = path.read_bytes(), 0
    read()  # imports and compiles before the cap
    for content in damaged(good, count * ROUNDS, seed):
        path.write_bytes(content)
        try:
            with capped():
                read()
        except InputError as error:
            message, cause = str(error), error.__cause__
        else:
            continue
        refused += 1
        assert 0 < len(message) < 1500, message[:300]
        assert not isinstance(cause, MemoryError), message
    path.write_bytes(good)
    assert refused, "no damage was noticed"
