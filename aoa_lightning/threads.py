"""Threads for work that releases the GIL.

Kernels run on a plain thread pool, because Numba's ``parallel=True`` would abort forked DataLoader
workers.
"""

from __future__ import annotations

import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aoa_lightning.errors import InputError


def num_threads() -> int:
    """``AOA_NUM_THREADS``, or else the cores that this process may use."""
    wanted = os.environ.get("AOA_NUM_THREADS")
    if not wanted:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not wanted.isdecimal() or int(wanted) < 1:
        raise InputError(f"AOA_NUM_THREADS must be a whole number of at least 1, not {wanted!r}.")
    return int(wanted)


def in_threads[T](function: Callable[[Any], T], tasks: Sequence[Any]) -> list[T]:
    """``[function(task) for task in tasks]``, on all cores."""
    if len(tasks) < 2 or (threads := num_threads()) == 1:
        return [function(task) for task in tasks]
    waiting, results = deque(enumerate(tasks)), {}

    def work() -> None:
        while (task := _next(waiting)) is not None:
            results[task[0]] = function(task[1])

    pool = _pool(os.getpid(), threads - 1)
    helpers = [pool.submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        work()  # the caller already has a core
    finally:
        waiting.clear()
    for future in helpers:
        if not future.cancel():
            future.result()
    return [results[index] for index in range(len(tasks))]


def _next[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@functools.cache
def _pool(pid: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool but none of its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=f"aoa-{pid}")
