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


class Status(NamedTuple):
    usable: bool
    present: bool
    text: str


def self_check() -> str:
    """One line on the state of the CUDA kernels. The check runs once in a process."""
    return gpu_status().text


@functools.cache
def gpu_status() -> Status:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        if _driver_sees_gpu():
            return Status(False, True, "CuPy is not installed (pip install 'aoa-lightning[cuda]')")
        return Status(False, False, "no CUDA GPU was found, and CuPy is not installed")
    try:
        if not cupy.is_available():
            return Status(False, False, "no CUDA GPU was found")
        fault = _first_disagreement(cupy)
    except Exception as error:  # the driver, NVRTC and CuPy each have errors of their own
        fault = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    if fault:
        return Status(False, True, f"the CUDA kernels failed their self-check ({fault})")
    return Status(True, True, "the CUDA kernels agree with the CPU")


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
