"""A jammer's position and direction, from a direction finder and its gate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.iq import iq_statistics
from aoa_lightning.io.snapshots import usable
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.gate import Gate
from aoa_lightning.modules.jammer import DirectionFinder, batch_rows
from aoa_lightning.networks import direction
from aoa_lightning.networks.spectra import as_real
from aoa_lightning.runs.console import say
from aoa_lightning.runs.source import Source

DATA = JammerDataModule
COLUMNS = ("x_m", "y_m", "z_m", "azimuth_deg", "elevation_deg", "los_probability")
STRANGE_LEVEL_DB = 25.0


def predict(path: Path, files: Sequence[Path], data: JammerDataModule) -> pd.DataFrame:
    """One row per snapshot. An unusable one has ``valid`` false and no values.

    ``path`` is a run or any of its direction finders.
    """
    source = Source(path)
    model, gate = load_module(source.checkpoint_path), stored_gate(source)
    if not isinstance(data, JammerDataModule):
        raise InputError(f"{path} holds a direction finder; use --data=JammerIQ")
    if (antennas := len(data.elements_m)) != len(model.gains):
        raise InputError(
            f"data.elements_m has {antennas} antennas; the model has {len(model.gains)}"
        )
    samples, tables = model.hparams["samples"], []
    for file in [data.open_file(path) for path in files]:
        rows = batch_rows(antennas, samples)
        batches = (
            block[start : start + rows]
            for block in file.blocks(samples)
            for start in range(0, len(block), rows)
        )
        found = np.concatenate([_estimates(model, gate, iq) for iq in batches])
        values, levels_db = found[:, :-1], found[:, -1]
        check_level(levels_db[~np.isnan(levels_db)], str(file.path))
        valid = np.isfinite(values[:, : None if gate else -1]).all(1)
        values[~valid] = np.nan
        where = {"file": str(file.path), "snapshot": np.arange(file.count)}
        columns = dict(zip(COLUMNS, values.T, strict=True))
        tables.append(pd.DataFrame(where | columns | {"valid": valid}))
    return pd.concat(tables, ignore_index=True)


def stored_gate(source: Source) -> Gate | None:
    """The gate beside the source's checkpoint. ``aoa fit`` leaves none."""
    path = source.models / "gate.ckpt"
    return load_module(path) if path.exists() else None


@torch.inference_mode()
def _estimates(model: DirectionFinder, gate: Gate | None, iq: np.ndarray) -> np.ndarray:
    """`COLUMNS` and the level, ``[N, 7]``; NaN for an unusable snapshot."""
    found, good = np.full((len(iq), len(COLUMNS) + 1), np.nan), usable(iq)
    if good.any():
        kept = torch.from_numpy(iq[good])
        x = as_real(kept)
        outputs = model(x)
        los = torch.full([len(x)], torch.nan)
        if gate is not None:
            los = gate(iq_statistics(kept * (1 / gate.hparams["amplitude"]), torch))
        angles = direction.angles_deg(outputs)
        found[good] = torch.column_stack([outputs[:, :3], angles, los, levels_db(model, x)])
    return found


def levels_db(model: DirectionFinder, x: Tensor) -> Tensor:
    """The power of snapshots ``[N, 2M, T]`` over that of the training data, ``[N]``."""
    return 10 * (2 * (x / model.amplitude).square().mean((1, 2))).clamp(1e-37, 1e37).log10()


def check_level(levels_db: np.ndarray, name: str) -> None:
    """Warn if snapshots seem to have other units than the training data."""
    if len(levels_db) and abs(level_db := np.median(levels_db)) > STRANGE_LEVEL_DB:
        say(
            f"{name} is {level_db:+.0f} dB from the training data's level, so the estimates are "
            "unreliable; scale it to the same units, or use aoa run on this receiver's data."
        )
