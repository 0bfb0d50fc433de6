"""Independent steps of a run, on several cores.

Forked workers do the steps, which store their results in the run folder as always. The parent then
goes through the same tasks and finds them done. So nothing needs pickling, and whatever fails in
a worker fails again in the parent, as it would have without workers.
"""

import io
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from aoa_lightning.io.digest import digest
from aoa_lightning.runs import signals
from aoa_lightning.runs.console import progress, say
from aoa_lightning.runs.run import Run

_POLL_S = 0.1


def side_by_side[T](run: Run, name: str, tasks: Sequence[Callable[[], T]]) -> list[T]:
    """``[task() for task in tasks]``, with one process for each of torch's threads.

    A task does its slow work in steps of ``run``, and uses no step of another task. It may be
    called twice. List long tasks first. On a GPU, under DDP and outside Linux this is a plain loop.
    """
    workers = min(torch.get_num_threads(), len(tasks))
    on_cpu = run.hardware.accelerator == "cpu" and not run.hardware.distributed
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if workers > 1 and on_cpu and may_fork:
        _in_workers(run, name, tasks, workers)
    before, after, results = run._upstream, [], []
    for task in tasks:
        run._upstream = before
        results.append(task())
        after.append(run._upstream)
    run._upstream = digest(before, *after)
    return results


def _in_workers(run: Run, name: str, tasks: Sequence[Callable[[], object]], count: int) -> None:
    """Return once the tasks are done, one has failed, or the workers have saved and stopped."""
    context = multiprocessing.get_context("fork")
    taken, workers, pipes = context.Value("i", 0), [], []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe(duplex=False)
            worker = context.Process(target=_work, args=(run, tasks, taken, theirs))
            with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                worker.start()  # Python warns of the libraries' idle threads, which it never uses
            workers.append(worker)
            pipes.append(ours)
        with progress(name, len(tasks)) as bar:
            while pipes:
                if signals.requested():
                    for worker in workers:
                        worker.terminate()  # it saves first
                elif any(worker.exitcode for worker in workers):
                    return say("A worker has failed, so the rest runs in one process.")
                ended = [pipe for pipe in wait(pipes, _POLL_S) if not _serve(run, bar, pipe)]
                pipes = [pipe for pipe in pipes if pipe not in ended]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _serve(run: Run, bar: tqdm, pipe: Any) -> bool:
    """Act on a worker's next message. False if the worker has ended."""
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        return False
    match message:
        case str():
            say(message)
        case (values, step):
            run._publish(values, step)
        case None:
            bar.update()
    return True


def _work(run: Run, tasks: Sequence[Callable[[], object]], taken: Any, pipe: Connection) -> None:
    def relay(values: Mapping[str, float], step: int) -> None:
        pipe.send((dict(values), step))

    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    threadpool_limits(1)
    torch.cuda.is_available = lambda: False  # nor does CUDA, whose generators Lightning would read
    tqdm.set_lock(threading.RLock())  # a killed worker must not hold the parent's
    sys.stderr, run.watchers, before, status = _Lines(pipe), [relay], run._upstream, 1
    with suppress(BaseException):
        while (index := _take(taken)) < len(tasks):
            run._upstream = before
            tasks[index]()
            sys.stdout.flush()
            pipe.send(None)
        status = 0
    os._exit(status)


def _take(counter: Any) -> int:
    with counter.get_lock():
        counter.value += 1
        return int(counter.value) - 1


def _end_with_parent() -> None:
    """A killed parent frees the folder's lock, so no worker may go on writing there."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


class _Lines(io.TextIOBase):
    """A worker's standard error, which the parent prints clear of its own progress bar."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def write(self, text: str) -> int:
        if line := text.strip():
            self._pipe.send(line)
        return len(text)
