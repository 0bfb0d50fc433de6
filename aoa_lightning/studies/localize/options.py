"""The options of ``aoa run localize``."""

from dataclasses import dataclass, field
from typing import Literal

from sklearn.base import BaseEstimator

from aoa_lightning.errors import InputError
from aoa_lightning.learners.classifiers import SPACES

Features = Literal["spectrum", "panel", "covariance", "music", "esprit"]
SplitName = Literal["blocked", "random"]


@dataclass
class PaperTables:
    """The paper's Tables 3 to 5.

    Args:
        enabled: Compute them.
        splits: `random` is the paper's protocol, in its tuning and stacking too.
        estimators: The angle features.
        classifiers: Those to compare.
        windows: Window lengths of Table 3. The other tables use --data.window.
        train_percents: The sweep over training-set size, in percent of all windows.
        stack: Table 4 stacks the best n classifiers, for each n here.
    """

    enabled: bool = False
    splits: list[SplitName] = field(default_factory=lambda: ["random", "blocked"])
    estimators: list[Features] = field(default_factory=lambda: ["music", "esprit"])
    classifiers: list[str] = field(default_factory=lambda: list(SPACES))
    windows: list[int] = field(default_factory=lambda: [500, 1000, 2000])
    train_percents: list[int] = field(default_factory=lambda: list(range(5, 85, 5)))
    stack: list[int] = field(default_factory=lambda: [2, 3, 4, 5, 6])

    def __post_init__(self) -> None:
        _check_lists(self, "tables.")
        if not (self.splits and self.estimators and self.classifiers):
            raise InputError("--tables.splits, .estimators and .classifiers need an entry each")
        if min(self.windows, default=1) < 1 or not all(0 < p <= 80 for p in self.train_percents):
            raise InputError("--tables.windows must be positive, and .train_percents from 1 to 80")


@dataclass
class Options:
    """Hierarchical localization. The paper's pipeline is always among those compared.

    Args:
        features: Each kind is tried with each classifier.
        classifiers: From logistic_regression, knn, svm, random_forest, gradient_boosting, xgboost
            and lightgbm.
        stack: Also try stacking the best n of these classifiers, for each n here.
        learner: A further scikit-learn classifier to try, by class_path. It is not tuned.
        trials: Optuna trials for each pipeline's track classifier in each region.
        folds: Of the cross-validation that tunes, stacks and chooses.
        refit: Train the saved model on the test windows too, once they have been scored.
        tables: The paper's Tables 3 to 5.
    """

    features: list[Features] = field(default_factory=lambda: ["spectrum", "panel", "covariance"])
    classifiers: list[str] = field(default_factory=lambda: ["svm", "knn"])
    stack: list[int] = field(default_factory=lambda: [2])
    learner: BaseEstimator | None = None
    trials: int = 6
    folds: int = 3
    refit: bool = False
    tables: PaperTables = field(default_factory=PaperTables)

    def __post_init__(self) -> None:
        _check_lists(self, "")
        if self.trials < 0 or self.folds < 2:
            raise InputError(
                f"--trials must be 0 or more and --folds 2 or more; got {self.trials}, {self.folds}"
            )


def _check_lists(options: "Options | PaperTables", prefix: str) -> None:
    """Check what the two classes share, and drop repeats from their lists."""
    for name, value in vars(options).items():
        if isinstance(value, list):
            setattr(options, name, list(dict.fromkeys(value)))
    if unknown := [name for name in options.classifiers if name not in SPACES]:
        raise InputError(
            f"--{prefix}classifiers has {unknown[0]!r}; choose from {', '.join(SPACES)}"
        )
    if min(options.stack, default=2) < 2:
        raise InputError(f"--{prefix}stack needs 2 or more classifiers in each entry")
