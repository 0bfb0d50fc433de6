"""River's classifiers behind array rows. Dict-per-row stays inside this file."""

import io
import math
import pickle
import sys
from collections.abc import Callable, Hashable
from typing import Any, Literal

import numpy as np
from river import base, ensemble, forest, naive_bayes, tree

from aoa_lightning.errors import InputError

RiverName = Literal["ht", "hat", "arf", "srp", "amf", "gnb"]
_PLAIN = {
    "builtins": ("bool", "dict", "float", "int", "list", "set"),
    "collections": ("Counter", "OrderedDict", "defaultdict", "deque"),
    "functools": ("partial",),
    "random": ("Random",),
    "numpy": ("dtype", "ndarray"),
    "numpy._core.multiarray": ("_reconstruct", "scalar"),
    "numpy._core.numeric": ("_frombuffer",),
}
_READS_FILES = ("river.datasets", "river.stream", "river.bandit")


def river_classifier(name: RiverName, seed: int = 42) -> base.Classifier:
    """One of the paper's six learners, with River's defaults."""
    builders: dict[str, Callable[[], base.Classifier]] = {
        "ht": tree.HoeffdingTreeClassifier,
        "hat": lambda: tree.HoeffdingAdaptiveTreeClassifier(seed=seed),
        "arf": lambda: forest.ARFClassifier(seed=seed),
        "srp": lambda: ensemble.SRPClassifier(seed=seed),
        "amf": lambda: forest.AMFClassifier(seed=seed),
        "gnb": naive_bayes.GaussianNB,
    }
    return builders[name]()


class RiverLearner:
    """Any River classifier as a stream learner over rows [features].

    River takes NaN without complaint and then computes with it, so a missing value is replaced
    by its feature's mean over the rows learned so far.

    >>> learner = RiverLearner(river_classifier("amf"))
    >>> for value, label in [(0.0, "a"), (5.0, "b"), (0.2, "a"), (5.2, "b")]:
    ...     learner.learn_one(np.array([value]), label)
    >>> learner.predict(np.array([[5.1]])).tolist()
    ['b']
    """

    def __init__(self, model: base.Classifier) -> None:
        self.model = model
        self.sums: Any = 0.0
        self.counts: Any = 0

    def learn_one(self, x: np.ndarray, y: Hashable) -> None:
        present = np.isfinite(x)
        self.sums = self.sums + np.where(present, x, 0.0).astype(float)
        self.counts = self.counts + present
        self.model.learn_one(self._row(x), y)  # type: ignore[arg-type]

    def predict_proba_one(self, x: np.ndarray) -> dict[Any, float]:
        """Probability per label; empty before the first label."""
        row = self._row(x)
        try:
            return self.model.predict_proba_one(row)
        except NotImplementedError:
            label = self.model.predict_one(row)
            return {} if label is None else {label: 1.0}

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The likeliest label of each row of ``x`` [n, features]; None before the first label."""
        votes = map(self.predict_proba_one, x)
        return np.array([max(vote, key=vote.__getitem__, default=None) for vote in votes])

    def dumps(self) -> bytes:
        """The state that `loads` resumes from. River has no format but pickle."""
        return pickle.dumps((self.model, self.sums, self.counts), pickle.HIGHEST_PROTOCOL)

    def loads(self, content: bytes) -> "RiverLearner":
        """The learner that `dumps` saved, built only from River's parts and this model's module."""
        try:
            model, sums, counts = _RiverUnpickler(content, type(self.model).__module__).load()
        except InputError:
            raise
        except Exception as error:  # damaged bytes and moved classes raise many kinds
            raise InputError(
                f"a saved River learner is damaged, or is of another version of River ({error})"
            ) from error
        learner = RiverLearner(model)
        learner.sums, learner.counts = sums, counts
        return learner

    def _row(self, x: np.ndarray) -> dict[Any, float]:
        if not math.isfinite(x.sum()):
            x = np.where(np.isfinite(x), x, self.sums / np.maximum(self.counts, 1))
        return dict(enumerate(x.tolist()))


class _RiverUnpickler(pickle.Unpickler):
    """Refuses whatever is not a container or defined by River's learners or ``own_module``."""

    def __init__(self, content: bytes, own_module: str) -> None:
        super().__init__(io.BytesIO(content))
        self.own_module = own_module

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if (module, name) == ("builtins", "getattr"):
            return self._attribute
        if not self._trusts(module):
            raise InputError(f"a saved River learner refers to {module}.{name}, which is refused")
        __import__(module)
        found = sys.modules[module]
        for part in name.split("."):
            found = self._attribute(found, part)
        return found

    def _attribute(self, owner: Any, name: str) -> Any:
        found = getattr(owner, name)
        if not self._trusts(getattr(found, "__module__", None) or ""):
            raise InputError(f"a saved River learner refers to {name}, which is refused")
        return found

    def _trusts(self, module: str) -> bool:
        of_river = module.startswith("river.") and not module.startswith(_READS_FILES)
        return of_river or module == self.own_module
