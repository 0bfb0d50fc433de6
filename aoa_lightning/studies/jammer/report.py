"""The verdict, metrics and tables."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.evaluate.forgetting import forgetting
from aoa_lightning.evaluate.intervals import Interval, group_interval
from aoa_lightning.networks import direction
from aoa_lightning.runs.study import Metric, Results, Section
from aoa_lightning.studies.jammer import plots
from aoa_lightning.studies.jammer.gating import Gating
from aoa_lightning.studies.jammer.learning import Outcome, domain_errors
from aoa_lightning.studies.jammer.options import Options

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
    errors = {name: domain_errors(data, outcome.outputs) for name, outcome in outcomes.items()}
    aucs = _gate_aucs(data, gating)
    headline = {
        f"{prefix}azimuth_deg": float(errors[name][:, 1].mean())
        for name, prefix in HEADLINE.items()
        if name in errors
    }
    if "replay" in errors:
        headline["replay_last_azimuth_deg"] = float(errors["replay"][-1, 1])
    if aucs:
        headline["gate_auc"] = [*aucs.values()][-1]
    validation = domain_errors(data, outcomes[options.methods[0]].outputs, "val")
    headline["val_azimuth_deg"] = float(validation[:, 1].mean())
    metrics = [row for name in outcomes for row in _metrics(data, name, outcomes[name])]
    metrics += [Metric(f"gate, {name}", "test", "all", "auc", auc) for name, auc in aucs.items()]
    metrics += [Metric("gate", "train", name, "shap", v) for name, v in gating.importances.items()]
    summary = _summary(data, outcomes, errors)
    sections = _method_sections(data, outcomes, errors)
    if crossed is not None:
        names = [f"only {domain}" for domain in data.domains]
        for name, row in zip(names, crossed, strict=True):
            metrics += _error_metrics(name, "test", data.domains, row)
        text = f"The paper's model, trained and tested on whole domains. {CELLS}"
        table = _cells("trained on", dict(zip(names, crossed, strict=True)), data.domains)
        sections.insert(1, Section("One domain against another (Table II)", text, table))
    sections += _gate_sections(data, options, gating, aucs, outcomes)
    return Results(_verdict(data, options, errors), headline, summary, metrics, sections)


def _verdict(data: JammerDataModule, options: Options, errors: Mapping[str, np.ndarray]) -> str:
    means = {name: table[:, 1].mean() for name, table in errors.items()}
    first, count = options.methods[0], len(data.domains)
    others = [f"{name} {means[name]:.1f}°" for name in HEADLINE if name in means and name != first]
    verdict = (
        f"After {count} domain{'s' * (count > 1)}, the {first} method's mean azimuth error is "
        f"{means[first]:.1f}°" + (f" ({', '.join(others)})." if others else ".")
    )
    if "replay" in means and first != "replay":
        verdict += f" That is {means[first] / means['replay']:.2f} times plain replay's."
    return verdict


def _gate_aucs(data: JammerDataModule, gating: Gating) -> dict[str, float]:
    """Empty unless the test rows have true flags of both kinds."""
    rows = data.rows("test", whole=True)
    rows = rows[np.isfinite(data.labels.los[rows])]
    truth = data.labels.los[rows]
    if len(np.unique(truth)) < 2:
        return {}
    return {name: float(roc_auc_score(truth, p[rows])) for name, p in gating.variants.items()}


def _error_metrics(name: str, split: str, scopes: list[str], errors: np.ndarray) -> list[Metric]:
    return [
        Metric(name, split, scope, metric, float(value))
        for scope, row in zip(scopes, errors, strict=True)
        for metric, value in zip(direction.ERRORS, row, strict=True)
        if np.isfinite(value)
    ]


def _metrics(data: JammerDataModule, name: str, outcome: Outcome) -> Iterator[Metric]:
    test = domain_errors(data, outcome.outputs)
    whole = domain_errors(data, outcome.outputs, whole=True).mean(0)
    validation = domain_errors(data, outcome.outputs, "val").mean(0)
    scopes = [*data.domains, "mean", "mean of whole domains"]
    yield from _error_metrics(name, "test", scopes, np.vstack([test, test.mean(0), whole]))
    yield from _error_metrics(name, "val", ["mean"], validation[None])
    if outcome.history is not None:
        yield Metric(name, "test", "mean", "forgetting_deg", forgetting(outcome.history))
        for (after, on), value in np.ndenumerate(outcome.history):
            scope = f"{data.domains[on]} after {data.domains[after]}"
            yield Metric(name, "test", scope, "azimuth_deg", float(value))


def _azimuth_interval(data: JammerDataModule, outcome: Outcome) -> Interval:
    """The mean of the domains' means, with a 95% interval over the held-out groups."""
    errors = direction.errors(outcome.outputs, data.targets)[:, 1].double().numpy()
    parts = [data.rows("test", domain) for domain in data.domains]
    rows, mean = np.concatenate(parts), np.mean([errors[part].mean() for part in parts])
    share = len(rows) / len(parts)
    spread = [(errors[part] - errors[part].mean()) * share / len(part) for part in parts]
    return group_interval(mean + np.concatenate(spread), data.labels.group[rows])


