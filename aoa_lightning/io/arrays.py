"""Named arrays and JSON metadata in one ``.npz`` file that holds no pickle."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.atomic import atomic

FORMAT_VERSION = 1


def save_arrays(path: Path, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
    """Write atomically. ``meta`` is stored as JSON text under the key ``meta``."""
    text = json.dumps({**meta, "format_version": FORMAT_VERSION})
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, meta=np.array(text), **arrays)


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read what `save_arrays` wrote."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        meta = json.loads(str(arrays.pop("meta")))
        version = meta.pop("format_version")
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or was not written by aoa ({error})") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}; upgrade aoa-lightning to read it")
    return arrays, meta
