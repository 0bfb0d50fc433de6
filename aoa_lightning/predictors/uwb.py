"""``aoa predict`` for UWB runs. The network, and torch, load only if the model uses its codes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.uwb import CIRDataModule, columns
from aoa_lightning.errors import InputError
from aoa_lightning.features.cir import physical_features
from aoa_lightning.io.uwb import CIRs
from aoa_lightning.learners.store import load_estimator
from aoa_lightning.learners.uwb.heads import Columns
from aoa_lightning.runs.console import say

if TYPE_CHECKING:
    from aoa_lightning.modules.iins_vae import IInsVAE
    from aoa_lightning.runs.run import Run

DATA = CIRDataModule
HEADS = "models/heads.npz"
_NETWORK_COLUMNS = {"layer", "bottleneck", "network_error_m"}
_BATCH = 512
_ENERGY_MARGIN_DB = 10.0


def predict(folder: Path, files: Sequence[Path], data: CIRDataModule) -> pd.DataFrame:
    """One row per CIR: its class, the probabilities, and the corrected range."""
    heads, meta = load_estimator(folder / HEADS)
    network = None
    if any(head and _NETWORK_COLUMNS & set(head.names) for head in heads.values()):
        from aoa_lightning.modules.checkpoint import load_module
        from aoa_lightning.runs.run import Run

        network = load_module(folder / "models/model.ckpt"), Run(folder)
    tables = []
    for path in files:
        record = data.read_file(path)
        places = _places(path, record)
        usable = np.flatnonzero(record.usable)
        if not len(usable):
            raise InputError(f"every CIR in {path} is silent or not finite; check the recording")
        if len(usable) < len(record):
            say(f"{len(record) - len(usable)} CIRs of {path} are silent or not finite: no answer.")
            record = record[usable]
        table = physical_features(record) | (network_columns(record, *network) if network else {})
        _warn_of_other_levels(path, table["energy_db"], *meta["energy_db"])
        tables.append(places.join(_answers(heads, table, record.range_m).set_axis(usable)))
    return pd.concat(tables, ignore_index=True)


def network_columns(record: CIRs, network: "IInsVAE", run: "Run") -> dict[str, np.ndarray]:
    """The frozen network's outputs, as columns that a `Head` may use beside the features."""
    from aoa_lightning.runs.batches import Batches

    outputs = run.predict(network, Batches(columns(record), _BATCH))
    best = outputs["probabilities"].argmax(1).numpy()
    return {
        "layer": outputs["layer"].numpy(),
        "bottleneck": outputs["bottleneck"].numpy(),
        "network_error_m": outputs["error_m"].numpy(),
        "network_label": np.array(network.hparams["classes"])[best],
    }


def _places(path: Path, record: CIRs) -> pd.DataFrame:
    """Each CIR's file, which may be a log inside an archive, and its number there."""
    which, names = pd.factorize(record.file)
    files = pd.Index([str(path) if name == path.name else f"{path}/{name}" for name in names])
    return pd.DataFrame({"file": files[which], "cir": pd.Series(which).groupby(which).cumcount()})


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
