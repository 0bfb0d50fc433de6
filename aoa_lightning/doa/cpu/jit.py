"""Compiling the kernels of this folder, which call helpers in each other's files."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba.extending

from aoa_lightning import jit

# Numba's own annotations do not describe how compiled code calls these.
intrinsic: Any = numba.extending.intrinsic

_SOURCES = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """`jit.kernel`, cached under a name that changes with any file here."""
    function.__qualname__ += f"_{_SOURCES}"
    return jit.kernel(function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It is inlined into them."""
    return jit.compiled(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)
