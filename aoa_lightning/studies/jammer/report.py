"""The verdict, and the report's tables and sections."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.studies.jammer import plots
from aoa_lightning.studies.jammer.gating import Gating
from aoa_lightning.studies.jammer.learning import Outcome
from aoa_lightning.studies.jammer.options import Options
from aoa_lightning.studies.jammer.scores import (
    Scores,
    error_metrics,
    gate_aucs,
    method_metrics,
    score,
)

CELLS = "Cells give the mean error in position (m) / azimuth (°) / elevation (°)."
HEADLINE = {"default": "", "physics": "physics_", "replay": "replay_", "music": "music_"}
Outcomes = Mapping[str, Outcome]


def results(
    data: JammerDataModule,
    options: Options,
    gating: Gating,
    outcomes: Outcomes,
    crossed: np.ndarray | None,
) -> Results:
    """``crossed`` is Table II, ``[trained on, tested on, 3]``."""
    scores = {name: score(data, outcome) for name, outcome in outcomes.items()}
    aucs, first = gate_aucs(data, gating), options.methods[0]
    metrics = [
        row
        for name, outcome in outcomes.items()
        for row in method_metrics(name, data.domains, scores[name], outcome.history)
    ]
    metrics += [Metric(f"gate, {name}", "test", "all", "auc", auc) for name, auc in aucs.items()]
    metrics += [Metric("gate", "train", name, "shap", v) for name, v in gating.importances.items()]
    shown = {name: outcomes[name] for name in _shown(options.methods)}
    sections = _method_sections(data, outcomes, scores, shown)
    if crossed is not None:
        alone = {f"only {name}": row for name, row in zip(data.domains, crossed, strict=True)}
        for name, row in alone.items():
            metrics += error_metrics(name, "test", data.domains, row)
        text = f"The paper's model, trained and tested on whole domains. {CELLS}"
        table = _cells("trained on", alone, data.domains)
        sections.insert(1, Section("One domain against another (Table II)", text, table))
    sections += _gate_sections(data, options, gating, aucs, shown)
    verdict, headline = _verdict(first, scores), _headline(first, scores, aucs)
    return Results(verdict, headline, _summary(outcomes, scores), metrics, sections)


def _headline(
    first: str, scores: Mapping[str, Scores], aucs: Mapping[str, float]
) -> dict[str, float]:
    headline = {
        f"{prefix}azimuth_deg": float(scores[name].mean[1])
        for name, prefix in HEADLINE.items()
        if name in scores
    }
    if "replay" in scores:
        headline["replay_last_azimuth_deg"] = float(scores["replay"].by_domain[-1, 1])
    if aucs:
        headline["gate_auc"] = [*aucs.values()][-1]
    return headline | {"val_azimuth_deg": float(scores[first].validation[1])}


def _verdict(first: str, scores: Mapping[str, Scores]) -> str:
    means = {name: method.mean[1] for name, method in scores.items()}
    count = len(scores[first].by_domain)
    others = [f"{name} {means[name]:.1f}°" for name in HEADLINE if name in means and name != first]
    verdict = (
        f"After {count} domain{'s' * (count > 1)}, the {first} method's mean azimuth error is "
        f"{means[first]:.1f}°" + (f" ({', '.join(others)})." if others else ".")
    )
    if "replay" in means and first != "replay":
        verdict += f" That is {means[first] / means['replay']:.2f} times plain replay's."
    return verdict


def _summary(outcomes: Outcomes, scores: Mapping[str, Scores]) -> pd.DataFrame:
    rows = [
        {
            "method": name,
            "exemplars": "–" if (kept := outcomes[name].exemplars) is None else str(kept),
            "azimuth (°)": f"{method.azimuth_deg:.1f}",
            "last domain (°)": _number(method.by_domain[-1, 1]),
            "forgetting (°)": _number(method.forgetting_deg),
            "elevation (°)": _number(method.mean[2]),
            "position (m)": _number(method.mean[0], 2),
        }
        for name, method in scores.items()
    ]
    return pd.DataFrame(rows)


def _number(value: float, digits: int = 1) -> str:
    return f"{value:.{digits}f}" if np.isfinite(value) else "–"


def _cells(title: str, errors: Mapping[str, np.ndarray], columns: list[str]) -> pd.DataFrame:
    rows = [
        [name, *(f"{_number(p, 2)} / {_number(a)} / {_number(e)}" for p, a, e in table)]
        for name, table in errors.items()
    ]
    return pd.DataFrame(rows, columns=[title, *columns])


def _method_sections(
    data: JammerDataModule, outcomes: Outcomes, scores: Mapping[str, Scores], shown: Outcomes
) -> list[Section]:
    tables = {name: method.table for name, method in scores.items()}
    histories = {name: o.history for name, o in outcomes.items() if o.history is not None}
    held_out = "groups" if data.split == "group" else "snapshots, whose neighbours leak"
    return [
        Section(
            "After the last domain (Table I)",
            f"{CELLS} Tests use held-out {held_out}; the interval above is over groups. The last "
            "column adds places that a later domain did not train on. MUSIC is calibrated on the "
            "first domain. The constant is each domain's mean target, so it is told the domain.",
            _cells("method", tables, [*data.domains, "mean", "whole domains"]),
        ),
        Section(
            "Forgetting",
            "Azimuth error on each domain as the later ones are learned. Forgetting is the mean "
            "rise of the earlier domains' final errors above their best.",
            figure=plots.forgetting_curves(data.domains, histories),
        ),
        Section(
            "Azimuth error on the floor plan",
            "Test snapshots at the receiver's position, after the last domain; ★ is the jammer.",
            figure=plots.error_maps(data, shown),
        ),
    ]


def _gate_sections(
    data: JammerDataModule,
    options: Options,
    gating: Gating,
    aucs: Mapping[str, float],
    shown: Outcomes,
) -> list[Section]:
    los = gating.probability > options.gate.threshold
    counts = [data.batch_size * los[data.rows("train", domain)].mean() for domain in data.domains]
    per_batch = ", ".join(f"{n:.1f} in {d}" for n, d in zip(counts, data.domains, strict=True))
    return [
        Section(
            "The line-of-sight gate",
            f"Fitted without labels on {data.domains[options.gate.domain - 1]}. Of a batch of "
            f"{data.batch_size} new snapshots, it passes on average {per_batch}."
            + (" The earlier domains thus use future data." if options.gate.domain > 1 else "")
            + ("" if aucs else " The data has no true LoS flags of both kinds, so no AUC."),
            pd.DataFrame({"gate": [*aucs], "AUC": [*aucs.values()]}) if aucs else None,
            plots.los_maps(data, gating.probability),
        ),
        Section(
            "What the gate looks at",
            f"KernelSHAP on all 22 statistics; the gate in use keeps the top {options.gate.keep}. "
            "A high rank for phase_difference_mean would mean that it clusters by bearing.",
            figure=plots.gate_insides(gating, data.rows("test", whole=True)),
        ),
        Section(
            "Phase differences",
            "Plane-wave phases from predicted against labelled angles, on test snapshots that the "
            "gate passes. Each baseline to the first antenna has a colour.",
            figure=plots.phase_scatter(data, shown, los),
        ),
    ]


def _shown(methods: Iterable[str]) -> list[str]:
    """Up to three methods for the wide figures, the headline ones first."""
    return sorted(methods, key=lambda name: name not in HEADLINE)[:3]
