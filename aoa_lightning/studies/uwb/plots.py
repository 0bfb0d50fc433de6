"""The report's figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from sklearn.decomposition import PCA

from aoa_lightning.runs import figures
from aoa_lightning.studies.uwb.scores import Scores

_MOST_IN_LEGEND = 10


def learning_curve(curve: Mapping[int, Scores], no_transfer: float) -> Figure:
    """Accuracy against the number of target labels."""
    figure, axes = figures.subplots(figsize=(7.5, 3.3))
    counts = list(curve)
    for method in curve[counts[0]]:
        axes.plot(counts, [curve[n][method]["accuracy"].mean for n in counts], "o-", label=method)
    axes.axhline(no_transfer, color="0.4", linestyle="--", label="IIns-VAE, no transfer")
    axes.set(xscale="log", xlabel="labelled target CIRs", ylabel="accuracy")
    axes.set_xticks(counts, map(str, counts))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def range_cdfs(misses_m: pd.DataFrame) -> Figure:
    """Distribution of the absolute range error that each method leaves."""
    figure, axes = figures.subplots()
    shares = np.linspace(0, 1, 401)
    for method, miss in misses_m.items():
        axes.plot(miss.quantile(shares), shares, label=method)
    limit_m = max(misses_m.quantile(0.95).max(), 0.01)
    axes.set(xlim=(0, limit_m), xlabel="absolute range error (m)", ylabel="share of CIRs")
    axes.legend(loc="lower right", frameon=False)
    return figure


def projections(spaces: Mapping[str, np.ndarray], colours: Mapping[str, np.ndarray]) -> Figure:
    """The first two principal components of each space [n, d], once for each way to colour it."""
    figure, grid = figures.subplots(len(colours), len(spaces), squeeze=False)
    for column, (title, values) in zip(grid.T, spaces.items(), strict=True):
        points = np.zeros((len(values), 2))
        if min(values.shape) > 1 and values.std(0).any():
            points = PCA(2, svd_solver="full").fit_transform(values)
        for axes, (kind, names) in zip(column, colours.items(), strict=True):
            shown = pd.Series(names).value_counts().index[: _MOST_IN_LEGEND - 1]
            groups = np.where(np.isin(names, shown), names, "others")
            for name in np.unique(groups):
                label = name.replace("$", r"\$") or "unknown"
                axes.scatter(*points[groups == name].T, s=5, alpha=0.6, lw=0, label=label)
            axes.set(title=f"{title}, by {kind}", xticks=[], yticks=[])
    for axes in grid[:, -1]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=3, frameon=False)
    return figure
