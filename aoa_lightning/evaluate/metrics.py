"""Scores of a classifier."""

import numpy as np
from scipy.stats import rankdata

from aoa_lightning.evaluate.intervals import Interval, group_interval


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Counts ``[true class, predicted class]``."""
    return (truth == classes[:, None]).astype(int) @ (predicted[:, None] == classes)


def accuracy_interval(hits: np.ndarray, groups: np.ndarray) -> Interval:
    """`group_interval`, no wider than it needs to be to cover 0 to 1."""
    mean, half_width = group_interval(hits, groups)
    return Interval(mean, float(np.minimum(half_width, max(mean, 1 - mean))))


def class_scores(
    truth: np.ndarray, predicted: np.ndarray, probability: np.ndarray, classes: np.ndarray
) -> dict[str, float]:
    """Accuracy, and F1 and one-against-rest ROC AUC averaged over the classes in ``truth``.

    ``probability`` is ``[N, classes]``. AUC is NaN if only one class is present.

    >>> y = np.array([0, 0, 1, 1])
    >>> class_scores(y, np.array([0, 1, 1, 1]), np.eye(2)[y], np.arange(2))["accuracy"]
    0.75
    """
    present = np.isin(classes, truth)
    is_true, is_predicted = (labels[:, None] == classes[present] for labels in (truth, predicted))
    positives = is_true.sum(0)
    f1 = 2 * (is_true & is_predicted).sum(0) / (positives + is_predicted.sum(0))
    rank_sum = (rankdata(probability[:, present], axis=0) * is_true).sum(0)
    pairs = positives * (len(truth) - positives)
    auc = (rank_sum - positives * (positives + 1) / 2) / pairs if pairs.all() else np.nan
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "f1": float(f1.mean()),
        "auc": float(np.mean(auc)),
    }