def _summary(
    data: JammerDataModule, outcomes: Outcomes, errors: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    rows = [
        {
            "method": name,
            "exemplars": "–" if outcome.exemplars is None else str(outcome.exemplars),
            "azimuth (°)": f"{_azimuth_interval(data, outcome):.1f}",
            "last domain (°)": _number(errors[name][-1, 1]),
            "forgetting (°)": _number(
                np.nan if outcome.history is None else forgetting(outcome.history)
            ),
            "elevation (°)": _number(errors[name][:, 2].mean()),
            "position (m)": _number(errors[name][:, 0].mean(), 2),
        }
        for name, outcome in outcomes.items()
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
    data: JammerDataModule, outcomes: Outcomes, errors: Mapping[str, np.ndarray]
) -> list[Section]:
    extended = {
        name: np.vstack(
            [table, table.mean(0), domain_errors(data, outcomes[name].outputs, whole=True).mean(0)]
        )
        for name, table in errors.items()
    }
    histories = {name: o.history for name, o in outcomes.items() if o.history is not None}
    held_out = "groups" if data.split == "group" else "snapshots, whose neighbours leak"
    return [
        Section(
            "After the last domain (Table I)",
            f"{CELLS} Tests use held-out {held_out}; the interval above is over groups. The last "
            "column adds places that a later domain did not train on. MUSIC is calibrated on the "
            "first domain. The constant is each domain's mean target, so it is told the domain.",
            _cells("method", extended, [*data.domains, "mean", "whole domains"]),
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
            figure=plots.error_maps(data, {name: outcomes[name] for name in _shown(histories)}),
        ),
    ]


def _gate_sections(
    data: JammerDataModule,
    options: Options,
    gating: Gating,
    aucs: Mapping[str, float],
    outcomes: Outcomes,
) -> list[Section]:
    los = gating.probability > options.gate.threshold
    counts = [data.batch_size * los[data.rows("train", domain)].mean() for domain in data.domains]
    per_batch = ", ".join(f"{n:.1f} in {d}" for n, d in zip(counts, data.domains, strict=True))
    shown = {name: outcomes[name] for name in _shown(dict.fromkeys(options.methods))}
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
        Section(
            "Weight of the physics loss against memory",
            "The sweep is a run of its own, with its own report: aoa tune jammer-sweep "
            "--space='{physics_weight: [0, 0.1, 0.3, 1], exemplars: [100, 500, 1000]}'",
        ),
    ]


def _shown(methods: Mapping[str, object]) -> list[str]:
    """Up to three methods for the wide figures, the headline ones first."""
    return sorted(methods, key=lambda name: name not in HEADLINE)[:3]
