"""The study's findings as a verdict, tables and figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from aoa_lightning.features.cir import network_window
from aoa_lightning.learners.uwb.catalogue import (
    BASELINE,
    FEATURE_MAPS,
    INTEGRATIONS,
    LOGISTIC,
    plus_name,
)
from aoa_lightning.learners.uwb.heads import Columns
from aoa_lightning.runs.study import Results, Section
from aoa_lightning.studies.uwb import plots, scores
from aoa_lightning.studies.uwb.bench import DEFAULT, NO_TRANSFER, Bench
from aoa_lightning.studies.uwb.folds import Outcome
from aoa_lightning.studies.uwb.scenarios import GENERAL, MIXED, RESOLUTION, Scenario

_MACRO = {"precision": "precision", "recall": "recall", "f1": "F1"}
_RANGE = {"range_mae_m": "mean (m)", "range_median_m": "median (m)", "range_p90_m": "90% (m)"}
_SHORT = (DEFAULT, *map(plus_name, INTEGRATIONS), NO_TRANSFER, BASELINE, LOGISTIC)
_PROJECTED_ROWS = 1500


def identification(bench: Bench, by_link: Outcome, by_row: Outcome) -> Results:
    """The headline: every method on unseen links, beside its figure on the paper's split."""
    record = bench.record
    honest = scores.label_scores(by_link.labels, record.label, record.link)
    leaky = scores.label_scores(by_row.labels, record.label, record.link)
    table = scores.table(honest, {"accuracy": "accuracy", "los_accuracy": "LOS accuracy", **_MACRO})
    table["accuracy, random split"] = [
        f"{leaky[name]['accuracy'].mean:.3f}" for name in table.index
    ]
    table = table.loc[[*_SHORT, *table.index.drop(list(_SHORT))]]
    ours, baseline = honest[DEFAULT], honest[BASELINE]["accuracy"]
    published = honest[plus_name("bottleneck")]["accuracy"]
    sight = f" and LOS from NLOS with {ours['los_accuracy']}" if "los_accuracy" in ours else ""
    links = len(set(record.link[by_link.labels.index]))
    text = (
        f"{len(by_link.labels):,} CIRs of {links} links, in {bench.data.folds} folds of links, "
        "with 95% intervals over links. Every classifier learns from the same CIRs of the other "
        "folds; the network itself trains on one fold fewer. The default, and the SVM and "
        "logistic regression on features, are tuned in inner folds. Precision, recall and F1 are "
        "macro averages. The last column is the paper's protocol, a random 80/20 split of rows, "
        "which rewards memory of links."
    )
    choices = by_link.choices.set_axis(pd.RangeIndex(1, len(by_link.choices) + 1, name="fold"))
    return Results(
        verdict=(
            f"On {links} unseen links, the default tells {len(bench.data.classes)} "
            f"classes apart with accuracy {ours['accuracy']}{sight}; features with an SVM get "
            f"{baseline.mean:.3f}, and IIns-VAE+ {published.mean:.3f}. {bench.data.caveat}"
        ).strip(),
        headline={
            **{key: ours[key].mean for key in ("accuracy", "los_accuracy") if key in ours},
            "baseline_accuracy": baseline.mean,
            "iins_vae_plus_accuracy": published.mean,
            "random_split_accuracy": leaky[DEFAULT]["accuracy"].mean,
            "val_accuracy": float(choices["inner accuracy"].mean()),
            "val_iins_vae_accuracy": float(choices["IIns-VAE on next fold"].mean()),
        },
        table=table.loc[[*_SHORT, "majority class"]].drop(columns=["precision", "recall"]),
        metrics=scores.metrics(honest, "links", "all") + scores.metrics(leaky, "random", "all"),
        sections=[
            Section("Identification on unseen links", text, table),
            Section(
                "Validation", "The default chooses in inner folds of its training links.", choices
            ),
        ],
    )


