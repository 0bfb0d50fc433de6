"""Fitted estimators in one ``.npz`` file that loads without unpickling.

An estimator of this package, or one of scikit-learn whose state is numbers and arrays, is stored
as its class name and attributes. XGBoost and LightGBM boosters keep their native formats. The
rest of scikit-learn (trees, mostly) goes through skops. Loading builds only such classes.
"""

import sys
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError, brief
from aoa_lightning.io.arrays import load_arrays, save_arrays

_OWN = ("aoa_lightning.learners.", "aoa_lightning.features.")
# The newest version of each that the tests have shown to read what earlier releases stored.
_LIBRARIES = {"sklearn": (1, 10), "xgboost": (3, 5), "lightgbm": (4, 7)}
_SEQUENCES = {"list": list, "tuple": tuple, "set": set}


def save_estimator(path: Path, estimator: Any, meta: Mapping[str, Any] | None = None) -> None:
    """Write an estimator, or lists and dicts of them, with ``meta`` (plain JSON values)."""
    writer = _Writer()
    try:
        tree = writer.encode(estimator)
    except _NotPlain as error:
        raise InputError(
            f"{path}: a {error} cannot be stored without pickle; use an estimator of "
            "scikit-learn, XGBoost, LightGBM or aoa_lightning.learners"
        ) from None
    versions = {name: sys.modules[name].__version__ for name in sorted(writer.libraries)}
    save_arrays(path, writer.arrays, {"estimator": tree, "versions": versions, "meta": meta or {}})


def load_estimator(path: Path) -> tuple[Any, dict[str, Any]]:
    """Read the estimator and the ``meta`` that `save_estimator` wrote."""
    if not path.is_file():
        raise InputError(f"{path} does not exist; finish the run that writes it")
    arrays, stored = load_arrays(path)
    others = ""
    try:
        if others := _other_versions(stored["versions"]):
            warnings.warn(f"{path} was written with {others}", stacklevel=2)
        return _decode(stored["estimator"], arrays), stored["meta"]
    except (KeyError, TypeError, AttributeError, ImportError, ValueError) as error:
        remedy = f"; it needs {others}" if others else ""
        raise InputError(
            f"{path} holds no estimator that can be loaded ({brief(error)}){remedy}"
        ) from error


def _other_versions(saved: Mapping[str, str]) -> str:
    """The libraries whose installed versions are not known to read these."""
    found = []
    for name in sorted(saved.keys() & _LIBRARIES.keys()):
        installed = import_module(name).__version__
        then, now = (tuple(map(int, v.split(".")[:2])) for v in (saved[name], installed))
        if then != now and not then < now <= _LIBRARIES[name]:
            found.append(f"{name} {saved[name]}, not {installed}")
    return " and ".join(found)


class _NotPlain(Exception):
    """A value that is not made of numbers, text, arrays and known estimators."""


