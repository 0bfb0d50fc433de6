"""Compilation and threads.

Kernels release the GIL and run on a plain thread pool. Numba's ``parallel=True`` would abort
forked DataLoader workers.
"""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba

from aoa_lightning.errors import InputError

T = TypeVar("T")

# No fastmath: it would delete the NaN checks.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and cache beside the source or else in the user's cache folder."""
    # Numba watches only the kernel's own file, so the cache's name carries what else it uses.
    function.__qualname__ += f"_{_SOURCES}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It is inlined into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def num_threads() -> int:
    """``AOA_NUM_THREADS``, or else the cores that this process may use."""
    wanted = os.environ.get("AOA_NUM_THREADS")
    if not wanted:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not wanted.isdecimal() or int(wanted) < 1:
        raise InputError(f"AOA_NUM_THREADS must be a whole number of at least 1, not {wanted!r}.")
    return int(wanted)


def in_threads(function: Callable[[Any], T], tasks: Sequence[Any]) -> list[T]:
    """``[function(task) for task in tasks]``, on all cores."""
    if len(tasks) < 2 or (threads := num_threads()) == 1:
        return [function(task) for task in tasks]
    return list(_pool(os.getpid(), threads).map(function, tasks))


@functools.cache
def _pool(pid: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool but none of its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=f"doa-{pid}")
