"""Whether there is a GPU, and whether its kernels agree with the CPU's."""

from __future__ import annotations

import ctypes
import functools
import importlib
import sys
from typing import Any, NamedTuple

import numpy as np

from aoa_lightning.doa import forms, subspace
from aoa_lightning.doa.arrays import ULA, URA
from aoa_lightning.doa.devices import Backend

_MISSING = "CuPy is not installed (pip install '.[cuda]' in the checkout)"


class Status(NamedTuple):
    usable: bool
    present: bool
    text: str


def self_check() -> str:
    """One line on the state of the CUDA kernels. The check runs once in a process."""
    return gpu_status().text


@functools.cache
def gpu_status() -> Status:
    cupy, fault = _working_cupy()
    if fault and not _driver_sees_gpu():
        also = f", and {_MISSING}" if fault == _MISSING else ""
        return Status(False, False, f"no CUDA GPU was found{also}")
    if fault:
        return Status(False, True, fault)
    try:
        fault = _first_disagreement(cupy)
    except Exception as error:  # the driver, NVRTC and CuPy each have errors of their own
        fault = _one_line(error)
    if fault:
        return Status(False, True, f"the CUDA kernels failed their self-check ({fault})")
    return Status(True, True, "the CUDA kernels agree with the CPU")


def _working_cupy() -> tuple[Any, str]:
    """CuPy, or else what keeps it from a GPU."""
    try:
        cupy = importlib.import_module("cupy")
        # is_available() would hide the cause, such as a driver that is too old for this CuPy.
        return cupy, "" if cupy.cuda.runtime.getDeviceCount() else "CuPy sees no GPU"
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return None, _MISSING
        return None, f"CuPy cannot use the GPU, and may not match its driver ({_one_line(error)})"


def _one_line(error: BaseException) -> str:
    error = error.__cause__ or error  # CuPy wraps a failed import in a page of advice
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def _driver_sees_gpu() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)


def _first_disagreement(cupy: Any) -> str:
    cpu, cuda = (importlib.import_module(f"aoa_lightning.doa.{name}") for name in ("cpu", "cuda"))
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(5, 18, 150, 2)) @ [1, 1j]
    x = (ULA(16).steering([-20.0, 35.0]).T @ noise[:, 16:] + 0.1 * noise[:, :16]).astype("c8")
    x[1, 2, 3] = np.nan
    with np.errstate(all="ignore"):
        expected, found = _exercise(cpu, x), _exercise(cuda, cupy.asarray(x))
    for name, value in expected.items():
        if not np.allclose(found[name].get(), value, rtol=0, atol=2e-3, equal_nan=True):
            return f"{name} differs from the CPU's"
    return ""


def _exercise(backend: Backend, x: Any) -> dict[str, Any]:
    """Results that pass through every kernel."""
    cov = backend.windowed_covariance(x, 100, 40).reshape(-1, 16, 16)
    line, xp = ULA(16), backend.xp
    angles = {
        "MUSIC": forms.peaks(backend, cov, line, 2, forms.music),
        "Capon": forms.peaks(backend, cov, line, 2, forms.capon),
        "two-dimensional MUSIC": forms.peaks(backend, cov, URA(4, 4, 0.4), 1, forms.music),
        "ESPRIT": subspace.esprit(backend, cov, line, 2, total=True),
        "root-MUSIC": subspace.root_music(backend, cov, line, 2),
    }
    return {
        "the covariance": cov,
        "the covariance in MATLAB's order": backend.windowed_covariance(x.T.copy().T, 100, 40),
        **{name: xp.sort(value, axis=1) for name, value in angles.items()},
    }
