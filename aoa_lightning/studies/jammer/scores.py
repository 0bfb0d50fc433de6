"""The study's numbers: each method's errors, the gate's AUC, and the rows of ``metrics.csv``."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.evaluate.forgetting import forgetting
from aoa_lightning.evaluate.intervals import Interval, group_interval
from aoa_lightning.networks import direction
from aoa_lightning.runs.results import Metric
from aoa_lightning.studies.jammer.gating import Gating
from aoa_lightning.studies.jammer.learning import Outcome, domain_errors


class Scores(NamedTuple):
    """A method's errors after the last domain. Each last axis is `direction.ERRORS`."""

    by_domain: np.ndarray  # [domains, 3], on test rows
    mean: np.ndarray
    whole: np.ndarray  # the mean with the test rows outside the stream
    validation: np.ndarray
    azimuth_deg: Interval
    forgetting_deg: float  # NaN for a baseline

    @property
    def table(self) -> np.ndarray:
        """The domains, their mean, and that of whole domains: ``[domains + 2, 3]``."""
        return np.vstack([self.by_domain, self.mean, self.whole])


def score(data: JammerDataModule, outcome: Outcome) -> Scores:
    """Every domain counts alike, whatever its size."""
    by_domain = domain_errors(data, outcome.outputs)
    return Scores(
        by_domain,
        by_domain.mean(0),
        domain_errors(data, outcome.outputs, whole=True).mean(0),
        domain_errors(data, outcome.outputs, "val").mean(0),
        _azimuth_interval(data, outcome),
        np.nan if outcome.history is None else forgetting(outcome.history),
    )


def _azimuth_interval(data: JammerDataModule, outcome: Outcome) -> Interval:
    """The mean of the domains' means, with a 95% interval over the held-out groups."""
    errors = direction.errors(outcome.outputs, data.targets)[:, 1].double().numpy()
    parts = [data.rows("test", domain) for domain in data.domains]
    rows, mean = np.concatenate(parts), np.mean([errors[part].mean() for part in parts])
    share = len(rows) / len(parts)
    spread = [(errors[part] - errors[part].mean()) * share / len(part) for part in parts]
    return group_interval(mean + np.concatenate(spread), data.labels.group[rows])


def gate_aucs(data: JammerDataModule, gating: Gating) -> dict[str, float]:
    """Each variant's AUC. Empty unless the test rows have true flags of both kinds."""
    rows = data.rows("test", whole=True)
    rows = rows[np.isfinite(data.labels.los[rows])]
    truth = data.labels.los[rows]
    if len(np.unique(truth)) < 2:
        return {}
    return {name: float(roc_auc_score(truth, p[rows])) for name, p in gating.variants.items()}


def method_metrics(
    name: str, domains: Sequence[str], scores: Scores, history: np.ndarray | None
) -> Iterator[Metric]:
    """``history`` is that of `Outcome`."""
    scopes = [*domains, "mean", "mean of whole domains"]
    yield from error_metrics(name, "test", scopes, scores.table)
    yield from error_metrics(name, "val", ["mean"], scores.validation[None])
    if history is not None:
        yield Metric(name, "test", "mean", "forgetting_deg", scores.forgetting_deg)
        for (after, on), value in np.ndenumerate(history):
            scope = f"{domains[on]} after {domains[after]}"
            yield Metric(name, "test", scope, "azimuth_deg", float(value))


def error_metrics(name: str, split: str, scopes: Sequence[str], errors: np.ndarray) -> list[Metric]:
    """The finite values of ``errors [scopes, 3]``."""
    return [
        Metric(name, split, scope, metric, float(value))
        for scope, row in zip(scopes, errors, strict=True)
        for metric, value in zip(direction.ERRORS, row, strict=True)
        if np.isfinite(value)
    ]
