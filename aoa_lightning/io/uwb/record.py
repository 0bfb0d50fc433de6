"""The record that every UWB reader and the simulator give."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TAP_S = 1 / 998.4e6
TAP_M = 299_792_458 * TAP_S
WINDOW_TAPS = 152
FIRST_PATH_TAP = 9
LOS, NLOS, OUTDOOR = "LOS", "NLOS", "outdoor"
COMPILE_FROM_BYTES = 20 << 20  # less text is parsed by NumPy before Numba would have loaded

_LOUDEST = 1e15  # a larger magnitude is damage, and its power would overflow
_BEFORE_TAPS = 16
_SPAN_TAPS = 256  # interpolated around the first path, with margins against wrap-around
_SPAN_FIRST_PATH = 80
_NOT_NOISE_TAPS = 316  # from the first path on, echoes may still be there
_NOISE_GAP_TAPS = 20


@dataclass(frozen=True)
class CIRs:
    """n CIRs. A missing number is NaN, and missing text is empty.

    Attributes:
        cir: Magnitudes [n, taps], per preamble symbol.
        before: The magnitudes just before ``cir``, [n, 16]; [n, 0] if the format has none.
        noise: Mean power of the taps well before the first path.
        range_m: The range that the device measured.
        error_m: Measured minus true range.
        rss_dbm: The device's estimate of received power.
        label: ``LOS``, or the kind of obstruction.
        room: The room's name. ``outdoor`` is special to the mixed-to-specific scenario.
        link: CIRs of one link are near copies, and stay on one side of every split.
        file: Where the CIR came from.
        first_path: The tap of ``cir`` at which the device found the first path.
    """

    cir: np.ndarray
    before: np.ndarray
    noise: np.ndarray
    range_m: np.ndarray
    error_m: np.ndarray
    rss_dbm: np.ndarray
    label: np.ndarray
    room: np.ndarray
    link: np.ndarray
    file: np.ndarray
    first_path: int = FIRST_PATH_TAP

    @classmethod
    def of(cls, cir: np.ndarray, first_path: int = FIRST_PATH_TAP, **known: Any) -> Self:
        """A record from some of its columns. One value stands for all rows; ±inf is missing."""
        count = len(cir)
        before = known.pop("before", np.empty((count, 0), np.float32))
        columns = {
            name: np.broadcast_to(np.asarray(known.pop(name, missing), type(missing)), count)
            for names, missing in (
                (("noise", "range_m", "error_m", "rss_dbm"), np.nan),
                (("label", "room", "link", "file"), ""),
            )
            for name in names
        }
        for name in ("range_m", "error_m", "rss_dbm"):
            columns[name] = np.where(np.isfinite(columns[name]), columns[name], np.nan)
        return cls(
            cir.astype(np.float32, copy=False), before, **columns, **known, first_path=first_path
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several records of one format."""
        columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        return cls(**columns, first_path=parts[0].first_path)

    def __len__(self) -> int:
        return len(self.cir)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @property
    def usable(self) -> np.ndarray:
        """Which CIRs are finite and not silent."""
        return (np.abs(self.cir) < _LOUDEST).all(1) & np.isfinite(self.noise) & self.cir.any(1)


_COLUMNS = [field.name for field in fields(CIRs) if field.name != "first_path"]


def coarse(labels: np.ndarray) -> np.ndarray:
    """Labels at low resolution: LOS, NLOS, or still missing."""
    return np.where(np.isin(labels, [LOS, ""]), labels, NLOS)


@np.errstate(over="ignore", invalid="ignore")  # `CIRs.usable` flags such rows
def from_accumulators(
    taps: np.ndarray, first_path: np.ndarray, preambles: np.ndarray, **known: Any
) -> CIRs:
    """Cut 152 taps, from 9 before the first path, out of circular accumulators [n, 512 or more].

    Complex taps are interpolated, so that a fractional ``first_path`` falls exactly on tap 9.
    A CIR with no preamble symbols, or with a first path outside its accumulator, is unusable.
    """
    length = taps.shape[1]
    valid = (preambles > 0) & (first_path >= 0) & (first_path < length)
    whole = np.where(valid, first_path, 0).astype(int)
    scale = np.where(valid, preambles, np.nan).astype(np.float32)[:, None]
    twice = np.hstack([taps, taps])

    def around(start: int, stop: int) -> np.ndarray:
        windows = sliding_window_view(twice, stop - start, axis=1)
        return windows[np.arange(len(taps)), (whole + start) % length]

    span = around(-_SPAN_FIRST_PATH, _SPAN_TAPS - _SPAN_FIRST_PATH)
    if np.iscomplexobj(span):
        # A device reports few distinct fractions.
        fractions, which = np.unique(np.where(valid, first_path % 1, 0), return_inverse=True)
        ramps = np.exp(2j * np.pi * (fractions[:, None] * np.fft.fftfreq(_SPAN_TAPS)))
        span = np.fft.ifft(np.fft.fft(span) * ramps[which])
    span = np.abs(span).astype(np.float32) / scale
    start = _SPAN_FIRST_PATH - FIRST_PATH_TAP
    quiet = np.abs(around(_NOT_NOISE_TAPS, length - _NOISE_GAP_TAPS)) / scale
    return CIRs.of(
        span[:, start : start + WINDOW_TAPS],
        before=span[:, start - _BEFORE_TAPS : start].copy(),
        noise=np.square(quiet).mean(1),
        **known,
    )


def blocks(count: int, parts: int) -> np.ndarray:
    """Block number of each of ``count`` consecutive rows, for formats that name no links."""
    return np.arange(count) * parts // count
