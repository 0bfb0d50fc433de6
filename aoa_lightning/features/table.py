"""The record that array features travel in: one row per window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aoa_lightning.errors import InputError

_COLUMNS = ("track", "region", "recording", "group", "window", "start")


@dataclass(frozen=True)
class FeatureTable:
    """N windows, in the order of their recordings and then of time.

    Attributes:
        features: float32 ``[N, width]`` by kind, NaN where invalid.
            ``music`` and ``esprit``: degrees, ``rows * subcarriers`` wide, row-major.
            ``bearing``: one MUSIC azimuth, from all rows and subcarriers together.
            ``covariance``: the matrix logarithm of the covariance, ``elements²`` wide.
            ``spectrum``: that logarithm seen from each direction, and its eigenvalues;
            ``4 * elements`` wide on a line. Both are ``rows`` times wider unless rows are pooled.
            ``panel``: the same over all rows at once, which adds elevation;
            ``3 * elements * (2 * rows - 1)`` wide on lines. It is computed only on request.
        track: Label, as text. Empty for unlabelled files.
        region: ``LoS``, ``NLoS`` or the user's names. ``all`` if the data has none.
        recording: The file, or simulated pass, that the window comes from.
        group: What a split keeps whole. By default, the recording.
        window: Index of the window in its recording, from 0.
        start: Its first snapshot.
        span: Snapshots in a window.
        position_m: ``[N, 2]``, where the data set gives positions.
        notes: What was amiss in the recordings: cuts, dead antennas and invalid windows.
    """

    features: dict[str, np.ndarray]
    track: np.ndarray
    region: np.ndarray
    recording: np.ndarray
    group: np.ndarray
    window: np.ndarray
    start: np.ndarray
    span: int
    position_m: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.track)

    def __getitem__(self, rows: np.ndarray | slice) -> "FeatureTable":
        """The rows chosen by indices, a mask or a slice."""
        return replace(
            self,
            features={kind: values[rows] for kind, values in self.features.items()},
            position_m=None if self.position_m is None else self.position_m[rows],
            **{name: getattr(self, name)[rows] for name in _COLUMNS},
        )

    @property
    def tracks(self) -> list[str]:
        """The distinct tracks, sorted as text."""
        return np.unique(self.track).tolist()

    def x(self, kind: str) -> np.ndarray:
        """Features of one kind, or of several side by side (``"covariance+music"``)."""
        names = kind.split("+")
        if unknown := [name for name in names if name not in self.features]:
            raise InputError(f"No features {unknown[0]!r} here; choose from {list(self.features)}")
        parts = [self.features[name] for name in names]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def y(self, tracks: Sequence[str]) -> np.ndarray:
        """Each window's index in ``tracks``; -1 for any other track."""
        names, index = np.unique(self.track, return_inverse=True)
        number = {name: i for i, name in enumerate(tracks)}
        return np.array([number.get(name, -1) for name in names], np.int64)[index]

    @staticmethod
    def concatenate(tables: Sequence["FeatureTable"]) -> "FeatureTable":
        """The rows of tables that hold the same kinds of features, one table after another."""
        first = tables[0]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(table, name) for table in tables])
            for name in (*_COLUMNS, *(() if first.position_m is None else ("position_m",)))
        }
        names = ["".join(table.recording[:1]) for table in tables]
        features = joined_features([table.features for table in tables], names)
        notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
        return FeatureTable(features, span=first.span, notes=notes, **columns)


def joined_features(
    parts: Sequence[dict[str, np.ndarray]], names: Sequence[str]
) -> dict[str, np.ndarray]:
    """The features of the recordings with these names, one recording after another."""
    for name, part in zip(names, parts, strict=True):
        for kind, first in parts[0].items():
            if part[kind].shape[1] != first.shape[1]:
                raise InputError(
                    f"{name} gives {part[kind].shape[1]} {kind} features and {names[0]} gives "
                    f"{first.shape[1]}; use recordings with the same antennas and subcarriers"
                )
    return {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}


def feature_medians(x: np.ndarray) -> np.ndarray:
    """Each column's median over its valid values; 0 for a column that has none."""
    if not (invalid := np.isnan(x)).any():
        return np.median(x, axis=0)
    return np.nanmedian(np.where(invalid.all(0), 0, x), axis=0)


def fill_invalid(x: np.ndarray, training: np.ndarray) -> np.ndarray:
    """``x`` with each NaN replaced by its column's median over the ``training`` rows."""
    invalid = np.isnan(x)
    return np.where(invalid, feature_medians(training), x) if invalid.any() else x
