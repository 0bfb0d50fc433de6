"""A stand-in for CuPy that runs RawKernels on the CPU, through g++ and shim.h.

Like CuPy, it refuses to mix its arrays with NumPy's, so the real launch code is tested.
"""

import contextlib
import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_HOST = np.ndarray


class _Device(contextlib.nullcontext):
    id = 0


class ndarray:
    __array_ufunc__ = None
    device = _Device()

    def __init__(self, host):
        self._host = host

    def get(self):
        return self._host.copy()

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __getattr__(self, name):
        value = getattr(self._host, name)
        return _on_device(value) if callable(value) else _wrap(value)


def _wrap(value):
    return ndarray(np.asarray(value)) if isinstance(value, _HOST | np.generic) else value


def _unwrap(value):
    if isinstance(value, _HOST):
        raise TypeError("Unsupported type numpy.ndarray")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value._host if isinstance(value, ndarray) else value


def _on_device(function):
    def call(*args, **kwargs):
        result = function(*_unwrap(args), **kwargs)
        return list(map(_wrap, result)) if isinstance(result, list) else _wrap(result)

    return call


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "pow", "matmul", "and", "or"]
_OTHERS = ["lt", "le", "gt", "ge", "eq", "neg", "abs", "len", "bool", "getitem", "setitem"]
for _name in [side + name for name in _ARITHMETIC for side in ("", "r", "i")] + _OTHERS:
    _method = _on_device(getattr(_HOST, f"__{_name}__"))
    setattr(ndarray, f"__{_name}__", _method)


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    value = getattr(np, name)
    return value if isinstance(value, type) else _on_device(value)


def asarray(x):
    return x if isinstance(x, ndarray) else ndarray(np.array(x))


def empty(shape, dtype=float):
    """Poisoned, so that reading before writing shows."""
    return ndarray(np.full(shape, np.nan, dtype))


cuda = SimpleNamespace(
    get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
    runtime=SimpleNamespace(getDeviceCount=lambda: 1),
)


@functools.cache
def _library(code, options):
    kernels = re.findall(r'extern "C" __global__ void (?:__.*?\)\s+)?(\w+)(.*?)\n}', code, re.S)
    exports = [f"EXPORT({name}, {int('__syncthreads' in body)})" for name, body in kernels]
    shim = Path(__file__).with_name("shim.h")
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "kernels.so")
        command = ["g++", "-O1", "-shared", "-fPIC", *options, "-include", shim, "-o", target]
        text = "\n".join([code, *exports])
        subprocess.run([*command, "-xc++", "-"], input=text, text=True, check=True)
        return ctypes.CDLL(str(target))


def _argument(value):
    if isinstance(value, ndarray):
        return "P", ctypes.c_void_p(value._host.ctypes.data)
    kind, box = {np.int64: ("q", ctypes.c_int64), np.float64: ("d", ctypes.c_double)}[type(value)]
    return kind, box(value)


class RawKernel:
    def __init__(self, code, name, options=()):
        self.code, self.name, self.options = code, name, options

    def __call__(self, grid, block, args):
        assert 0 < grid[0] < 2**31
        assert 0 < block[0] <= 1024
        run = getattr(_library(self.code, self.options), f"launch_{self.name}")
        run.restype = ctypes.c_bool
        kinds, boxes = zip(*map(_argument, args), strict=True)
        pointers = (ctypes.c_void_p * len(args))(*map(ctypes.addressof, boxes))
        assert run(grid[0], block[0], "".join(kinds).encode(), pointers), "wrong arguments"
