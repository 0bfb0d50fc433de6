"""95% intervals over seeds, folds or groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Interval(NamedTuple):
    """A mean and the half-width of its 95% interval, which is NaN for a single value."""

    mean: float
    half_width: float

    def __format__(self, spec: str) -> str:
        spec = spec or (".0f" if abs(self.mean) >= 100 else ".3f")
        spread = "" if np.isnan(self.half_width) else f" ± {self.half_width:{spec}}"
        return f"{self.mean:{spec}}{spread}"

    def __str__(self) -> str:
        return format(self)


def interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent values.

    >>> print(interval([0.9, 0.8, 1.0]))
    0.900 ± 0.248
    """
    sample = np.asarray(values, dtype=float).ravel()
    if sample.size < 2:
        return Interval(float(sample[0]) if sample.size else np.nan, np.nan)
    error = sample.std(ddof=1) / np.sqrt(sample.size)
    return Interval(float(sample.mean()), float(stdtrit(sample.size - 1, 0.975) * error))


def group_interval(values: ArrayLike, groups: ArrayLike) -> Interval:
    """Interval for the mean over samples, where only whole groups are independent.

    The standard error is the cluster-robust one, so near copies within a group do not narrow it.
    """
    sample = np.asarray(values, dtype=float)
    names, index = np.unique(np.asarray(groups), return_inverse=True)
    count = len(names)
    if count < 2:
        return Interval(float(sample.mean()), np.nan)
    residuals = np.bincount(index, sample - sample.mean())
    error = np.sqrt(count / (count - 1) * np.sum(residuals**2)) / sample.size
    return Interval(float(sample.mean()), float(stdtrit(count - 1, 0.975) * error))
