"""Choosing a device, and returning results as the kind of array that came in."""

from __future__ import annotations

import contextlib
import importlib
import logging
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from aoa_lightning.doa import checks
from aoa_lightning.errors import InputError

if TYPE_CHECKING:
    from aoa_lightning.doa.grid import Grid

logger = logging.getLogger(__name__)
_told: set[str] = set()


class Backend(Protocol):
    """The primitives that each device provides, and over which every estimator is written.

    Arrays are C-ordered unless stated. A matrix that is not finite, not Hermitian or without
    power gives NaN, and NaN passes through every later step of that item alone.
    """

    xp: Any

    def windowed_covariance(self, x: Any, window: int, hop: int) -> Any:
        """[..., M, T] with any strides -> [windows, batch, M, M]."""

    def leading_eigenpairs(self, cov: Any, count: int, with_vectors: bool = True) -> Any:
        """[B, M, M] -> descending shares of the trace [B, K], and unit vectors [B, K, M]."""

    def baseline_sums(self, form: Any, pairs: np.ndarray, count: int, factored: bool) -> Any:
        """Sums [B, count] of Q [B, M, M], or of Σ v vᴴ from [B, K, M], over rows (i, j, sum)."""

    def find_peaks(self, weights: Any, grid: Grid, count: int, heights: Any = None) -> Any:
        """Baseline sums [B, L] -> the directions [B, K, 3] of the highest peaks.

        ``heights`` [B, G], if given, take the place of a scan with the grid's table.
        """

    def inner_roots(self, coefficients: Any) -> Any:
        """[B, n + 1] -> the roots [B, n] of a self-reciprocal polynomial in the unit disc."""

    def solve(self, system: Any) -> Any:
        """[A | B] of shape [batch, N, 2 N] -> A⁻¹ B."""

    def eigenvalues(self, matrices: Any) -> Any:
        """[B, N, N] -> [B, N]."""

    def in_parts(self, function: Callable[[Any], Any], batch: Any) -> Any:
        """Apply ``function`` to C-ordered parts of the first axis, and join the results."""


class Placed(NamedTuple):
    """An input on the device that will compute, and the way back for results."""

    data: Any
    xp: Any
    restore: Callable[[Any], Any]

    @property
    def backend(self) -> Backend:
        """Imported on first use, because Numba is slow to import."""
        name = "aoa_lightning.doa.cpu" if self.xp is np else "aoa_lightning.doa.cuda"
        return importlib.import_module(name)


@contextlib.contextmanager
def placed(x: Any, device: str | None = None) -> Iterator[Placed]:
    """Put a NumPy, CuPy or torch array where ``device`` says: None means where it lies.

    Inside the block, CuPy works on the input's GPU, and for a tensor on torch's current stream.
    """
    if type(x) is np.ndarray and device is None:  # microseconds count for a single estimate
        with np.errstate(all="ignore"):
            yield Placed(_native(x), np, np.asarray)
        return
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    is_tensor = torch is not None and isinstance(x, torch.Tensor)
    is_cupy = isinstance(x, getattr(cupy, "ndarray", ()))
    on_gpu = is_cupy or (is_tensor and x.is_cuda)
    xp = importlib.import_module("cupy") if _wants_gpu(device, on_gpu) else np
    with contextlib.ExitStack() as scope, np.errstate(all="ignore"):
        if is_tensor:
            data, restore = _from_torch(torch, x, xp, scope)
        elif is_cupy:
            scope.enter_context(x.device)
            data, restore = (x.get() if xp is np else x), sys.modules["cupy"].asarray
        else:
            data, restore = xp.asarray(_native(x)), _to_host
        yield Placed(data, xp, restore)


def _native(x: Any) -> np.ndarray:
    x = checks.as_array("The input", x)
    if x.dtype.kind == "c" and not (x.dtype.isnative and x.itemsize <= 16):
        return x.astype(np.complex64 if x.itemsize == 8 else np.complex128)
    return x


def _to_host(x: Any) -> Any:
    return x if isinstance(x, np.ndarray | np.generic) else x.get()


def _from_torch(torch: Any, x: Any, xp: Any, scope: contextlib.ExitStack) -> tuple[Any, Any]:
    x = x.detach().resolve_conj().resolve_neg()
    if x.dtype in (torch.complex32, torch.bfloat16):
        x = x.to(torch.complex64 if x.is_complex() else torch.float32)
    if xp is np or not x.is_cuda:
        return xp.asarray(x.cpu().numpy()), lambda y: torch.as_tensor(_to_host(y), device=x.device)
    scope.enter_context(torch.cuda.device(x.device))
    scope.enter_context(xp.cuda.Device(x.device.index))
    stream = torch.cuda.current_stream(x.device)
    if hasattr(xp.cuda.Stream, "from_external") and hasattr(stream, "__cuda_stream__"):
        scope.enter_context(xp.cuda.Stream.from_external(stream))
    else:
        scope.enter_context(xp.cuda.ExternalStream(stream.cuda_stream, x.device.index))
    return xp.from_dlpack(x), torch.from_dlpack


def _wants_gpu(device: str | None, on_gpu: bool) -> bool:
    if device is not None:
        checks.choice("device", device, dict.fromkeys(["auto", "cpu", "cuda"]))
    if device == "cpu" or (device is None and not on_gpu):
        return False
    from aoa_lightning.doa.selfcheck import gpu_status

    status = gpu_status()
    if not status.usable and device == "cuda":
        raise InputError(f'device="cuda" cannot be used: {status.text}. Use "auto" or "cpu".')
    if not status.usable and status.text not in _told:
        _told.add(status.text)
        level = logging.WARNING if status.present or on_gpu else logging.INFO
        logger.log(level, "Finding directions on the CPU: %s.", status.text)
    return status.usable
