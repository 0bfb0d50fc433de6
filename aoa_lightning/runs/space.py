"""A search space over a study's options, and proposals from it that never repeat."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import optuna
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from aoa_lightning.errors import InputError

Distribution = CategoricalDistribution | IntDistribution | FloatDistribution
_DRAWS = 10
_EXPONENT = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")  # YAML reads 1e-4 as text


class Space:
    """Maps each dotted option to a list of choices, or to ``{low, high}`` and perhaps ``log``.

    A range of two integers gives integers.

    >>> Space({"lr": {"low": "1e-4", "high": 0.1, "log": True}, "kind": ["a", "b"]}).size
    inf
    """

    def __init__(self, spec: Mapping[str, Any]) -> None:
        if not isinstance(spec, Mapping) or not spec:
            raise InputError("--space must map options to values, as in '{lr: [0.01, 0.1]}'")
        self.distributions = {name: _distribution(name, entry) for name, entry in spec.items()}

    @property
    def size(self) -> float:
        """The number of distinct points."""
        values = [_values(distribution) for distribution in self.distributions.values()]
        return math.inf if None in values else math.prod(len(v or ()) for v in values)

    def extremes(self) -> Iterator[tuple[str, Any]]:
        """Each option with each of its choices and bounds."""
        for name, entry in self.distributions.items():
            ends = (
                entry.choices
                if isinstance(entry, CategoricalDistribution)
                else (entry.low, entry.high)
            )
            yield from ((name, value) for value in ends)

    def propose(self, study: optuna.Study, seed: int) -> dict[str, Any]:
        """A point that no trial of the study has had. The study is not changed."""
        trials = study.get_trials(deepcopy=False)
        tried = [trial.params for trial in trials]
        sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        scratch = optuna.create_study(direction=study.direction, sampler=sampler)
        scratch.add_trials(trials)
        for _ in range(_DRAWS):
            trial = scratch.ask(dict(self.distributions))
            if trial.params not in tried:
                return trial.params
            scratch.tell(trial, state=TrialState.FAIL)
        # TPE insists on known points, which happens in small discrete spaces.
        axes = [_values(d) or [trial.params[name]] for name, d in self.distributions.items()]
        points = (dict(zip(self.distributions, point, strict=True)) for point in product(*axes))
        return next(point for point in points if point not in tried)


def overrides(point: Mapping[str, Any]) -> list[str]:
    """A point as command-line words."""
    return [f"--{name}={value}" for name, value in point.items()]


def _distribution(name: str, entry: Any) -> Distribution:
    if isinstance(entry, list) and entry:
        return CategoricalDistribution(list(dict.fromkeys(map(_choice, entry))))
    try:
        return _range(**entry)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"--space gives {name} as {entry!r}; use a list of choices, or {{low: A, high: B}} "
            "with A < B, and `log: true` only above 0"
        ) from error


def _choice(value: Any) -> str | int | float:
    if isinstance(value, str):
        return float(value) if _EXPONENT.fullmatch(value) else value
    return value if type(value) in (int, float) else json.dumps(value, default=str)


def _range(low: Any, high: Any, log: bool = False) -> Distribution:
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=log)
    return FloatDistribution(float(low), float(high), log=log)


def _values(distribution: Distribution) -> Sequence[Any] | None:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1)
    return [distribution.low] if distribution.single() else None
