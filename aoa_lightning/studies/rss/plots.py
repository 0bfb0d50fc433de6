"""Figures of the RSS report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from aoa_lightning.io.scans import Period, join
from aoa_lightning.runs import figures
from aoa_lightning.studies.rss.options import DEFAULT, PARAMETERS
from aoa_lightning.studies.rss.scores import Scores

_LEVELS = np.linspace(0, 0.995, 200)
_MOST_FLOORS = 6


def old_and_new(errors: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """Error CDFs on the earlier periods and on the last, from each period's [seeds, scans]."""
    sides = {"Old data": slice(-1), "New data": slice(-1, None)}
    if len(next(iter(errors.values()))) == 1:
        sides = {"Test scans": slice(None)}
    figure, [axes] = figures.subplots(1, len(sides), sharey=True, squeeze=False)
    for axis, (title, periods) in zip(axes, sides.items(), strict=True):
        for method, own in errors.items():
            quantiles = np.quantile(np.hstack(own[periods]), _LEVELS)
            axis.plot(quantiles, _LEVELS, label=method, **_line(method))
        axis.set(title=title, xlabel="error (m)", xlim=(0, None), ylim=(0, 1))
    axes[0].set_ylabel("share of scans")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8
    )
    return figure


def matrices(scores: Mapping[str, Scores], names: Sequence[str]) -> Figure:
    """Each method's mean error on each period, after each period."""
    means = {method: own.matrix.mean(axis=0) for method, own in scores.items()}
    low, high = np.nanmin(list(means.values())), np.nanmax(list(means.values()))
    figure, [axes] = figures.subplots(1, len(means), sharey=True, squeeze=False)
    ticks = range(0, len(names), -(-len(names) // 7))
    labels = [names[tick] for tick in ticks]
    for axis, (method, matrix) in zip(axes, means.items(), strict=True):
        image = axis.imshow(matrix, vmin=low, vmax=high, cmap="YlOrRd")
        axis.set(title=method, xlabel="tested on")
        axis.set_xticks(ticks, labels, parse_math=False)
        axis.set_yticks(ticks, labels, parse_math=False)
        for i, j in np.argwhere(~np.isnan(matrix)) if len(names) <= 7 else ():
            color = "white" if matrix[i, j] > low + 0.6 * (high - low) else "black"
            axis.text(j, i, f"{matrix[i, j]:.2f}", ha="center", va="center", size=7, color=color)
    axes[0].set_ylabel("after learning")
    figure.colorbar(image, ax=axes, label="mean error (m)", shrink=0.8)
    return figure


def floor_plan(periods: Sequence[Period], errors_m: np.ndarray) -> Figure:
    """The mean of [seeds, test scans] errors at each test position, on the largest floors."""
    test, train = (
        join([getattr(period, part) for period in periods]) for part in ("test", "train")
    )
    places = test.places()
    mean_m = np.bincount(places, errors_m.mean(axis=0)) / np.bincount(places)
    spots = test[np.unique(places, return_index=True)[1]]
    floors, counts = np.unique(spots.floor, return_counts=True)
    floors = np.sort(floors[np.argsort(-counts, kind="stable")[:_MOST_FLOORS]])
    columns = min(3, len(floors))
    rows = -(-len(floors) // columns)
    figure, axes = figures.subplots(rows, columns, squeeze=False)
    size = float(np.clip(4000 / counts.max(), 3, 45))
    for axis, floor in zip(axes.flat, floors, strict=False):
        here = spots.floor == floor
        dots = axis.scatter(
            *spots.position_m[here].T,
            c=mean_m[here],
            s=size,
            vmin=0,
            vmax=np.quantile(mean_m, 0.98),
            cmap="viridis",
        )
        surveyed = np.unique(train.position_m[train.floor == floor], axis=0)
        axis.plot(*surveyed.T, "+", color="0.6", markersize=size**0.5 / 2, zorder=0)
        axis.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
        axis.set_title(f"Floor {floor}" if floor else "", parse_math=False)
    for axis in axes.flat[len(floors) :]:
        axis.set_visible(False)
    figure.colorbar(dots, ax=axes, label="mean error (m)", shrink=0.8)
    return figure


def _line(method: str) -> dict[str, Any]:
    if method == DEFAULT:
        return {"color": "black", "linewidth": 2}
    return {"linewidth": 1, "linestyle": "--" if method.startswith(PARAMETERS) else "-"}
