import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from aoa_lightning.doa import devices, selfcheck
from tests.doa import fake_cupy


@pytest.fixture
def install_cupy(monkeypatch):
    """Put a module (None: nothing) in CuPy's place, and forget all that was learned about it."""

    def forget():
        selfcheck.gpu_status.cache_clear()
        devices._told.clear()
        for name in [name for name in sys.modules if name.startswith("aoa_lightning.doa.cuda")]:
            del sys.modules[name]

    def install(module):
        forget()
        monkeypatch.setitem(sys.modules, "cupy", module)
        return module

    yield install
    forget()


@pytest.fixture
def emulated_cupy(install_cupy):
    if not shutil.which("g++"):
        pytest.skip("running the CUDA source on the CPU needs g++")
    return install_cupy(fake_cupy)


@pytest.fixture
def real_cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("no CUDA GPU")
    return cupy


@pytest.fixture(params=["cpu", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Each place where the kernels run. ``put`` and ``get`` move arrays there and back."""
    if request.param == "cpu":
        return SimpleNamespace(put=np.asarray, get=np.asarray)
    cupy = request.getfixturevalue("real_cupy" if request.param == "cuda" else "emulated_cupy")
    if request.param == "emulated":  # the self-check has tests of its own
        monkeypatch.setattr(selfcheck, "_first_disagreement", lambda cupy: "")
    assert selfcheck.gpu_status().usable, selfcheck.self_check()
    return SimpleNamespace(put=cupy.asarray, get=lambda x: x.get())
