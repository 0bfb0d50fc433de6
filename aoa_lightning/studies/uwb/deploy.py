"""The model that a run leaves, and ``aoa predict``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.uwb import CIRDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb import CIRs
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.learners.uwb.default import fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import Columns, Head, take
from aoa_lightning.learners.uwb.selection import Links, thinned
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.runs.console import say
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.uwb.bench import described

_HEADS = "models/heads.npz"
_ENERGY_MARGIN_DB = 10.0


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
    with run.write(_HEADS) as path:
        save_estimator(path, heads, {"energy_db": energy_db})


def predict(folder: Path, files: Sequence[Path], data: CIRDataModule) -> pd.DataFrame:
    """One row per CIR: its class, the probabilities, and the corrected range."""
    network = load_module(folder / "models/model.ckpt")
    heads, meta = load_estimator(folder / _HEADS)
    tables = []
    for path in files:
        record = data.read_file(path)
        usable = np.flatnonzero(record.usable)
        if not len(usable):
            raise InputError(f"every CIR in {path} is silent or not finite; check the recording")
        if len(usable) < len(record):
            say(f"{len(record) - len(usable)} CIRs of {path} are silent or not finite: no answer.")
        table = described(record[usable], network, Run(folder))
        _warn_of_other_levels(path, table["energy_db"], *meta["energy_db"])
        found = _answers(heads, table, record.range_m[usable]).set_axis(usable)
        inside = np.where(record.file == path.name, "", "/" + record.file)  # an archive's logs
        places = pd.DataFrame({"file": str(path) + inside})
        places["cir"] = places.groupby("file").cumcount()
        tables.append(places.join(found))
    return pd.concat(tables, ignore_index=True)


def _answers(heads: dict[str, Any], table: Columns, range_m: np.ndarray) -> pd.DataFrame:
    classes = heads["classifier"].estimator.classes_
    shares = heads["classifier"].probabilities(table, classes)
    error_m = np.nan if heads["corrector"] is None else heads["corrector"].predict(table)
    return pd.DataFrame(
        {
            "class": classes[shares.argmax(1)],
            "probability": shares.max(1),
            "range_m": range_m,
            "range_error_m": error_m,
            "corrected_range_m": np.maximum(range_m - error_m, 0),
        }
        | {f"p({name})": share for name, share in zip(classes, shares.T, strict=True)}
    )


def _warn_of_other_levels(path: Path, energy_db: np.ndarray, low: float, high: float) -> None:
    level = np.median(energy_db)
    if not low - _ENERGY_MARGIN_DB < level < high + _ENERGY_MARGIN_DB:
        say(
            f"{path} has an energy of {level:.0f} dB, but training saw {low:.0f} to {high:.0f} dB: "
            "do not trust these answers before aoa finetune --rescale=true on this device's data."
        )
