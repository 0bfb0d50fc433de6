"""Fitted learners as byte tensors, so that checkpoints still load with ``weights_only=True``."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from aoa_lightning.learners.store import load_estimator, save_estimator


def to_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def to_bytes(tensor: Tensor) -> bytes:
    return tensor.cpu().numpy().tobytes()


def pack_estimator(estimator: Any) -> Tensor:
    """The file that `save_estimator` writes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "learner.npz")
        save_estimator(path, estimator)
        return to_tensor(path.read_bytes())


def unpack_estimator(packed: Tensor) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "learner.npz")
        path.write_bytes(to_bytes(packed))
        return load_estimator(path)[0]
