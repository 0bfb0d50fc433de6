"""Compiling kernels with Numba, once for each installation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# No fastmath: it would delete the NaN checks.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports the whole compiler, and SciPy, which takes 0.3 s."""
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk only costs the next process time
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, without the GIL and with NumPy's rules for division by zero."""
    return numba.njit(**_OPTIONS, **options)(function)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """`compiled`, and cached beside the source or else in the user's cache folder.

    The cache notices changes only in the function's own file.
    """
    dispatcher = compiled(function, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(function)
    return dispatcher
