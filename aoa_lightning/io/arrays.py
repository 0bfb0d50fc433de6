"""Named arrays and JSON metadata in one ``.npz`` file that holds no pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError, brief
from aoa_lightning.io.atomic import atomic

FORMAT_VERSION = 1


def save_arrays(path: Path, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
    """Write atomically. ``meta`` is stored as JSON text under the key ``meta``."""
    text = json.dumps({**meta, "format_version": FORMAT_VERSION})
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, meta=np.array(text), **arrays)


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read what `save_arrays` wrote."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
            meta = json.loads(str(arrays.pop("meta")))
            newer = meta.pop("format_version") > FORMAT_VERSION
        except Exception as error:  # zipfile and NumPy raise many kinds for damaged bytes
            cause = brief(error)
            raise InputError(f"{path} is damaged or was not written by aoa ({cause})") from error
    if newer:
        raise InputError(f"{path} has a newer format; upgrade aoa-lightning to read it")
    return arrays, meta
