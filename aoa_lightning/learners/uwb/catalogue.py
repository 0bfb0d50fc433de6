"""The paper's methods and the baselines, by the names that reports use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from aoa_lightning.errors import InputError
from aoa_lightning.features.cir import TEXTBOOK
from aoa_lightning.learners.classifiers import logistic_regression
from aoa_lightning.learners.mrc import CMRC, MRC
from aoa_lightning.learners.mrc.peer import check_mrcpy
from aoa_lightning.learners.uwb.heads import Columns, Head
from aoa_lightning.learners.uwb.selection import Links, select

INTEGRATIONS = ("layer", "bottleneck")
FEATURE_MAPS = {"fourier": "Fourier", "linear": "linear"}
BASELINE, LOGISTIC, RIDGE = "features + SVM", "features + logistic", "features + ridge"
_logistic = partial(logistic_regression, max_iter=300)
_PENALTIES: dict[str, list[Any]] = {  # from simple to rich
    BASELINE: [SVC(C=c) for c in (0.1, 1, 10)],
    LOGISTIC: [_logistic(c) for c in (0.01, 0.1, 1, 10)],
    RIDGE: [Ridge(alpha) for alpha in (1000, 100, 10, 1)],
}
_NEURAL_LAYERS = {"layer": (), "bottleneck": (16, 32, 16)}
_MAX_ITER = 600  # predictions settle long before the objective does


@dataclass
class MRCOptions:
    """The minimax risk classifier of IIns-VAE+.

    Args:
        kind: MRC, or CMRC, which fixes the distribution of the inputs.
        loss: 0-1 or log.
        s: Size of the uncertainty set.
        components: Number of Fourier features.
        solver: admm, or mrcpy with the extra of that name.
    """

    kind: Literal["MRC", "CMRC"] = "MRC"
    loss: Literal["0-1", "log"] = "0-1"
    s: float = 0.3
    components: int = 600
    solver: Literal["admm", "mrcpy"] = "admm"

    def __post_init__(self) -> None:
        if not (0 < self.s < 1e6 and 2 <= self.components <= 20_000):
            raise InputError(
                "mrc.s must be positive, and mrc.components from 2 to 20000; "
                f"got {self.s} and {self.components}"
            )

    def check(self, classes: int) -> None:
        """Raise, before any training, if the solver cannot serve this many classes."""
        if self.solver == "mrcpy":
            check_mrcpy(classes, self.loss, self.kind == "MRC")

    def build(self, phi: str, seed: int) -> Any:
        """An unfitted estimator."""
        return {"MRC": MRC, "CMRC": CMRC}[self.kind](
            loss=self.loss,
            phi=phi,
            s=self.s,
            n_components=self.components,
            solver=self.solver,
            tol=5e-3,
            max_iter=_MAX_ITER,
            random_state=seed,
        )


def plus_name(integration: str, phi: str = "fourier") -> str:
    """The name of one variant of IIns-VAE+."""
    return f"IIns-VAE+ {integration}, {FEATURE_MAPS[phi]}"


def classifiers(mrc: MRCOptions, seed: int) -> dict[str, Head]:
    """Every classifier that learns from the labels it is given, on features or frozen codes."""
    logistic = _logistic()
    heads = {
        "majority class": Head(["energy_db"], DummyClassifier()),
        BASELINE: Head(TEXTBOOK, SVC()),
        LOGISTIC: Head(TEXTBOOK, logistic),
    }
    for options in (
        replace(mrc, kind="MRC", solver="admm"),
        replace(mrc, kind="CMRC", solver="admm"),
    ):
        for phi, name in FEATURE_MAPS.items():
            heads[f"features + {options.kind}, {name}"] = Head(TEXTBOOK, options.build(phi, seed))
    for code in INTEGRATIONS:
        neural = MLPClassifier(
            _NEURAL_LAYERS[code], solver="lbfgs", max_iter=100, random_state=seed
        )
        heads[f"{code} + neural head"] = Head([code], neural)
        heads[f"{code} + logistic"] = Head([code], logistic)
        heads[f"{code} + SVM"] = Head([code], SVC())
        heads |= {plus_name(code, phi): Head([code], mrc.build(phi, seed)) for phi in FEATURE_MAPS}
    return heads


def correctors() -> dict[str, Head]:
    """The baselines that learn the range error."""
    return {
        "constant": Head(["energy_db"], DummyRegressor(strategy="median")),
        RIDGE: Head(TEXTBOOK, Ridge()),
    }


def tuned(
    heads: Mapping[str, Head], columns: Columns, target: np.ndarray, links: Links, seed: int
) -> dict[str, Head]:
    """These heads, with the feature baselines' penalties chosen as the default's model is."""
    chosen = dict(heads)
    for name in heads.keys() & _PENALTIES.keys():
        models = enumerate(_PENALTIES[name])
        candidates = {str(place): Head(heads[name].names, model) for place, model in models}
        chosen[name] = candidates[select(candidates, columns, target, links, seed)[0]]
    return chosen
