"""One method's errors over a sequence of periods, for every seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from aoa_lightning.evaluate.forgetting import forgetting
from aoa_lightning.io.scans import Period
from aoa_lightning.runs.results import Metric

SUMMARIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "error_m": lambda errors: errors.mean(axis=1),
    "rmse_m": lambda errors: np.sqrt((errors**2).mean(axis=1)),
    "p80_m": lambda errors: np.quantile(errors, 0.8, axis=1),
}


def errors_m(period: Period, position_m: np.ndarray) -> np.ndarray:
    """Errors of [..., test scans, 2] estimates. One that is NaN counts as the survey's centre."""
    centre_m = period.train.position_m.mean(axis=0)
    offset_m = np.where(np.isnan(position_m), centre_m, position_m) - period.test.position_m
    return np.hypot(offset_m[..., 0], offset_m[..., 1])


@dataclass
class Scores:
    """Errors on the test scans.

    Attributes:
        matrix: [seeds, i, j] mean error on period j after learning period i; NaN if not measured.
        fresh: Each period's errors [seeds, scans] just after it was learned.
        final: Each period's errors [seeds, scans] after the last was learned.
        kept: The share of old scans that the method keeps.
        extras: Other figures of the final model, [seeds] each.
    """

    matrix: np.ndarray
    fresh: list[np.ndarray] = field(default_factory=list)
    final: list[np.ndarray] = field(default_factory=list)
    kept: float = 0.0
    extras: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def empty(cls, seeds: int, periods: int, kept: float = 0.0) -> "Scores":
        return cls(np.full((seeds, periods, periods), np.nan), kept=kept)

    @classmethod
    def of_seeds(cls, parts: Sequence["Scores"]) -> "Scores":
        """Several seeds' scores as one."""
        return cls(
            np.concatenate([part.matrix for part in parts]),
            [np.concatenate(errors) for errors in zip(*(p.fresh for p in parts), strict=True)],
            [np.concatenate(errors) for errors in zip(*(p.final for p in parts), strict=True)],
            parts[0].kept,
            {name: np.concatenate([p.extras[name] for p in parts]) for name in parts[0].extras},
        )

    def record(self, learned: int, tested: int, period: Period, position_m: np.ndarray) -> None:
        """Score [seeds, scans, 2] estimates of period ``tested``."""
        errors = errors_m(period, position_m)
        self.matrix[:, learned, tested] = errors.mean(axis=1)
        if tested == learned:
            self.fresh.append(errors.astype(np.float32))
        if learned == self.matrix.shape[1] - 1:
            self.final.append(errors.astype(np.float32))

    @property
    def errors_m(self) -> np.ndarray:
        """[seeds, all test scans] after the last period."""
        return np.concatenate(self.final, axis=1).astype(float)

    def summary(self) -> dict[str, np.ndarray]:
        """Figures over all periods' test scans, [seeds] each."""
        figures = {name: reduce(self.errors_m) for name, reduce in SUMMARIES.items()}
        measured = np.nan_to_num(self.matrix, nan=np.inf)
        return figures | {"forgetting_m": np.array([*map(forgetting, measured)])} | self.extras

    def metrics(self, method: str, split: str, names: Sequence[str], seed: int) -> list[Metric]:
        """Rows for ``metrics.csv``. ``seed`` is that of the first repetition."""
        rows = [("all", name, values) for name, values in self.summary().items()]
        rows += [
            (f"{names[j]} after {names[i]}", "error_m", self.matrix[:, i, j])
            for i, j in np.argwhere(~np.isnan(self.matrix[0]))
        ]
        return [
            Metric(method, split, scope, name, float(value), seed + index)
            for scope, name, values in rows
            for index, value in enumerate(values)
        ]
