"""What all array data sets share: features, the blocked split and the loaders."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import blocked_split
from aoa_lightning.features.cache import feature_table
from aoa_lightning.features.extract import Extractor
from aoa_lightning.features.files import open_entries, unlabelled
from aoa_lightning.features.layout import Layout, read_layout
from aoa_lightning.features.table import FeatureTable, fill_invalid
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.digest import digest, files_digest
from aoa_lightning.io.recording import Recording
from aoa_lightning.runs.console import say
from aoa_lightning.threads import in_threads

if TYPE_CHECKING:
    from aoa_lightning.runs.batches import Batches

FOLDS = 5


class Split(NamedTuple):
    """Row indices of the table. ``development`` is train, val and the gaps between those two."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    development: np.ndarray


class ArrayDataModule(RadioDataModule):
    """Windows of array recordings, labelled by track.

    A subclass gives `default_layout` and `entries`. Studies use `table`, `split` and `extract`.

    Args:
        window: Snapshots in a window. Each data set has its own default.
        hop: Snapshots from one window to the next.
        layout: A YAML file of geometry, masks, channel map and calibration.
        features: What the loaders give as x: spectrum, panel, covariance, music or esprit.
        fold: Which fifth of each track, from 0 to 4, is the test set. By default the
            middle one, or in `aoa run localize` another for each track and seed.
        batch_size: Of the loaders.
        device: Where angles are computed.
        cache: Keep features in $AOA_CACHE_DIR.
    """

    preprocessing = ("window", "hop", "features")

    def __init__(
        self,
        window: int | None = None,
        hop: int | None = None,
        layout: str | None = None,
        features: str = "spectrum",
        fold: int | None = None,
        batch_size: int = 64,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        cache: bool = True,
    ) -> None:
        super().__init__()
        if fold is not None and not 0 <= fold < FOLDS:
            raise InputError(f"--data.fold must be from 0 to {FOLDS - 1}; got {fold}")
        for name, value in (("window", window), ("hop", hop), ("batch_size", batch_size)):
            if value is not None and value < 1:
                raise InputError(f"--data.{name} must be at least 1; got {value}")
        self.window, self.hop, self.layout_file = window, hop, layout
        self.features, self.fold, self.batch_size = features, fold, batch_size
        self.device, self.cache = device, cache
        self._fold, self._stagger = FOLDS // 2 if fold is None else fold, False
        self._said: set[str] = set()
        self._extra: list[str] = []
        self.request(features.split("+"))

    def default_layout(self) -> Layout:
        """The data set's layout, before the user's YAML and options."""
        raise NotImplementedError

    def entries(self) -> list[Entry]:
        """The data set's files and labels. Raises if they are missing."""
        raise NotImplementedError

    def recordings(self) -> list[tuple[Entry, Recording]]:
        """The recordings, opened but not read."""
        return open_entries(self.entries(), self.layout)

    def second_pass(self, window: int | None = None) -> FeatureTable | None:
        """The same tracks on another day, where the data set has that."""
        return None

    def true_angles_deg(self) -> dict[str, float]:
        """The surveyed angle of each track that stands still, where the data set gives it."""
        return {}

    @cached_property
    def layout(self) -> Layout:
        """The layout in force."""
        path, default = self._layout_path(), self.default_layout()
        return (read_layout(path, default) if path else default).windowed(self.window, self.hop)

    def request(self, kinds: Sequence[str]) -> None:
        """Have these kinds in every table. Only ``panel``, the slowest, is not there anyway."""
        if "panel" in kinds and not self._extra:
            self._extra = ["panel"]
            vars(self).pop("_table", None)

    def table(self, window: int | None = None, gains: np.ndarray | None = None) -> FeatureTable:
        """All windows, with their features by kind. Invalid features are NaN.

        Args:
            window: Another window length, with the same share of overlap.
            gains: Complex ``[antennas]``, as if the receivers had multiplied the samples by them.
        """
        if window in (None, self.layout.window) and gains is None:
            return self._table
        recordings = self.recordings()
        if gains is not None:
            recordings = [
                (e, _scaled(one, np.asarray(gains), self.layout)) for e, one in recordings
            ]
        return self._compute(recordings, window)

    @cached_property
    def split(self) -> Split:
        """About 60%, 20% and 20% of each track, in whole recordings or in blocks with gaps."""
        return self.split_of(self._table)

    def split_of(self, table: FeatureTable) -> Split:
        """The same split, for a table with another window."""
        development, test = blocked_split(table, self._fold, FOLDS, self._stagger)
        train, val = blocked_split(table[development], 1, FOLDS - 1)
        return Split(development[train], development[val], test, development)

    def follow_seed(self, seed: int) -> None:
        """Let the seed choose the fold, if the user has not: five seeds then test every window."""
        if self.fold is None:
            self._fold, self._stagger = seed % FOLDS, True
            vars(self).pop("split", None)

    @property
    def classes(self) -> list[str]:
        """The tracks, in the order of the loaders' ``y``."""
        return self._table.tracks

    def remember(self) -> dict[str, Any]:
        """The layout as JSON values, to store with a model and give to `extract`."""
        return asdict(self.layout)

    def extract(
        self,
        files: Sequence[Path],
        remembered: Mapping[str, Any] | None = None,
        kinds: Sequence[str] | None = None,
    ) -> FeatureTable:
        """Unlabelled windows of new files. ``recording`` is each window's file.

        ``remembered`` stands in for a layout file that is not on this machine. ``kinds`` limits the
        features to those that a model takes.
        """
        path = self._layout_path()
        if remembered and path and not path.is_file():
            say(f"{path} is not here, so the layout stored with the model is used")
            layout = Layout(**remembered).windowed(self.window, self.hop)
        else:
            layout = self.layout
        if remembered and (changed := layout.differences(remembered)):
            say(f"note: the model was trained with another {', '.join(changed)}")
        recordings = open_entries(unlabelled(files, layout), layout)
        names = kinds and [name.removesuffix("_elevation") for name in "+".join(kinds).split("+")]
        extractor = Extractor(layout, names, self.device, () if names else self._extra)
        return self._told(feature_table(recordings, extractor))

    def fingerprint(self) -> str:
        if self.source == "simulated":
            return digest(self.remember())
        entries, recordings = zip(*self.recordings(), strict=True)
        digests = in_threads(files_digest, [recording.files for recording in recordings])
        content = [(e._replace(files=()), one) for e, one in zip(entries, digests, strict=True)]
        return digest(content, self.remember())

    def model_args(self) -> dict[str, Any]:
        return {"features": self._table.x(self.features).shape[1], "classes": self.classes}

    def train_dataloader(self) -> "Batches":
        return self._batches(self.split.train, shuffle=True)

    def val_dataloader(self) -> "Batches":
        return self._batches(self.split.val)

    def test_dataloader(self) -> "Batches":
        return self._batches(self.split.test)

    def _batches(self, rows: np.ndarray, shuffle: bool = False) -> "Batches":
        """``x`` is not scaled. An invalid feature takes its median over the training rows."""
        from aoa_lightning.runs.batches import Batches  # torch, which `aoa predict` does without

        x = self._table.x(self.features)
        columns = {
            "x": fill_invalid(x[rows], x[self.split.train]),
            "y": self._table.y(self.classes)[rows],
        }
        return Batches(columns, self.batch_size, shuffle)

    @cached_property
    def _table(self) -> FeatureTable:
        return self._compute(self.recordings())

    def _layout_path(self) -> Path | None:
        return Path(self.layout_file).expanduser() if self.layout_file else None

    def _compute(
        self, recordings: Sequence[tuple[Entry, Recording]], window: int | None = None
    ) -> FeatureTable:
        extractor = Extractor(self.layout.windowed(window), None, self.device, self._extra)
        return self._told(feature_table(recordings, extractor, self.cache))

    def _told(self, table: FeatureTable) -> FeatureTable:
        for note in table.notes:
            if note not in self._said:
                say(f"note: {note}")
        self._said.update(table.notes)
        return table


def _scaled(recording: Recording, gains: np.ndarray, layout: Layout) -> Recording:
    """It has neither files nor an origin, so its features are not cached."""
    if gains.size != layout.antennas:
        raise InputError(f"gains needs {layout.antennas} values, one an antenna; got {gains.size}")
    by_channel = np.ones((recording.shape[0], 1, 1), np.complex64)
    by_channel[layout.channels or slice(layout.antennas)] = gains.reshape(-1, 1, 1)

    def read(start: int, stop: int) -> np.ndarray:
        return recording.read(start, stop) * by_channel

    return replace(recording, read=read, files=(), origin=None)
