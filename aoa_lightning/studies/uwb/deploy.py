"""The model that a run leaves for ``aoa predict``."""

from typing import Any

import numpy as np

from aoa_lightning.io.uwb import CIRs
from aoa_lightning.learners.store import save_estimator
from aoa_lightning.learners.uwb.default import fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import Columns, Head, take
from aoa_lightning.learners.uwb.selection import Links, thinned
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.predictors.uwb import HEADS
from aoa_lightning.runs.run import Run


def fit_default(
    record: CIRs, table: Columns, unseen: np.ndarray, most: int, seed: int
) -> dict[str, Head | None]:
    """The default "classifier" and "corrector", from labelled CIRs and their columns."""

    def fit(learn: Any, target: np.ndarray, rows: np.ndarray) -> Head | None:
        if len(rows) < 2:
            return None
        rows = rows[thinned(record.link[rows], most, seed)]
        links = Links(record.link[rows], unseen[rows])
        return learn(take(table, rows), target[rows], links, seed).head

    return {
        "classifier": fit(fit_classifier, record.label, np.arange(len(record))),
        "corrector": fit(
            fit_corrector, record.error_m, np.flatnonzero(np.isfinite(record.error_m))
        ),
    }


def save(run: Run, network: IInsVAE, heads: dict[str, Head | None], table: Columns) -> None:
    """Write both files. ``table`` holds the heads' training rows."""
    run.save_module("model", network)
    energy_db = [float(table["energy_db"].min()), float(table["energy_db"].max())]
    with run.write(HEADS) as path:
        save_estimator(path, heads, {"energy_db": energy_db})
