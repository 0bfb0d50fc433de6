"""Position regression, for data that gives each window's position."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from aoa_lightning.evaluate.intervals import group_interval
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.positions import MAX_KERNEL_SAMPLES, PositionRegressor
from aoa_lightning.predictors.localize import POSITION_KIND
from aoa_lightning.runs import figures
from aoa_lightning.runs.study import Metric, Results, Section
from aoa_lightning.studies.localize.pipelines import Exam
from aoa_lightning.studies.localize.search import Search

_PENALTIES = (0.01, 0.1, 1.0)


class Regression(NamedTuple):
    """The unfitted regressor that validates best, a table of all, and its blocked predictions."""

    regressor: PositionRegressor
    table: pd.DataFrame
    predicted_m: np.ndarray


def regress(search: Search, exams: dict[str, Exam]) -> Regression:
    """Mean distance error of each method, with the penalty that validates best."""
    candidates = [PositionRegressor("mean"), PositionRegressor("knn")]
    candidates += [PositionRegressor("ridge", alpha) for alpha in _PENALTIES]
    if sum(map(len, exams["blocked"])) <= MAX_KERNEL_SAMPLES:
        candidates += [PositionRegressor("kernel_ridge", alpha) for alpha in _PENALTIES]
    folds = [Exam(search.table[train], search.table[test]) for train, test in search.folds]
    errors_m = [
        np.concatenate([_errors_m(one, fold) for fold in folds]).mean() for one in candidates
    ]
    ranked = np.argsort(errors_m, kind="stable")
    rows: dict[str, dict[str, float]] = {}
    for index in ranked:
        if (one := candidates[index]).method not in rows:
            rows[one.method] = {"validation": errors_m[index]}
            for split, exam in exams.items():
                mean, half_width = group_interval(_errors_m(one, exam), exam.test.group)
                rows[one.method] |= {split: mean, f"{split} ±": half_width}
    chosen, exam = candidates[ranked[0]], exams["blocked"]
    table = pd.DataFrame(rows).T.rename_axis("method")
    return Regression(
        chosen, table, fit_regressor(chosen, exam.train).predict(exam.test.x(POSITION_KIND))
    )


def fit_regressor(regressor: PositionRegressor, table: FeatureTable) -> PositionRegressor:
    return clone(regressor).fit(table.x(POSITION_KIND), table.position_m)


def add_regression(results: Results, found: Regression, test: FeatureTable) -> None:
    """Put the regression in the verdict, headline, metrics and report."""
    error_m = float(found.table["blocked"].iloc[0])
    results.headline |= {
        "error_m": error_m,
        "val_error_m": float(found.table["validation"].iloc[0]),
    }
    results.verdict += f" Positions in unseen cells are {error_m:.3f} m off on average."
    results.metrics += [
        Metric(f"{POSITION_KIND} + {method}", split, "position", "error_m", row[split])
        for method, row in found.table.iterrows()
        for split in ("validation", "blocked", "random")
    ]
    figure, axis = figures.subplots(figsize=(5, 4.5))
    true_m = np.asarray(test.position_m)
    axis.quiver(*true_m.T, *(found.predicted_m - true_m).T, angles="xy", scale_units="xy", scale=1)
    axis.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    text = "Mean distance error in metres. Arrows lead from each test position to its estimate."
    results.sections.insert(0, Section("Position", text, found.table, figure))


def _errors_m(regressor: PositionRegressor, exam: Exam) -> np.ndarray:
    predicted_m = fit_regressor(regressor, exam.train).predict(exam.test.x(POSITION_KIND))
    return np.linalg.norm(predicted_m - exam.test.position_m, axis=1)
