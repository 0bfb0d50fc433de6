"""``aoa doctor``: what this machine can do. It contacts no service but the local SLURM."""

import argparse
import os
import platform
import shutil
import subprocess
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

from aoa_lightning import __version__
from aoa_lightning.io.digest import cache_dir

_LIBRARIES = (
    *("torch", "lightning", "numpy", "numba", "scikit-learn"),
    *("jsonargparse", "river", "optuna", "wandb"),
)


def main(argv: list[str]) -> None:
    argparse.ArgumentParser(prog="aoa doctor", description=__doc__).parse_args(argv)
    checks: dict[str, Callable[[], str]] = {
        "aoa-lightning": lambda: f"{__version__} on Python {platform.python_version()}",
        "libraries": lambda: ", ".join(map(_library, _LIBRARIES)),
        "devices": _devices,
        "kernels": _kernels,
        "SLURM": _slurm,
        "W&B": _wandb,
        "cache": lambda: str(cache_dir()),
    }
    for name, check in checks.items():
        try:
            finding = check()
        except Exception as error:  # one broken part must not hide the others
            finding = f"not usable: {type(error).__name__}: {error}"
        print(f"{name:<15}{finding}", flush=True)


def _library(name: str) -> str:
    try:
        return f"{name} {version(name)}"
    except PackageNotFoundError:
        return f"{name} missing"


def _devices() -> str:
    import torch

    cards = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return f"{torch.get_num_threads()} CPU threads; {', '.join(cards) or 'no GPU'}"


def _kernels() -> str:
    from aoa_lightning import doa

    return doa.self_check()


def _slurm() -> str:
    if shutil.which("sbatch") is None:
        return "not usable: sbatch is not installed"
    done = subprocess.run(
        ["sinfo", "--noheader", "--format=%P"], capture_output=True, text=True, timeout=10
    )
    if done.returncode:
        return f"not usable: {done.stderr.strip().splitlines()[-1]}"
    return f"usable, with partitions {', '.join(done.stdout.split())}"


def _wandb() -> str:
    from aoa_lightning.runs.tracking import has_key

    mode = os.environ.get("WANDB_MODE", "online")
    if mode != "online":
        return f"{mode}, because of WANDB_MODE"
    return "has an API key" if has_key() else "offline only: no API key (see `wandb login`)"
