"""The report's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.constants import speed_of_light

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.networks import direction
from aoa_lightning.runs import figures
from aoa_lightning.studies.jammer.gating import Gating
from aoa_lightning.studies.jammer.learning import Outcome

MOST_POINTS = 2000
DOTS: dict[str, Any] = {"s": 4, "linewidths": 0, "rasterized": True}


def forgetting_curves(domains: Sequence[str], histories: Mapping[str, np.ndarray]) -> Figure:
    """One panel per tested domain, from the step at which it is learned."""
    figure, axes = figures.subplots(1, len(domains), sharey=True, sharex=True, squeeze=False)
    steps = np.arange(1, len(domains) + 1)
    for on, axis in enumerate(axes[0]):
        for index, (name, history) in enumerate(histories.items()):
            style = ("o-", "s--", "^:")[index // len(figures.COLORS) % 3]
            axis.plot(steps[on:], history[on:, on], style, markersize=3, label=name)
        axis.set(xticks=steps, xlabel="domains learned")
        axis.set_title(f"on {domains[on]}", parse_math=False)
    axes[0, 0].set(ylabel="azimuth error (°)", ylim=(0, None))
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", fontsize=7, frameon=False)
    return figure


def error_maps(data: JammerDataModule, outcomes: Mapping[str, Outcome]) -> Figure:
    """One row per method."""
    errors = {
        n: direction.errors(o.outputs, data.targets)[:, 1].numpy() for n, o in outcomes.items()
    }
    return _maps(data, errors, "azimuth error (°)", vmax=60, cmap="magma_r")


def los_maps(data: JammerDataModule, probability: np.ndarray) -> Figure:
    """The gate's output."""
    return _maps(data, {"gate": probability}, "LoS probability", vmax=1, cmap="viridis")


def _maps(
    data: JammerDataModule, values: Mapping[str, np.ndarray], label: str, **colours: Any
) -> Figure:
    size = (min(10, 2 + 2.3 * len(data.domains)), 0.6 + 2.1 * len(values))
    figure, axes = figures.subplots(
        len(values), len(data.domains), sharex=True, sharey=True, squeeze=False, figsize=size
    )
    for row, (name, value) in zip(axes, values.items(), strict=True):
        row[0].set_ylabel(f"{name}\ny (m)")
        for axis, domain in zip(row, data.domains, strict=True):
            rows = _thinned(data.rows("test", domain, whole=True))
            x, y = -data.labels.position_m[rows, :2].T
            dots = axis.scatter(x, y, c=value[rows], vmin=0, **colours, **DOTS)
            axis.plot(0, 0, "k*")
            axis.set_aspect("equal")
    for top, bottom, domain in zip(axes[0], axes[-1], data.domains, strict=True):
        top.set_title(domain, parse_math=False)
        bottom.set_xlabel("x (m)")
    figure.colorbar(dots, ax=axes, label=label, shrink=0.8)
    return figure


def gate_insides(gating: Gating, rows: np.ndarray) -> Figure:
    """SHAP ranks, and the histogram of each variant's probabilities."""
    figure, (ranks, histogram) = figures.subplots(1, 2, figsize=(9.5, 4.2))
    ranks.barh([*gating.importances][::-1], [*gating.importances.values()][::-1])
    ranks.set_xlabel("mean |SHAP value|, summed over antennas")
    ranks.tick_params(axis="y", labelsize=7)
    for name, probability in gating.variants.items():
        histogram.hist(probability[rows], np.linspace(0, 1, 21), histtype="step", label=name)
    histogram.set(xlabel="LoS probability", ylabel="test snapshots")
    histogram.legend(loc="upper center", frameon=False)
    return figure


def phase_scatter(
    data: JammerDataModule, outcomes: Mapping[str, Outcome], los: np.ndarray
) -> Figure:
    """One panel per method."""
    rows = data.rows("test", whole=True)
    rows = _thinned(rows[los[rows]])
    elements = torch.tensor(data.elements_m) * data.carrier_hz / speed_of_light
    true = direction.phase_differences(data.targets[rows], elements)
    figure, axes = figures.subplots(1, len(outcomes), sharey=True, squeeze=False)
    for axis, (name, outcome) in zip(axes[0], outcomes.items(), strict=True):
        predicted = direction.phase_differences(outcome.outputs[rows], elements)
        for x, y in zip(true.T, predicted.T, strict=True):
            axis.scatter(x, y, alpha=0.5, **DOTS)
        axis.axline((0, 0), slope=1, color="black", linewidth=0.5)
        rms = direction.wrap(predicted - true).square().mean().sqrt()
        axis.set(title=f"{name}: {rms:.2f} rad RMS" if len(rows) else name, xlabel="labelled (rad)")
    axes[0, 0].set_ylabel("predicted (rad)")
    return figure


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // MOST_POINTS]
