"""The paper's seven classifiers behind one interface, with the search spaces of its Table 11."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from aoa_lightning.errors import InputError
from aoa_lightning.features.table import feature_medians

if TYPE_CHECKING:
    from optuna import Trial

Params = dict[str, Any]

_SVM_TOTAL_VARIANCE = 16.0  # puts Table 11's γ range around 1 / variance, at any feature count
_SVM_SLOPE = 3.0  # a window on the margin wins its pair with probability 0.95
_SVM_ITERATIONS = 200_000  # a polynomial kernel with a large C may never converge
_FEATURE_SHARES = ["sqrt", "log2", None]


def _logistic_regression(trial: "Trial") -> None:
    trial.suggest_float("C", 1e-5, 1e2, log=True)
    trial.suggest_categorical("solver", ["liblinear", "lbfgs", "saga"])


def _knn(trial: "Trial") -> None:
    trial.suggest_int("n_neighbors", 1, 30)
    trial.suggest_categorical("weights", ["uniform", "distance"])
    trial.suggest_categorical("algorithm", ["auto", "ball_tree", "kd_tree", "brute"])
    trial.suggest_int("leaf_size", 10, 50)


def _svm(trial: "Trial") -> None:
    kernel = trial.suggest_categorical("kernel", ["linear", "rbf", "poly", "sigmoid"])
    trial.suggest_float("C", 1e-5, 1e2, log=True)
    if kernel != "linear":
        trial.suggest_float("gamma", 1e-2, 1, log=True)
    if kernel == "poly":
        trial.suggest_int("degree", 2, 5)


def _random_forest(trial: "Trial") -> None:
    trial.suggest_int("n_estimators", 50, 300)
    trial.suggest_int("max_depth", 3, 30)
    trial.suggest_categorical("max_features", _FEATURE_SHARES)
    trial.suggest_int("min_samples_split", 2, 10)
    trial.suggest_int("min_samples_leaf", 1, 10)


def _boosting(trial: "Trial", max_rate: float = 0.3, max_depth: int = 10) -> None:
    trial.suggest_int("n_estimators", 50, 300)
    trial.suggest_float("learning_rate", 1e-3, max_rate, log=True)
    trial.suggest_int("max_depth", 3, max_depth)
    trial.suggest_float("subsample", 0.5, 1.0)


def _gradient_boosting(trial: "Trial") -> None:
    _boosting(trial)
    trial.suggest_categorical("max_features", _FEATURE_SHARES)


def _xgboost(trial: "Trial") -> None:
    _boosting(trial)
    trial.suggest_float("colsample_bytree", 0.5, 1.0)
    trial.suggest_float("gamma", 0, 5)


def _lightgbm(trial: "Trial") -> None:
    _boosting(trial, max_rate=0.5, max_depth=15)
    trial.suggest_int("num_leaves", 20, 150)
    trial.suggest_float("colsample_bytree", 0.5, 1.0)


SPACES: dict[str, Callable[["Trial"], None]] = {
    "logistic_regression": _logistic_regression,
    "knn": _knn,
    "svm": _svm,
    "random_forest": _random_forest,
    "gradient_boosting": _gradient_boosting,
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
}

# The winners that the paper reports (Table 13), for a search to try first.
PAPER_BEST: dict[str, Params] = {
    "svm": {"kernel": "rbf", "C": 58.5, "gamma": 0.0298},
    "random_forest": {
        "n_estimators": 297, "max_depth": 27, "max_features": "log2", "min_samples_split": 3,
        "min_samples_leaf": 2,
    },
    "gradient_boosting": {
        "n_estimators": 256, "learning_rate": 0.0585, "max_depth": 10, "subsample": 0.77,
        "max_features": "log2",
    },
}  # fmt: skip


def suggest(name: str, trial: "Trial") -> Params:
    """Draw a classifier's hyperparameters from its space."""
    SPACES[name](trial)
    return dict(trial.params)


