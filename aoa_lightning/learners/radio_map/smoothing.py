"""Each access point's level, spread and chance of being heard, as smooth functions of place.

Places are points [x, y, z] in metres, where z only keeps floors far apart. Kernel widths are in
units of the distance to the fourth nearest surveyed place. Priors count as that many scans.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aoa_lightning.learners.radio_map.kernel import Kernel, Tally

WIDTHS = (0.35, 0.7, 1.4)
"""Kernel widths to choose from."""
SHARES = (1.0, 0.1, 0.003)
"""Weights to choose from for the scans of other periods."""

_EVIDENCE_NATS = 8.0
_SLOPE_RIDGE, _LEVEL_PRIOR = 0.02, 0.003
_SPOT_WIDTH, _SPOT_PRIOR = 0.15, 8.0
_VARIANCE_PRIOR, _LEAST_VARIANCE = 10.0, 1e-3
_WIDE, _WIDE_PRIOR = 0.7, 0.1
_NEAR, _NEAR_PRIOR = 0.3, 5.0
_CHANCE_PRIOR, _LEAST_CHANCE = 30.0, 0.01

_Pairs = Sequence[tuple[Kernel, Tally]]


class Fields(NamedTuple):
    """[periods, points, A] each."""

    level: np.ndarray
    variance: np.ndarray
    chance: np.ndarray


class _Choice(NamedTuple):
    """Width [A] and share [A] of one period, and their squared left-out errors [places, A]."""

    width: np.ndarray
    share: np.ndarray
    errors: np.ndarray


class Smoother:
    """Every period's fields at some points. A level of 0 must stand for a weak signal.

    A level is a local plane through the period's readings and, with a smaller weight, those of
    the other periods. Kernel width and weight are chosen for each period and access point by
    leaving out one place at a time, so an access point that has moved stops sharing.

    Attributes:
        covered: [periods, points]: where each period surveyed.
    """

    def __init__(self, periods: Sequence[Tally], points: np.ndarray) -> None:
        self._periods, self._kernels = periods, [Kernel(period, points) for period in periods]
        self._blind = [[Kernel(p, own.points, blind=True) for p in periods] for own in periods]
        self.covered = np.stack([kernel.covered for kernel in self._kernels])

    def fields(self, access_points: slice) -> Fields:
        """The fields of some access points."""
        periods = [period.only(access_points) for period in self._periods]
        choices = [
            _choose(list(zip(blind, periods, strict=True)), own)
            for own, blind in enumerate(self._blind)
        ]
        pairs = list(zip(self._kernels, periods, strict=True))
        variance = [_variance(*pair, c.errors) for pair, c in zip(pairs, choices, strict=True)]
        return Fields(_level(pairs, choices), np.stack(variance), _chance(pairs))


def _plane(moments: np.ndarray) -> np.ndarray:
    """The weighted least-squares plane's height at each point. Without readings it is 0."""
    weight, x, y, xx, xy, yy, level, x_level, y_level = moments
    xx, yy = xx + _SLOPE_RIDGE, yy + _SLOPE_RIDGE
    determinant = xx * yy - xy * xy
    a, b = (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant
    return (level - a * x_level - b * y_level) / (weight + _LEVEL_PRIOR - a * x - b * y)


def _choose(pairs: _Pairs, own: int) -> _Choice:
    target, settings, errors = pairs[own][1], [], []
    for width in WIDTHS:
        moments = [kernel.moments(width, period.hits, period.sums) for kernel, period in pairs]
        mine = moments.pop(own)
        others = sum(moments)
        for share in SHARES if len(pairs) > 1 else SHARES[:1]:
            settings.append((width, share))
            errors.append(target.squared_error(_plane(mine + share * others)))
    loss = np.log(np.sum(errors, axis=1) + _LEAST_VARIANCE) * target.hits.sum(axis=0) / 2
    loss -= loss.min(axis=0)
    # What suits most access points wins, unless this one's readings clearly say otherwise.
    loss[np.minimum(loss, _EVIDENCE_NATS).sum(axis=1).argmin()] -= _EVIDENCE_NATS
    best = loss.argmin(axis=0)
    width, share = np.array(settings)[best].T
    return _Choice(width, share.astype(np.float32), np.choose(best, errors).astype(np.float32))


def _level(pairs: _Pairs, choices: Sequence[_Choice]) -> np.ndarray:
    level = np.empty((len(pairs), len(pairs[0][0].covered), len(choices[0].width)), np.float32)
    for width in WIDTHS:
        used = np.flatnonzero(np.any([choice.width == width for choice in choices], axis=0))
        moments = [k.moments(width, p.hits.take(used, 1), p.sums.take(used, 1)) for k, p in pairs]
        total = sum(moments[1:], moments[0])
        for own, choice in enumerate(choices):
            if (chosen := choice.width[used] == width).any():
                share = choice.share[used]
                mixed = total if (share == 1).all() else (1 - share) * moments[own] + share * total
                level[own][:, used[chosen]] = _plane(mixed)[:, chosen]
    # Fading at a surveyed spot recurs from period to period, and no plane can follow it.
    hits = np.stack([kernel.sum(_SPOT_WIDTH, period.hits) for kernel, period in pairs])
    sums = np.stack([kernel.sum(_SPOT_WIDTH, period.sums) for kernel, period in pairs])
    return level + (sums - hits * level).sum(axis=0) / (hits.sum(axis=0) + _SPOT_PRIOR)


def _variance(kernel: Kernel, period: Tally, errors: np.ndarray) -> np.ndarray:
    """Local left-out error, drawn towards the access point's, and that towards the period's."""
    hits = period.hits
    overall = errors.sum() / max(hits.sum(), 1) + _LEAST_VARIANCE
    usual = (errors.sum(axis=0) + overall / 2) / (hits.sum(axis=0) + 1 / 2)
    local = kernel.sum(WIDTHS[-1], errors) + _VARIANCE_PRIOR * usual
    return local / (kernel.sum(WIDTHS[-1], hits) + _VARIANCE_PRIOR) + _LEAST_VARIANCE


def _chance(pairs: _Pairs) -> np.ndarray:
    """Share of scans that hear: a pattern common to all periods, at a rate of each one's own.

    An access point that is gone in some period has a rate of 0 there.
    """
    hits, scans = _counts(pairs, _WIDE)
    pooled = hits.sum(axis=0) / (scans.sum(axis=0) + _WIDE_PRIOR)
    rate = hits.sum(axis=1, keepdims=True) / ((scans * pooled).sum(axis=1, keepdims=True) + 1e-9)
    wide = (hits.sum(axis=0) + _WIDE_PRIOR * pooled) / ((scans * rate).sum(axis=0) + _WIDE_PRIOR)
    hits, scans = _counts(pairs, _NEAR)
    pattern = (hits.sum(axis=0) + _NEAR_PRIOR * wide) / ((scans * rate).sum(axis=0) + _NEAR_PRIOR)
    chance = (hits + _CHANCE_PRIOR * rate * pattern) / (scans + _CHANCE_PRIOR)
    return np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)


def _counts(pairs: _Pairs, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Weighted counts of readings [periods, points, A] and of scans [periods, points, 1]."""
    hits = np.stack([kernel.sum(width, period.hits) for kernel, period in pairs])
    return hits, np.stack([kernel.sum(width, period.scans) for kernel, period in pairs])
