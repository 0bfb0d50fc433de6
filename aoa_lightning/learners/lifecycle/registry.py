"""Model versions on disk, one of which is in service."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aoa_lightning.io.atomic import atomic
from aoa_lightning.learners.store import save_estimator


def promote(in_service: Path, model: Any, version: int, meta: Mapping[str, Any]) -> None:
    """Keep the model as ``<name>-vNNN.npz``, then make ``in_service`` a copy of it in one step.

    A reader finds the earlier model or the new one, never a part. Earlier versions stay.
    """
    kept = in_service.with_stem(f"{in_service.stem}-v{version:03d}")
    save_estimator(kept, model, {**meta, "version": version})
    with atomic(in_service) as partial:
        shutil.copyfile(kept, partial)