def logistic_regression(C: float = 1.0, **options: Any) -> LogisticRegression:
    """scikit-learn 1.10 calls ``1 / C`` alpha. tsai and MRCpy still need an earlier version."""
    model = LogisticRegression(**options)
    return model.set_params(**{"alpha": 1 / C} if hasattr(model, "alpha") else {"C": C})


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Solvers stop at a fixed iteration count on purpose, and validation judges the result."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier that takes any labels, one class alone, and NaN features.

    An invalid feature takes its training median. A row with no valid feature is not trained on,
    unless its class has no others. Features are centred and share one scale, because those of one
    kind share one unit.

    Args:
        model: A name from `SPACES`, or any scikit-learn classifier.
        params: Its hyperparameters. The rest are the library's defaults.
        seed: Of the named classifiers.
    """

    def __init__(self, model: Any = "svm", params: Params | None = None, seed: int = 0) -> None:
        self.model, self.params, self.seed = model, params, seed

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, index = np.unique(y, return_inverse=True)
        valid = ~np.isnan(x).all(1)
        used = valid | ~np.isin(index, index[valid])
        x, index = np.asarray(x)[used], index[used]
        self.centre_, self.scale_ = feature_medians(x), 1.0
        variance = self._scaled(x).var(0)
        spread = variance.sum() / _SVM_TOTAL_VARIANCE if self.model == "svm" else variance.mean()
        self.scale_ = float(np.sqrt(spread)) or 1.0
        self.fitted_ = None
        if len(self.classes_) > 1:
            with quiet_solvers():
                self.fitted_ = self._build(len(x)).fit(self._scaled(x), index)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        if self.fitted_ is None:
            return np.ones((len(x), 1))
        with quiet_solvers():
            if self.model == "svm":
                return _couple(self.fitted_.decision_function(self._scaled(x)), len(self.classes_))
            if hasattr(self.fitted_, "predict_proba"):
                return self.fitted_.predict_proba(self._scaled(x))
            return np.eye(len(self.classes_))[self.fitted_.predict(self._scaled(x))]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(x).argmax(1)]

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num((np.asarray(x, float) - self.centre_) / self.scale_)

    def _build(self, samples: int) -> Any:
        params = self.params or {}
        seeded = {"random_state": self.seed, **params}
        match self.model:
            case "logistic_regression":
                by_class = seeded.get("solver") == "liblinear"  # scikit-learn is retiring it
                seeded |= {"solver": "lbfgs"} if by_class else {}
                linear = logistic_regression(**{"max_iter": 1000} | seeded)
                return OneVsRestClassifier(linear) if by_class else linear
            case "knn":
                neighbours = min(params.get("n_neighbors", 5), samples)
                return KNeighborsClassifier(**params | {"n_neighbors": neighbours})
            case "svm":
                return SVC(decision_function_shape="ovo", max_iter=_SVM_ITERATIONS, **seeded)
            case "random_forest":
                return RandomForestClassifier(**seeded)
            case "gradient_boosting":
                return GradientBoostingClassifier(**seeded)
            case "xgboost":
                return import_module("xgboost").XGBClassifier(n_jobs=1, **seeded)
            case "lightgbm":  # it ignores `subsample` unless a frequency is set
                lightgbm = import_module("lightgbm")
                return lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, subsample_freq=1, **seeded)
            case str():
                raise InputError(f"No classifier {self.model!r}; choose from {', '.join(SPACES)}")
        own = clone(self.model).set_params(**params)
        if own.get_params().get("random_state", 0) is None:
            own.set_params(random_state=self.seed)
        return own


def _couple(margins: np.ndarray, classes: int) -> np.ndarray:
    """Probabilities from one-against-one margins: ``p_i ∝ 1 / (1 + Σ_j exp(-a · d_ij))``.

    scikit-learn's own come from a shuffled cross-validation, in which neighbouring windows leak.
    """
    pairs = np.zeros((len(margins), classes, classes))
    pairs[:, *np.triu_indices(classes, 1)] = -margins[:, None] if classes == 2 else margins
    return softmax(-logsumexp(-_SVM_SLOPE * (pairs - pairs.swapaxes(1, 2)), axis=2), axis=1)
