"""Fitting the gate: on all statistics, then on those that SHAP ranks highest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.iq import NAMES
from aoa_lightning.modules.gate import Gate, Statistics, shap_importances
from aoa_lightning.modules.jammer import batch_rows
from aoa_lightning.networks import spectra
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.jammer.options import GateOptions

MOST_ROWS = 4096
BATCH_SIZE = 256


class Gating(NamedTuple):
    """The gate in use, the SHAP importances, and each variant's LoS probability of every row."""

    gate: Gate
    importances: dict[str, float]
    probability: np.ndarray
    variants: dict[str, np.ndarray]


def fit_gates(run: Run, data: JammerDataModule, options: GateOptions) -> Gating:
    """Fit on the training rows of one domain, without labels."""
    if options.domain > len(data.domains):
        raise InputError(f"gate.domain is {options.domain}, but the data has {len(data.domains)}")
    rows = data.rows("train", data.domains[options.domain - 1], whole=True)
    amplitude = spectra.amplitude(data.sample(rows, MOST_ROWS)["x"])
    everything = statistics(run, data, amplitude)
    train = everything[rows[:: math.ceil(len(rows) / MOST_ROWS)]]

    def fitted(name: str, features: Sequence[str], guided: bool) -> Gate:
        def build() -> Gate:
            return Gate(list(features), train.shape[1], amplitude, guided)

        batches = Batches({"x": train}, BATCH_SIZE, shuffle=True)
        gate = run.fit(f"gate, {name}", build, batches, epochs=options.epochs)
        gate.fit_mixture(train, run.seed_for(name))
        variants[name] = probabilities(run, gate, everything)
        return gate

    variants: dict[str, np.ndarray] = {}
    if options.guided:
        fitted("22 statistics, unguided", NAMES, guided=False)
    gate = full = fitted("22 statistics", NAMES, options.guided)
    importances = run.stage(
        "shap", lambda: shap_importances(full, train, options.shap_samples, run.seed_for("shap"))
    )
    if options.keep < len(NAMES):
        gate = fitted(f"top {options.keep}", [*importances][: options.keep], options.guided)
    return Gating(gate, importances, [*variants.values()][-1], variants)


def statistics(run: Run, data: JammerDataModule, amplitude: float) -> Tensor:
    """``[N, M, 22]`` of all snapshots, computed once, on the run's device."""
    columns = data.columns(np.arange(len(data.targets)))
    size = batch_rows(len(data.elements_m), data.samples)
    return run.predict(Statistics(amplitude), Batches(columns, size))


def probabilities(run: Run, gate: Gate, everything: Tensor) -> np.ndarray:
    """LoS probability ``[N]`` from `statistics`."""
    return run.predict(gate, Batches({"x": everything}, 16 * BATCH_SIZE)).numpy()