def add_ranging(results: Results, bench: Bench, by_link: Outcome, by_row: Outcome) -> None:
    """Range errors before and after correction, if the data has true ranges."""
    record = bench.record
    misses = scores.misses_m(by_link.errors_m, record.error_m)
    honest = scores.range_scores(misses, record.link)
    if not honest:
        results.sections.append(Section("Range correction", "The data has too few true ranges."))
        return
    leaky = scores.range_scores(scores.misses_m(by_row.errors_m, record.error_m), record.link)
    table = scores.table(honest, _RANGE)
    if leaky:
        table["mean, random split"] = [f"{leaky[m]['range_mae_m'].mean:.3f}" for m in table.index]
    before, after = (honest[name]["range_mae_m"] for name in ("uncorrected", DEFAULT))
    results.verdict += (
        f" Correction takes the mean range error from {before.mean:.3f} m to {after} m."
    )
    results.headline |= {"range_mae_m": after.mean, "uncorrected_range_mae_m": before.mean}
    results.metrics += scores.metrics(honest, "links", "all") + scores.metrics(
        leaky, "random", "all"
    )
    text = "The absolute range error on unseen links, in the same folds."
    results.sections.append(Section("Range correction", text, table, plots.range_cdfs(misses)))


def add_scenarios(
    results: Results,
    bench: Bench,
    found: list[tuple[Scenario, pd.DataFrame]],
    curve: Mapping[int, pd.DataFrame],
) -> None:
    """A table per scenario, the feature-map ablation, and the first scenario's learning curve."""
    links = bench.record.link
    split = "random" if bench.options.protocol == "paper" else "links"
    protocol = {
        "links": "The target's links are divided into those to adapt on and those to test on.",
        "random": "The paper's protocol: rows are split at random, so these figures leak.",
    }[split]
    every = {s.name: scores.label_scores(frame, s.truth(bench), links) for s, frame in found}
    for scenario, _ in found:
        text = (
            f"{scenario.description} {protocol} The default also uses the source's labels, where "
            "they are of this data. The other classifiers use the target's alone, as in the paper."
        )
        table = scores.table(every[scenario.name], {"accuracy": "accuracy", **_MACRO})
        results.sections.append(Section(f"Transfer: {scenario.name}", text, table))
        results.metrics += scores.metrics(every[scenario.name], split, scenario.name)
    for name in (RESOLUTION, MIXED):
        if name not in every:
            text = "This needs a class LOS and, to lower the resolution, finer labels or rooms."
            results.sections.append(Section(f"Transfer: {name}", text))
    text = "Accuracy of IIns-VAE+ with each feature map of its classifier."
    results.sections.append(Section("Linear against Fourier features", text, _ablation(every)))

    points = {
        n: scores.label_scores(frame, bench.record.label, links) for n, frame in curve.items()
    }
    for count, point in points.items():
        results.metrics += scores.metrics(point, split, f"{GENERAL}, {count} labels")
    figure = plots.learning_curve(points, every[GENERAL][NO_TRANSFER]["accuracy"].mean)
    text = f"The scenario {GENERAL}. Labels are drawn evenly from the links to adapt on."
    results.sections.append(Section("Accuracy against target labels", text, figure=figure))


def add_projections(results: Results, bench: Bench, rows: np.ndarray, table: Columns) -> None:
    """PCA of waveforms and codes. ``table`` describes the record's ``rows``."""
    shown = np.searchsorted(rows, bench.capped(rows, _PROJECTED_ROWS))
    record = bench.record[rows[shown]]
    spaces = {"Waveforms": network_window(record)}
    spaces |= {code.capitalize(): table[code][shown] for code in reversed(INTEGRATIONS)}
    colours = {"class": record.label} | ({"room": record.room} if any(record.room) else {})
    text = "The first two principal components. The saved network trained on most of these links."
    figure = plots.projections(spaces, colours)
    results.sections.append(Section("Waveforms and codes", text, figure=figure))


def _ablation(every: Mapping[str, scores.Scores]) -> pd.DataFrame:
    cells = {
        f"{code}, {label}": [
            str(found[plus_name(code, phi)]["accuracy"]) for found in every.values()
        ]
        for code in INTEGRATIONS
        for phi, label in FEATURE_MAPS.items()
    }
    return pd.DataFrame(cells, index=pd.Index(list(every), name="scenario"))
