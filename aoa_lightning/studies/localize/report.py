"""The verdict, tables and figures of ``aoa run localize``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.evaluate.metrics import confusion
from aoa_lightning.features.spectra import music_spectra
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io.recording import natural
from aoa_lightning.learners.stacking import Stacking
from aoa_lightning.runs import figures
from aoa_lightning.runs.study import Metric, Results, Section
from aoa_lightning.studies.localize.pipelines import BASELINE, PAPER, Exam, Outcome

_MAX_PANELS, _MAX_DOTS, _MAX_LABELLED_TRACKS = 20, 3000, 16
_SPLITS = (
    "Accuracy of both stages together, with 95% intervals over the held-out blocks. Validation "
    "is cross-validation inside the training blocks, and alone decides which pipeline is the "
    "default. The blocked split tests on recordings, or stretches of track, that training never "
    "came near. The paper's random split puts overlapping windows on both sides, so it flatters."
)
_FEATURES = (
    " A pipeline is features and a classifier: music and esprit are the paper's angles, covariance "
    "is the logarithm of a row's covariance, spectrum is its level in each direction, and panel is "
    "that over all rows at once, which adds elevation."
)
_SECOND_PASS = (
    " The second pass drives each whole track again, with fresh fading, an offset and drifted "
    "receiver phases."
)


def results(
    data: ArrayDataModule, exams: dict[str, Exam], outcomes: dict[str, Outcome], chosen: str
) -> Results:
    ours, paper, test = outcomes[chosen], outcomes[PAPER], exams["blocked"].test
    headline = {}
    for split in exams:
        prefix = "" if split == "blocked" else f"{split}_"
        headline[f"{prefix}accuracy"] = ours.scores[split].accuracy.mean
        headline[f"paper_{prefix}accuracy"] = paper.scores[split].accuracy.mean
    errors = [int((one.scores["blocked"].predicted != test.track).sum()) for one in (ours, paper)]
    verdict = (
        f"The pipeline that validates best, {chosen}, names the right one of {len(test.tracks)} "
        f"tracks for {headline['accuracy']:.1%} of {len(test)} held-out windows: {errors[0]} "
        f"wrong, against {errors[1]} for the paper's MUSIC angles and random forest."
    )
    if blank := int(np.isnan(test.x(ours.kind)).all(1).sum()):
        verdict += f" For {blank} of these windows, which hold no valid sample, it can only guess."
    roles = {BASELINE: "", PAPER: " (paper)", chosen: " (default)"}
    everything = _accuracy_table(outcomes, roles)
    short = _accuracy_table({name: outcomes[name] for name in reversed(roles)}, roles)
    explained = _SPLITS + _SECOND_PASS * ("second_pass" in exams) + _FEATURES
    sections = [
        Section("Every pipeline", explained, everything),
        Section("By stage, on the blocked split", table=_stage_table(outcomes)),
        Section("Confusion on the blocked split", figure=_confusions(test, outcomes, chosen)),
        Section(
            "Angles along each track",
            "Dots are MUSIC angles of single rows and subcarriers, and the line pools them. "
            "Shaded windows are the test set.",
            figure=_angles(data.table(), data.split.test),
        ),
        Section("MUSIC spectra", "The middle window of a recording.", figure=_spectra(data)),
        Section("The default pipeline's classifiers", table=_settings(ours)),
        Section("Data", " ".join(f"{note}." for note in data.table().notes), _counts(data)),
    ]
    found = Results(
        verdict,
        headline | {"val_accuracy": ours.validation},
        short,
        list(_metrics(outcomes)),
        sections,
    )
    _add_angle_errors(found, data)
    return found


def _metrics(outcomes: dict[str, Outcome]) -> Iterator[Metric]:
    for name, outcome in outcomes.items():
        yield Metric(name, "validation", "all", "accuracy", outcome.validation)
        for split, score in outcome.scores.items():
            for scope, values in score.values.items():
                yield from (Metric(name, split, scope, *item) for item in values.items())


def _accuracy_table(outcomes: dict[str, Outcome], roles: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"pipeline": name + roles.get(name, ""), "validation": outcome.validation}
        | {split.replace("_", " "): str(s.accuracy) for split, s in outcome.scores.items()}
        for name, outcome in outcomes.items()
    )


def _stage_table(outcomes: dict[str, Outcome]) -> pd.DataFrame:
    rows = []
    for name, outcome in outcomes.items():
        values = outcome.scores["blocked"].values
        stages = {scope: one["accuracy"] for scope, one in values.items() if scope != "all"}
        overall = {key: values["all"][key] for key in ("f1", "auc", "train_s", "predict_ms")}
        rows.append({"pipeline": name} | stages | overall)
    return pd.DataFrame(rows)


def _settings(outcome: Outcome) -> pd.DataFrame:
    stages = {"region": outcome.hierarchy.first} if len(outcome.hierarchy.second) > 1 else {}
    stages |= {f"tracks ({region})": one for region, one in outcome.hierarchy.second.items()}
    return pd.DataFrame(
        {"stage": stage, "classifier": str(member.model), "hyperparameters": _worded(member.params)}
        for stage, one in stages.items()
        for member in (one.members if isinstance(one, Stacking) else [one])
    )


def _worded(params: dict[str, Any] | None) -> str:
    words = (
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in (params or {}).items()
    )
    return ", ".join(words) or "the library's defaults"


def _ordered_tracks(table: FeatureTable) -> list[tuple[str, str]]:
    """Region and track, in reading order."""
    pairs = set(zip(table.region.tolist(), table.track.tolist(), strict=True))
    return sorted(pairs, key=lambda pair: (pair[0], natural(pair[1]), pair[1]))


def _counts(data: ArrayDataModule) -> pd.DataFrame:
    table, split, rows = data.table(), data.split, []
    for region, track in _ordered_tracks(table):
        own = table.track == track
        train, test = int(own[split.development].sum()), int(own[split.test].sum())
        rows.append(
            {
                "region": region,
                "track": track,
                "windows": own.sum(),
                "training": train,
                "test": test,
            }
            | {
                "in gaps": own.sum() - train - test,
                "invalid angles": np.isnan(table.x("music")[own]).sum(),
            }
        )
    return pd.DataFrame(rows)


def _add_angle_errors(found: Results, data: ArrayDataModule) -> None:
    if not (truth := data.true_angles_deg()):
        return
    table, rows = data.table(), []
    for track, true_deg in truth.items():
        bearing_deg = table.x("bearing")[table.track == track]
        error_deg = float(np.nanmean(np.abs(bearing_deg - true_deg)))
        rows.append((track, true_deg, float(np.nanmean(bearing_deg)), error_deg))
        found.metrics.append(Metric("music", "all", f"track {track}", "angle_error_deg", error_deg))
    shown = pd.DataFrame(
        rows, columns=["track", "surveyed (°)", "mean estimate (°)", "mean error (°)"]
    )
    found.sections.insert(
        4, Section("Angles against the survey", "MUSIC, with the rows pooled.", shown)
    )


def _confusions(test: FeatureTable, outcomes: dict[str, Outcome], chosen: str) -> Any:
    tracks = np.array([track for _, track in _ordered_tracks(test)])
    names = list(dict.fromkeys([chosen, PAPER]))
    figure, axes = figures.subplots(1, len(names), figsize=(4.6 * len(names), 4.4), squeeze=False)
    for name, axis in zip(names, axes[0], strict=True):
        counts = confusion(test.track, outcomes[name].scores["blocked"].predicted, tracks)
        share = counts / counts.sum(1, keepdims=True)
        axis.imshow(share, cmap="Blues", vmin=0, vmax=1)
        axis.set(title=name, xlabel="predicted track", ylabel="true track")
        if len(tracks) <= _MAX_LABELLED_TRACKS:
            axis.set_xticks(range(len(tracks)), tracks, rotation=90 * (max(map(len, tracks)) > 3))
            axis.set_yticks(range(len(tracks)), tracks)
            for row, column in np.argwhere(counts):
                colour = "white" if share[row, column] > 0.6 else "black"
                axis.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    return figure


def _angles(table: FeatureTable, test: np.ndarray) -> Any:
    tracks = _ordered_tracks(table)[:_MAX_PANELS]
    columns = min(len(tracks), 4 if len(tracks) % 4 == 0 else 5)
    rows = -(-len(tracks) // columns)
    figure, axes = figures.subplots(
        rows, columns, figsize=(10, 0.4 + 2 * rows), sharey=True, squeeze=False
    )
    held = np.isin(np.arange(len(table)), test)
    for axis, (region, track) in zip(axes.flat, tracks, strict=False):
        own = table.track == track
        angles_deg = table.x("music")[own]
        dots = np.unique(np.linspace(0, angles_deg.size - 1, _MAX_DOTS).astype(int))
        axis.plot(dots // angles_deg.shape[1], angles_deg.flat[dots], ".", ms=1.5, rasterized=True)
        axis.plot(table.x("bearing")[own, 0], lw=0.8)
        band = {"transform": axis.get_xaxis_transform(), "color": "0.9", "step": "mid", "zorder": 0}
        axis.fill_between(np.arange(own.sum()), 0, 1, where=held[own], **band)
        axis.set_title(track if len(set(table.region)) == 1 else f"{track} ({region})")
    for axis in axes.flat[len(tracks) :]:
        axis.set_visible(False)
    figure.supxlabel("window", size=9)
    figure.supylabel("azimuth (°)", size=9)
    return figure


def _spectra(data: ArrayDataModule) -> Any:
    recordings = data.recordings()
    figure, axis = figures.subplots(figsize=(7, 3))
    for index in np.unique(np.linspace(0, len(recordings) - 1, 4).round().astype(int)):
        entry, recording = recordings[index]
        spectra = music_spectra(recording, data.layout, 1)
        axis.plot(
            spectra.azimuth_deg,
            spectra.level_db[0],
            label=f"track {entry.track}" if entry.track else entry.name,
        )
    axis.set(xlabel="azimuth (°)", ylabel="level (dB)")
    axis.legend()
    return figure
