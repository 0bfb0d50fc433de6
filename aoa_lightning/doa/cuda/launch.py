"""Compiling the ``.cu`` files, which CuPy caches on disk, and launching their kernels."""

from __future__ import annotations

import functools
from importlib import resources
from typing import Any

import cupy
import numpy as np

THREADS = 64  # small blocks spread a modest batch over every multiprocessor


def source(file: str) -> str:
    """The file's text with its include written out, so that CuPy's cache sees all of it."""
    common, text = (
        resources.files("aoa_lightning.doa.cuda").joinpath(name).read_text(encoding="utf-8")
        for name in ("common.cu", file)
    )
    return text.replace('#include "common.cu"', common)


@functools.cache
def kernel(file: str, name: str, **constants: Any) -> Any:
    defines = [f"-D{key}={value}" for key, value in constants.items()]
    return cupy.RawKernel(source(file), name, options=("-std=c++17", *defines))


def launch(function: Any, blocks: int, threads: int, *args: Any) -> None:
    """Whole numbers are passed as 64 bits. Kernels see only where an array starts."""
    words = (np.int64(a) if isinstance(a, int | np.integer) else a for a in args)
    if blocks:
        function((blocks,), (threads,), tuple(words))


def for_each(function: Any, batch: int, *args: Any) -> None:
    """One thread for each problem."""
    launch(function, -(-batch // THREADS), THREADS, batch, *args)
