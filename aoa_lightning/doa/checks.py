"""Argument checks. Each returns the value in its plain form, or raises one clear line."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError

MAX_ELEMENTS = 64


def count(name: str, value: Any) -> int:
    if getattr(value, "ndim", None) == 0:  # as count_sources returns for one covariance
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def choice[T](name: str, value: Any, options: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}.")
    return options[value]


def elements(number: Any) -> int:
    if not 2 <= count("The number of elements", number) <= MAX_ELEMENTS:
        raise InputError(
            f"An array has 2 to {MAX_ELEMENTS} elements, not {number}: give more, or split a "
            "larger one into rows or sub-arrays."
        )
    return int(number)


def sources(number: Any, maximum: int, num_elements: int) -> int:
    if count("num_sources", number) > maximum:
        raise InputError(
            f"num_sources={number} is too many: the maximum is {maximum} for these "
            f"{num_elements} elements. Ask for fewer sources."
        )
    return int(number)


def as_array(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} has parts of unequal length: cut them to one length.") from error


def numbers(name: str, value: Any) -> np.ndarray:
    """Finite real numbers of any shape, as a new float64 array on the host."""
    try:
        array = np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=np.float64)
    except (TypeError, ValueError):
        array = np.array(math.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite real numbers only: check it for gaps and text.")
    return array


def broadcast(**named: Any) -> tuple[np.ndarray, ...]:
    values = [numbers(name, value) for name, value in named.items()]
    try:
        return np.broadcast_arrays(*values)
    except ValueError as error:
        shapes = ", ".join(f"{name} {v.shape}" for name, v in zip(named, values, strict=True))
        raise InputError(f"These shapes must broadcast to one, but do not: {shapes}.") from error


def positions(name: str, value: Any) -> np.ndarray:
    """Points [N, 3], from [N, 3] or [N, 2]."""
    points = numbers(name, value)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(
            f"{name} must have shape [N, 3] or [N, 2], not {points.shape}: give one row of "
            "x, y, z for each point."
        )
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def span(
    name: str, value: Any, limit: float, width: float, may_be_empty: bool = False
) -> tuple[float, float]:
    pair = numbers(name, value)
    if pair.shape == (2,) and np.abs(pair).max() <= limit:
        low, high = pair.tolist()
        if 0 <= high - low <= width and (low < high or may_be_empty):
            return low, high
    raise InputError(
        f"{name} must be (low, high) in degrees, ascending, within ±{limit:g} and at most "
        f"{width:g} apart, not {pair.tolist()}."
    )


def selection(name: str, value: Any, size: int) -> np.ndarray:
    """Distinct indices, from a boolean mask (True keeps) or from indices."""
    chosen = as_array(name, value.tolist() if hasattr(value, "tolist") else value)
    if chosen.dtype == bool and chosen.shape == (size,):
        chosen = np.flatnonzero(chosen)
    if not (
        chosen.ndim == 1
        and chosen.dtype.kind in "iu"
        and 0 < len(chosen) == len(set(chosen.tolist()))
        and 0 <= chosen.min() <= chosen.max() < size
    ):
        raise InputError(
            f"{name} must keep something, as {size} booleans (True keeps) or as distinct indices "
            f"from 0 to {size - 1}; got {chosen.size} values of type {chosen.dtype}."
        )
    return chosen


def smallest_power(cov: Any) -> float:
    """Below this trace, a covariance has lost its digits to underflow."""
    return 1e-35 if cov.itemsize == 8 else 1e-300


def complex_valued(name: str, x: Any, shape: tuple[int, ...] | None = None) -> None:
    if not (x.is_complex() if hasattr(type(x), "is_complex") else x.dtype.kind == "c"):
        raise InputError(
            f"{name} must be complex, but is {x.dtype} with shape {shape or tuple(x.shape)}: "
            "combine I and Q as I + 1j * Q."
        )


def snapshots(x: Any) -> None:
    """Samples [..., M, T]."""
    complex_valued("x", x)
    if x.ndim < 2 or not 1 <= x.shape[-2] <= MAX_ELEMENTS or x.shape[-1] < 1:
        raise InputError(
            f"x must have shape [..., elements, snapshots] with at most {MAX_ELEMENTS} elements, "
            f"not {tuple(x.shape)}: if the axes are swapped, pass x.swapaxes(-1, -2)."
        )


def covariances(cov: Any, size: int | None = None) -> None:
    """Matrices [..., M, M], where M is ``size`` if that is given."""
    complex_valued("cov", cov)
    found = cov.shape[-1] if cov.ndim else 0
    if tuple(cov.shape[-2:]) != (size or found,) * 2 or not 1 <= found <= MAX_ELEMENTS:
        wanted = f"{size}, {size}] for this array" if size else f"M, M] with M ≤ {MAX_ELEMENTS}"
        raise InputError(
            f"cov must have shape [..., {wanted}, not {tuple(cov.shape)}: pass doa.covariance(x) "
            "of x [..., elements, snapshots], transposed if its axes are swapped, and an array of "
            "the same size (after smoothing, the sub-array)."
        )
