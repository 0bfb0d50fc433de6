"""Position in metres from array features."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from aoa_lightning.features.table import feature_medians

Method = Literal["mean", "knn", "ridge", "kernel_ridge"]
MAX_KERNEL_SAMPLES = 10_000  # the kernel matrix takes 0.8 GB


class PositionRegressor(RegressorMixin, BaseEstimator):
    """Regression on features scaled to a total variance of 1. NaN takes its training median.

    Args:
        method: ``mean`` is the trivial baseline.
        alpha: The ridge penalty.
    """

    def __init__(self, method: Method = "kernel_ridge", alpha: float = 0.1) -> None:
        self.method, self.alpha = method, alpha

    def fit(self, x: np.ndarray, position_m: np.ndarray) -> Self:
        self.centre_, self.scale_, self.origin_m_ = feature_medians(x), 1.0, position_m.mean(0)
        self.scale_ = float(np.sqrt(self._scaled(x).var(0).sum())) or 1.0
        models: dict[str, Any] = {
            "mean": DummyRegressor(),
            "knn": KNeighborsRegressor(min(5, len(x)), weights="distance", algorithm="brute"),
            "ridge": Ridge(self.alpha),
            "kernel_ridge": KernelRidge(self.alpha, kernel="rbf", gamma=0.25),
        }
        self.fitted_ = models[self.method].fit(self._scaled(x), position_m - self.origin_m_)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.fitted_.predict(self._scaled(x)) + self.origin_m_

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num((np.asarray(x, float) - self.centre_) / self.scale_)