class _Writer:
    """Turns a value into a JSON tree of ``[tag, ...]`` nodes, and collects its arrays."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.libraries: set[str] = set()

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return ["scalar", self._keep(np.asarray(value))]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return ["objects", value.shape, [self.encode(item) for item in value.flat]]
            return ["array", self._keep(value)]
        if type(value) in _SEQUENCES.values():
            return [type(value).__name__, [self.encode(item) for item in value]]
        if isinstance(value, dict):
            return ["dict", [[self.encode(k), self.encode(v)] for k, v in value.items()]]
        if isinstance(value, np.dtype) and value.fields is None:
            return ["dtype", value.str]
        if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
            return ["generator", value.bit_generator.state]
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> Any:
        kind = type(value)
        library = kind.__module__.partition(".")[0]
        if library in _LIBRARIES:
            self.libraries.add(library)
        if (library, kind.__name__) == ("xgboost", "Booster"):
            return ["xgboost", self._keep_bytes(value.save_raw("ubj"))]
        if (library, kind.__name__) == ("lightgbm", "Booster"):
            return ["lightgbm", self._keep_bytes(value.model_to_string().encode())]
        if not _is_estimator(kind):
            raise _NotPlain(f"{kind.__module__}.{kind.__qualname__}")
        if library == "sklearn" and kind.__module__.startswith("sklearn.ensemble"):
            return self._through_skops(value)
        before = dict(self.arrays)
        try:
            state = value.__getstate__() or {}
            state = {k: v for k, v in state.items() if k != "_sklearn_version"}
            return ["object", kind.__module__, kind.__name__, self.encode(state)]
        except _NotPlain:
            if library != "sklearn":
                raise
            self.arrays = before
            return self._through_skops(value)

    def _through_skops(self, value: Any) -> Any:
        data = _skops().dumps(value)
        if foreign := _foreign_types(_skops().get_untrusted_types(data=data)):
            raise _NotPlain(foreign[0])
        return ["skops", self._keep_bytes(data)]

    def _keep(self, array: np.ndarray) -> str:
        name = f"a{len(self.arrays)}"
        self.arrays[name] = array
        return name

    def _keep_bytes(self, data: bytes) -> str:
        return self._keep(np.frombuffer(data, np.uint8))


def _decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match node:
        case ["array", name]:
            return arrays[name]
        case ["scalar", name]:
            return arrays[name][()]
        case ["objects", shape, items]:
            values = (_decode(item, arrays) for item in items)
            return np.fromiter(values, object, len(items)).reshape(shape)
        case [tag, items] if tag in _SEQUENCES:
            return _SEQUENCES[tag](_decode(item, arrays) for item in items)
        case ["dict", pairs]:
            return {_decode(key, arrays): _decode(value, arrays) for key, value in pairs}
        case ["dtype", code]:
            return np.dtype(code)
        case ["generator", state]:
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case ["object", module, name, state]:
            return _build(module, name, _decode(state, arrays))
        case ["xgboost", name]:
            return import_module("xgboost").Booster(model_file=bytearray(arrays[name]))
        case ["lightgbm", name]:
            return import_module("lightgbm").Booster(model_str=arrays[name].tobytes().decode())
        case ["skops", name]:
            return _from_skops(arrays[name].tobytes())
        case list():
            raise ValueError(f"unknown part {node[:1]}")
    return node


def _build(module: str, name: str, state: dict[str, Any]) -> Any:
    known = module.startswith(_OWN) or module.partition(".")[0] in _LIBRARIES
    kind: Any = getattr(import_module(module), name) if known and "__" not in module else None
    if not (isinstance(kind, type) and _is_estimator(kind)):
        raise ValueError(f"{module}.{name} is not an estimator")
    value: Any = object.__new__(kind)
    if kind.__module__.startswith(_OWN) and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    else:
        vars(value).update(state)
    return value


@cache
def _skops() -> Any:
    """skops lists all of scikit-learn as it loads, and one package there would import torch."""
    adapter = "sklearn.externals.array_api_compat.torch"
    if adapter in sys.modules:
        return import_module("skops.io")
    sys.modules[adapter] = None  # type: ignore[assignment]
    try:
        return import_module("skops.io")
    finally:
        del sys.modules[adapter]


def _from_skops(data: bytes) -> Any:
    from aoa_lightning.learners.old_trees import with_current_trees

    data = with_current_trees(data)
    types = _skops().get_untrusted_types(data=data)
    if foreign := _foreign_types(types):
        raise ValueError(f"{foreign[0]} is not part of scikit-learn")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to unpickle")  # the version is reported once
        return _skops().loads(data, trusted=types)


def _foreign_types(names: list[str]) -> list[str]:
    """Those that are not classes of scikit-learn or ours. skops trusts harmless ones itself."""
    return [
        name
        for name in names
        if name != "numpy.dtype"
        and not (
            name.startswith(("sklearn.", *_OWN)) and name.split(".")[-1].lstrip("_")[0].isupper()
        )
    ]


def _is_estimator(kind: type) -> bool:
    if kind.__module__.startswith(_OWN):
        return True
    bases = {f"{base.__module__}.{base.__name__}" for base in kind.__mro__}
    return kind.__module__.partition(".")[0] in _LIBRARIES and "sklearn.base.BaseEstimator" in bases
