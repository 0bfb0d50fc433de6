"""Figures of merit, with intervals over links, as table cells and as rows of metrics.csv."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from aoa_lightning.evaluate.intervals import Interval, group_interval
from aoa_lightning.io.uwb.record import LOS
from aoa_lightning.runs.study import Metric

Scores = dict[str, dict[str, Interval]]  # by method, then by metric


def label_scores(found: pd.DataFrame, truth: np.ndarray, links: np.ndarray) -> Scores:
    """Accuracy, macro averages over the test rows' classes, and LOS accuracy if one is LOS."""
    truth, links = truth[found.index], links[found.index]
    scores = {}
    for method, column in found.items():
        labels = column.to_numpy(str)
        macro = precision_recall_fscore_support(
            truth, labels, labels=np.unique(truth), average="macro", zero_division=0
        )
        scores[str(method)] = {
            "accuracy": group_interval(labels == truth, links),
            **{
                n: Interval(v, np.nan)
                for n, v in zip(("precision", "recall", "f1"), macro[:3], strict=True)
            },
        }
        if LOS in truth:
            sight = group_interval((labels == LOS) == (truth == LOS), links)
            scores[str(method)]["los_accuracy"] = sight
    return scores


def misses_m(found: pd.DataFrame, error_m: np.ndarray) -> pd.DataFrame:
    """The absolute error that each correction leaves."""
    return found.sub(error_m[found.index.to_numpy(int)], axis=0).abs()


def range_scores(misses: pd.DataFrame, links: np.ndarray) -> Scores:
    """Mean, median and 90th percentile of the absolute error."""
    if misses.empty:
        return {}
    return {
        str(method): {
            "range_mae_m": group_interval(miss, links[misses.index]),
            "range_median_m": Interval(miss.median(), np.nan),
            "range_p90_m": Interval(miss.quantile(0.9), np.nan),
        }
        for method, miss in misses.items()
    }


def table(scores: Scores, headings: Mapping[str, str]) -> pd.DataFrame:
    """Methods by those metrics in ``headings`` that they have, as text."""
    cells = {
        method: {heading: str(values[key]) for key, heading in headings.items() if key in values}
        for method, values in scores.items()
    }
    return pd.DataFrame.from_dict(cells, orient="index").rename_axis("method")


def metrics(scores: Scores, split: str, scope: str) -> list[Metric]:
    """Each value, and ``<metric>_ci95`` for the half-width of its interval."""
    return [
        Metric(method, split, scope, name, float(number))
        for method, values in scores.items()
        for metric, value in values.items()
        for name, number in ((metric, value.mean), (f"{metric}_ci95", value.half_width))
        if np.isfinite(number)
    ]
