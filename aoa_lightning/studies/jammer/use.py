"""``aoa predict`` and ``aoa finetune`` for a direction finder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from aoa_lightning import continual
from aoa_lightning.datamodules.jammer import JammerDataModule, JammerIQ
from aoa_lightning.errors import InputError
from aoa_lightning.io.snapshots import usable
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.gate import Gate, Statistics
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks import direction
from aoa_lightning.networks.spectra import as_real
from aoa_lightning.runs.console import say
from aoa_lightning.runs.finetune import FinetuneOptions, adapted, before_and_after
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Results
from aoa_lightning.studies.jammer import gating
from aoa_lightning.studies.jammer.doubts import label_doubts
from aoa_lightning.studies.jammer.learning import Lessons, domain_errors
from aoa_lightning.studies.jammer.options import GateOptions

COLUMNS = ("x_m", "y_m", "z_m", "azimuth_deg", "elevation_deg", "los_probability")
STRANGE_LEVEL_DB = 25.0


def predict(folder: Path, files: Sequence[Path], data: JammerDataModule) -> pd.DataFrame:
    """One row per snapshot. An unusable one has ``valid`` false and no values."""
    model, gate = (load_module(folder / f"models/{name}.ckpt") for name in ("model", "gate"))
    tables = []
    for path in files:
        iq = data.read_file(path, model.hparams["samples"])
        if iq.shape[1] != len(model.gains):
            raise InputError(f"{path} has {iq.shape[1]} antennas; the model has {len(model.gains)}")
        valid = usable(iq)
        values = np.full((len(iq), len(COLUMNS)), np.nan)
        for rows in torch.from_numpy(np.flatnonzero(valid)).split(256) if valid.any() else ():
            values[rows.numpy()] = _estimates(model, gate, iq[rows.numpy()])
        if valid.any():
            some = iq[_thinned(np.flatnonzero(valid))]
            _check_level(model, as_real(torch.from_numpy(some)), str(path))
        valid &= np.isfinite(values).all(1)
        values[~valid] = np.nan
        where = {"file": str(path), "snapshot": np.arange(len(iq))}
        found = dict(zip(COLUMNS, values.T, strict=True))
        tables.append(pd.DataFrame(where | found | {"valid": valid}))
    return pd.concat(tables, ignore_index=True)


@torch.no_grad()
def _estimates(model: DirectionFinder, gate: Gate, iq: np.ndarray) -> np.ndarray:
    """`COLUMNS`, ``[N, 6]``."""
    x = as_real(torch.from_numpy(iq))
    outputs = model(x)
    los = gate(Statistics(gate.hparams["amplitude"]).predict_step({"x": x}))
    return torch.column_stack([outputs[:, :3], direction.angles_deg(outputs), los]).numpy()


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // 256]


def _check_level(model: DirectionFinder, x: Tensor, name: str) -> None:
    power = 2 * (x.double() / model.amplitude).square().mean((1, 2))
    if abs(level_db := 10 * float(power.median().log10())) > STRANGE_LEVEL_DB:
        say(
            f"{name} is {level_db:+.0f} dB from the training data's level, so the estimates are "
            "unreliable; scale it to the same units, or use aoa run on this receiver's data."
        )


@dataclass
class UpdateOptions(FinetuneOptions):
    """Learning new domains.

    Args:
        epochs: Passes over each new domain.
        strategy: Any of finetune, joint, replay, der, ewc, kfac, mas, distillation and physics,
            joined by +, as in replay+ewc. By default the source's.
        strategy_args: Options by strategy, such as {replay: {capacity: 500}}.
        los_threshold: LoS probability above which the physics loss applies.
    """

    epochs: int = 8
    strategy: str | None = None
    strategy_args: dict[str, dict[str, Any]] = field(default_factory=dict)
    los_threshold: float = 0.9

    def __post_init__(self) -> None:
        continual.build({name: {} for name in self.strategy.split("+")} if self.strategy else {})
        continual.build(self.strategy_args)
        if not 0 <= self.los_threshold <= 1:
            raise InputError(f"los_threshold must be from 0 to 1, not {self.los_threshold}")


def finetune(run: Run, source: Source, data: JammerDataModule, options: UpdateOptions) -> Results:
    """Learn the data's domains in turn. Only joint training needs the source's data."""
    before = adapted(source, FinetuneOptions())
    if not isinstance(before, DirectionFinder):
        raise InputError(f"{source.path} holds no direction finder; name the run or its model.ckpt")
    if options.lr is not None:
        options = replace(options, model={"later_lr_factor": 1.0} | options.model)
    old, samples = source.data(), before.hparams["samples"]
    if isinstance(data, JammerIQ) and data.most_samples > samples:
        say(f"The model takes the first {samples} samples of each snapshot.")
        data.most_samples = samples
    if isinstance(old, JammerIQ):
        old.most_samples = samples
    model = cast(DirectionFinder, adapted(source, options, data.model_args()))
    _check_level(model, data.columns(_thinned(data.rows("train")))["x"], "The new data")
    if data.source == "measured":
        for doubt in label_doubts(data):
            say(doubt)
    stored = source.models / "gate.ckpt"
    gate = (
        load_module(stored) if stored.exists() else gating.fit_gates(run, data, GateOptions()).gate
    )

    def lessons_of(some: JammerDataModule) -> Lessons:
        statistics = gating.statistics(run, some, gate.hparams["amplitude"])
        return Lessons(
            run, some, gating.probabilities(run, gate, statistics) > options.los_threshold
        )

    sets = {"target": lessons_of(data)}
    if old is not None:
        sets["source"] = lessons_of(old)
    model = _with_strategies(model, options, sets.get("source"))
    for domain in data.domains:
        model = sets["target"].learn("finetune", model, domain, options.epochs)
    run.save_module("model", model)
    run.save_module("gate", gate)
    errors = {
        (moment, name): _azimuth_error(lessons, module)
        for name, lessons in sets.items()
        for moment, module in (("before", before), ("after", model))
    }
    return before_and_after(errors, model.error_name)


def _with_strategies(
    model: DirectionFinder, options: UpdateOptions, old: Lessons | None
) -> DirectionFinder:
    """Switch strategies. A new memory takes the size and selection of the source's."""
    has = model.hparams["strategies"] or {}
    names = options.strategy.split("+") if options.strategy else [*has]
    if idle := options.strategy_args.keys() - {*names}:
        raise InputError(f"strategy_args sets {min(idle)}, which is not used; add it to --strategy")
    memory = has.get("replay") or has.get("der") or {}
    memory = {key: memory[key] for key in ("capacity", "selection", "ratio") if key in memory}
    specs = {
        name: has.get(name, memory if name in ("replay", "der") else {})
        | options.strategy_args.get(name, {})
        for name in names
    }
    if not model.domains_seen:  # aoa fit leaves a model that remembers nothing yet
        if old is not None:
            return model.switched(specs).consolidated(old.columns(None))
        model.domains_seen += 1
        return model.switched({}).switched(specs)
    model = model.switched(specs)
    if "joint" in specs and "joint" not in has:
        if old is None:
            raise InputError("joint training needs the source's data; restore it, or use replay")
        cast(continual.Strategy, model.strategies["joint"]).state = old.columns(None)
    return model


def _azimuth_error(lessons: Lessons, model: DirectionFinder) -> float:
    outputs = lessons.outputs(model, lessons.data.rows("test"))
    return float(domain_errors(lessons.data, outputs)[:, 1].mean())
