"""The augment study's verdict, tables and figures."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from aoa_lightning.features.table import fill_invalid
from aoa_lightning.runs import figures
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.studies._online.data import Labelled, Trial
from aoa_lightning.studies._online.tables import Scores

REAL = "real windows"
_POINTS = 400  # of each kind in a t-SNE map
_MAIN = {
    "accuracy": "real → generated",
    "test_accuracy": "trained on it → real test",
    "spread": "spread",
    "copied_share": "copies",
}
_TABLE_6 = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
_FIDELITY = {
    "test_accuracy": "real test accuracy",
    "spread": "spread",
    "spread_least": "narrowest track",
    "spread_most": "widest track",
    "nearest_ratio": "distance to training",
    "copied_share": "copies",
}

Map = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # real points and labels, generated


def results(metrics: list[Metric], pictures: list[Section]) -> Results:
    scores = Scores(metrics)
    headline = {"real_test_accuracy": scores.of(REAL, "test_accuracy").mean}
    for metric in ("accuracy", "test_accuracy", "spread", "copied_share"):
        headline |= {f"{m.lower()}_{metric}": scores.of(m, metric).mean for m in ("CVAE", "WGAN")}
    headline["val_accuracy"] = float(
        np.mean([scores.of(m, "val_accuracy")[0] for m in ("CVAE", "WGAN")])
    )
    verdict = (
        "A forest trained on real windows labels {cvae_accuracy:.1%} of the CVAE's samples and "
        "{wgan_accuracy:.1%} of the WGAN's correctly. Trained on those samples instead, it scores "
        "{cvae_test_accuracy:.1%} and {wgan_test_accuracy:.1%} on held-out real windows, against "
        "{real_test_accuracy:.1%} when trained on real ones."
    ).format(**headline)
    sections = [
        Section(
            "Trained on real, tested on generated (Table 6)",
            "Class means alone pass this test, so read it with the next table. The random split is "
            "the paper's, with its generators and angles as published, and overlapping "
            "windows leak across it. Intervals are 95%, over trials.",
            scores.table(_TABLE_6),
        ),
        Section(
            "Trained on generated, tested on real; spread and copies",
            "Spread is a track's standard deviation, generated over real. Distance to training is "
            "the median distance to the nearest training window, over that of held-out real "
            "windows: 0 for copies, about 1 for fresh data. A copy lies nearer to a training "
            "window than half that window's distance to its nearest neighbour.",
            scores.table(_FIDELITY),
        ),
        *pictures,
    ]
    return Results(verdict, headline, scores.table(_MAIN, main=True), metrics, sections)


def embeddings(trial: Trial, kind: str, samples: dict[str, Labelled]) -> dict[str, Map]:
    """For each generator, a joint t-SNE map of training windows and samples."""
    real, real_y = _thinned(*_training(trial, kind))
    maps = {}
    for name, rows in samples.items():
        x, y = _thinned(*rows)
        both = np.vstack([real, x]) / np.maximum(real.std(0), 1e-6)
        perplexity = min(30, (len(both) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, max_iter=400, init="random", random_state=trial.seed)
        points = tsne.fit_transform(both)
        maps[name] = points[: len(real)], real_y, points[len(real) :], y
    return maps


def pictures(
    trial: Trial, kind: str, samples: dict[str, Labelled], maps: dict[str, Map]
) -> list[Section]:
    return [
        Section(
            "Real and generated features (t-SNE)",
            "Dots are real training windows and crosses are generated, coloured by track.",
            figure=_maps(maps, trial.tracks),
        ),
        Section(
            "Feature overlays",
            "The median and the 10th to 90th percentile of each feature, for two tracks.",
            figure=_overlays(trial, kind, samples),
        ),
    ]


def _training(trial: Trial, kind: str) -> Labelled:
    x, y = trial.rows(kind, trial.split.train)
    return fill_invalid(x, x), y


def _thinned(x: np.ndarray, y: np.ndarray) -> Labelled:
    rows = np.linspace(0, len(y) - 1, min(len(y), _POINTS)).astype(int)
    return x[rows], y[rows]


def _maps(maps: dict[str, Map], tracks: list[str]) -> Figure:
    figure, panels = figures.subplots(1, len(maps), figsize=(9.5, 4))
    for axes, (name, (real, real_y, generated, y)) in zip(panels, maps.items(), strict=True):
        for label, track in enumerate(tracks):
            color = figures.COLORS[label % len(figures.COLORS)]
            axes.scatter(*real[real_y == label].T, s=14, color=color, alpha=0.4, lw=0, label=track)
            axes.scatter(*generated[y == label].T, s=10, color=color, marker="x", lw=0.6)
        axes.set(title=name, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    if len(tracks) <= len(figures.COLORS):
        panels[-1].legend(title="track", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _overlays(trial: Trial, kind: str, samples: dict[str, Labelled]) -> Figure:
    figure, panels = figures.subplots(2, len(samples), sharex=True, sharey="row")
    tracks, real = trial.tracks, _training(trial, kind)
    unit = "angle (°)" if kind in ("music", "esprit") else f"{kind} feature"
    for row, label in zip(panels, (0, len(tracks) - 1), strict=True):
        for axes, (name, generated) in zip(row, samples.items(), strict=True):
            for legend, (x, y) in (("real", real), ("generated", generated)):
                low, median, high = np.percentile(x[y == label], [10, 50, 90], axis=0)
                (line,) = axes.plot(median, lw=1, label=legend)
                axes.fill_between(
                    range(len(low)), low, high, color=line.get_color(), alpha=0.2, lw=0
                )
            axes.set(title=f"{name}, track {tracks[label]}", xlabel="feature index", ylabel=unit)
            axes.label_outer()
    panels[0, 0].legend(frameon=False)
    return figure
