import logging
import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from aoa_lightning import doa
from aoa_lightning.doa import selfcheck
from aoa_lightning.errors import InputError
from tests.doa.reference import line, record

PACKAGE = Path(doa.__file__).parent
CSI = record(line(16), 20)[:, None].astype(np.complex64)


def features(csi=CSI, device=None):
    return doa.aoa_features(csi, 1, 100, 50, device=device)


def python(code, **environment):
    env = os.environ | environment
    run = subprocess.run([sys.executable, "-Pc", code], env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_tensors_come_back_as_tensors(where, request):
    if where == "cuda":
        request.getfixturevalue("real_cupy")
        if not torch.cuda.is_available():
            pytest.skip("torch was built without CUDA")
    csi = torch.tensor(CSI.conj(), device=where, requires_grad=True).conj()
    cov = doa.covariance(csi[:, 0], device=where)
    found = doa.music(doa.smooth(cov), doa.ULA(16), device=where)
    for result in (cov, found.angles_deg, found.valid, doa.count_sources(cov, 200), features(csi)):
        assert result.device == csi.device
    np.testing.assert_allclose(features(csi, where).cpu(), features(), atol=1e-3)
    assert found.angles_deg.item() == pytest.approx(20, abs=0.1)


@pytest.mark.gpu
def test_the_gpu_passes_its_self_check_and_indexes_past_4_gigabytes(real_cupy):
    assert doa.self_check() == "the CUDA kernels agree with the CPU"
    if real_cupy.cuda.Device().mem_info[0] < 6e9:
        pytest.skip("needs 6 GB of free GPU memory")
    x = real_cupy.zeros((18, 16, 2**21), np.complex64)
    x[-1] = 2
    np.testing.assert_allclose(doa.covariance(x)[-1].get(), 4)


def test_auto_and_cuda_use_a_gpu_that_passes(emulated_cupy, monkeypatch):
    assert doa.self_check() == "the CUDA kernels agree with the CPU"
    expected = features()
    on_cpu = features(emulated_cupy.asarray(CSI), "cpu")
    np.testing.assert_array_equal(on_cpu.get(), expected)
    monkeypatch.delattr("aoa_lightning.doa.cpu.windowed_covariance")
    for device in ("auto", "cuda"):
        assert isinstance(features(device=device), np.ndarray)
        np.testing.assert_allclose(features(device=device), expected, atol=1e-3)
        assert isinstance(features(torch.tensor(CSI), device), torch.Tensor)


def falls_back(caplog, cause, level):
    with caplog.at_level(logging.INFO, "aoa_lightning"):
        for _ in range(2):
            np.testing.assert_array_equal(features(device="auto"), features())
    (said,) = caplog.records
    assert (said.levelname, cause in said.message) == (level, True)
    with pytest.raises(InputError, match=cause):
        features(device="cuda")


def test_a_missing_barrier_fails_the_self_check(emulated_cupy, monkeypatch, caplog):
    from aoa_lightning.doa.cuda.launch import source

    launch = sys.modules[source.__module__]
    monkeypatch.setattr(launch, "source", lambda f: source(f).replace("__syncthreads();", "", 1))
    falls_back(caplog, "the covariance differs", "WARNING")


def test_a_compiler_error_fails_the_self_check(emulated_cupy, monkeypatch, caplog):
    def refuse(*args, **kwargs):
        raise RuntimeError("NVRTC\nfailed")

    monkeypatch.setattr(emulated_cupy, "RawKernel", refuse)
    falls_back(caplog, "NVRTC failed", "WARNING")


@pytest.mark.parametrize(("gpu", "level"), [(True, "WARNING"), (False, "INFO")])
def test_without_cupy(gpu, level, install_cupy, monkeypatch, caplog):
    install_cupy(None)
    monkeypatch.setattr(selfcheck, "_driver_sees_gpu", lambda: gpu)
    falls_back(caplog, "CuPy is not installed", level)


@pytest.mark.parametrize(
    ("gpu", "cause", "level"), [(True, "InsufficientDriver", "WARNING"), (False, "no CUDA", "INFO")]
)
def test_a_cupy_that_reaches_no_gpu(gpu, cause, level, install_cupy, monkeypatch, caplog):
    def count():
        raise RuntimeError("cudaErrorInsufficientDriver")

    runtime = SimpleNamespace(getDeviceCount=count)
    install_cupy(SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    monkeypatch.setattr(selfcheck, "_driver_sees_gpu", lambda: gpu)
    falls_back(caplog, cause, level)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise ModuleNotFoundError(name='cupy')", "CuPy is not installed"),
        ("raise ImportError('libcudart is missing')", "libcudart is missing"),
    ],
)
def test_the_fallback_is_seen_with_no_logging_set_up(body, cause, tmp_path):
    (tmp_path / "cupy.py").write_text(body)
    code = f"""if True:
        import sys
        sys.stderr, sys.path[:0] = sys.stdout, [{str(tmp_path)!r}]
        from aoa_lightning import doa
        from aoa_lightning.doa import devices, selfcheck
        selfcheck._driver_sees_gpu = lambda: True
        with devices.placed([1j], "auto"), devices.placed([1j], "auto"):
            pass
    """
    (said,) = python(code).splitlines()
    assert "on the CPU" in said
    assert cause in said


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_compiles_the_kernels(tmp_path):
    files = sorted((PACKAGE / "cuda").glob("*.cu"))
    texts = [file.read_text().replace('#include "common.cu"', "") for file in files]
    (tmp_path / "all.cu").write_text("\n".join(texts))
    for options in ([], ["-DREAL=double", "-DSIZE=64", "-DSLICES=1"]):
        command = ["nvcc", "-cubin", "-arch=sm_90", "-Werror=all-warnings", *options, "all.cu"]
        subprocess.run(command, cwd=tmp_path, check=True)


def test_importing_needs_neither_torch_nor_numba():
    code = "import sys, aoa_lightning.doa; print({'torch', 'numba', 'cupy'} & set(sys.modules))"
    assert python(code) == "set()\n"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_in_a_forked_child(monkeypatch):
    monkeypatch.setenv("AOA_NUM_THREADS", "2")
    csi = np.tile(CSI, (1, 300, 1))
    expected = features(csi)
    with multiprocessing.get_context("fork").Pool(1) as workers:
        np.testing.assert_array_equal(
            workers.apply_async(doa.aoa_features, (csi, 1, 100, 50)).get(60), expected
        )


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "flags"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "")])
def test_narrower_registers_and_an_unwritable_install(cpu, flags, tmp_path):
    if flags and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")
    copy = tmp_path / "aoa_lightning"
    shutil.copytree(PACKAGE, copy / "doa", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "errors.py", "jit.py", "threads.py"):
        shutil.copy(PACKAGE.parent / name, copy)
    (copy / "doa/cpu/__pycache__").touch()  # blocks even root
    code = """if True:
        import numpy as np
        from aoa_lightning import doa
        for size, order in [(16, "F"), (16, "C"), (5, "F"), (11, "C")]:
            x = np.random.default_rng(0).normal(size=(size, 301, 2)) @ [1, 1j]
            cov = doa.covariance(x.astype("c8", order))
            assert np.allclose(cov, x @ x.conj().T / 301, atol=1e-5)
    """
    cache = tmp_path / "cache"
    python(
        code, PYTHONPATH=str(tmp_path), XDG_CACHE_HOME=str(cache), NUMBA_CACHE_DIR="",
        NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=flags,
    )  # fmt: skip
    assert list(cache.rglob("*.nbc"))
