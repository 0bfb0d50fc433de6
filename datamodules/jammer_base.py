"""Jammer snapshots in domains, split by circle."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.domain_split import domain_split
from aoa_lightning.io import snapshots
from aoa_lightning.io.snapshot_files import SnapshotFile
from aoa_lightning.io.snapshots import FEWEST_SAMPLES, GPS_L1_HZ, SQUARE_M, Labels
from aoa_lightning.networks.direction import encode
from aoa_lightning.networks.spectra import as_real
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import say

PARTS = {"train": 0.7, "val": 0.1, "test": 0.2}
FEWEST_TRAINING_ROWS = 8
COPIED_BYTES = 2**27


class Inputs:
    """Some rows of a recording, as a column ``[n, 2M, T]`` that is read a batch at a time."""

    def __init__(self, iq: np.ndarray, rows: np.ndarray) -> None:
        self.iq, self.rows = iq, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray | slice) -> Tensor:
        return as_real(torch.from_numpy(self.iq[self.rows[index]]))


class JammerDataModule(RadioDataModule):
    """Base of jammer data. A subclass defines `read`.

    Args:
        samples: Samples used from the start of each snapshot, if it has as many.
        elements_m: Position (x, y, z) of each antenna, in the order of the recording.
        carrier_hz: Centre frequency.
        split: ``group`` holds out whole groups, the same ones in every domain. ``random`` holds
            out single snapshots, whose neighbours then leak into training.
        split_seed: Chooses what is held out.
        batch_size: Snapshots per step.
    """

    preprocessing = ("samples",)

    def __init__(
        self,
        samples: int = 1024,
        elements_m: list[list[float]] | None = None,
        carrier_hz: float = GPS_L1_HZ,
        split: Literal["group", "random"] = "group",
        split_seed: int = 0,
        batch_size: int = 64,
    ) -> None:
        super().__init__()
        self.elements_m = [[float(value) for value in row] for row in elements_m or SQUARE_M]
        if {len(row) for row in self.elements_m} != {3} or len(self.elements_m) < 3:
            raise InputError("data.elements_m needs [x, y, z] for each of three or more antennas")
        if samples < FEWEST_SAMPLES or batch_size < 2:
            raise InputError(f"data.samples must be at least {FEWEST_SAMPLES}, data.batch_size 2")
        if not (0 < carrier_hz < math.inf and np.isfinite(self.elements_m).all()):
            raise InputError("data.carrier_hz must be positive, and data.elements_m finite")
        self.most_samples, self.carrier_hz, self.batch_size = samples, carrier_hz, batch_size
        self.split, self.split_seed = split, split_seed

    def read(self) -> tuple[np.ndarray, Labels]:
        """Complex snapshots ``[N, M, samples]`` and their labels."""
        raise NotImplementedError

    def open_file(self, path: Path) -> SnapshotFile:
        """A file of snapshots, such as those given to ``aoa predict``."""
        return SnapshotFile(path, len(self.elements_m))

    def model_args(self) -> dict[str, Any]:
        return {
            "elements_m": self.elements_m,
            "carrier_hz": self.carrier_hz,
            "samples": self.samples,
        }

    @cached_property
    def samples(self) -> int:
        """The length of the snapshots that `read` gives."""
        return self.most_samples

    @cached_property
    def recording(self) -> tuple[np.ndarray, Labels]:
        """What `read` gives."""
        return self.read()

    @property
    def labels(self) -> Labels:
        return self.recording[1]

    @cached_property
    def domains(self) -> list[str]:
        """In the order of learning."""
        return list(dict.fromkeys(self.labels.domain.tolist()))

    @cached_property
    def targets(self) -> Tensor:
        """``[N, 7]``; see `networks.direction`."""
        labels = self.labels.position_m, self.labels.azimuth_deg, self.labels.elevation_deg
        return encode(*map(torch.tensor, labels)).float()

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """The indices of each domain's snapshots."""
        names, index = np.unique(self.labels.domain, return_inverse=True)
        rows = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
        found = dict(zip(names.tolist(), rows, strict=True))
        return {domain: found[domain] for domain in self.domains}

    @cached_property
    def parts(self) -> np.ndarray:
        """Each snapshot's part: train, val, test, or none if it is unusable."""
        iq, labels = self.recording
        groups = labels.group if self.split == "group" else np.arange(len(iq))
        groups = np.unique(groups, return_inverse=True)[1]
        streams = {name: rows[labels.stream[rows]] for name, rows in self.members.items()}
        for domain, rows in streams.items():  # before the table of groups by domains is made
            if len(rows) < FEWEST_TRAINING_ROWS:
                raise _too_small(domain)
        occurs = np.zeros((groups.max() + 1, len(streams)), bool)
        for column, rows in enumerate(streams.values()):
            occurs[groups[rows], column] = True
        parts = np.array([*PARTS])[domain_split(occurs, [*PARTS.values()], self.split_seed)[groups]]
        usable = snapshots.usable(iq)
        parts[~usable | ~np.isin(labels.domain, self.domains)] = "none"
        if not usable.all():
            say(
                f"{np.sum(~usable)} of {len(iq)} snapshots are left out, as they are not finite or "
                f"have a silent antenna (the first is number {np.argmin(usable)}, from 0)."
            )
        for domain, rows in streams.items():
            counts = [np.sum(parts[rows] == name) for name in PARTS]
            if not all(counts) or counts[0] < FEWEST_TRAINING_ROWS:
                raise _too_small(domain)
        return parts

    def rows(self, part: str, domain: str | None = None, whole: bool = False) -> np.ndarray:
        """Indices of one part. ``whole`` adds the rows that are outside the incremental stream."""
        rows = np.arange(len(self.parts)) if domain is None else self.members[domain]
        return rows[(self.parts[rows] == part) & (self.labels.stream[rows] | whole)]

    def columns(self, rows: np.ndarray) -> dict[str, Any]:
        """Snapshots "x" ``[n, 2M, T]`` and targets "y" ``[n, 7]``, for `Batches`.

        Many snapshots stay in the recording, as `Inputs`, and are not held a second time.
        """
        iq = self.recording[0]
        x = Inputs(iq, rows)
        return {"x": x if len(x) * iq[0].nbytes > COPIED_BYTES else x[:], "y": self.targets[rows]}

    def sample(self, rows: np.ndarray, most: int) -> dict[str, Tensor]:
        """`columns` as tensors, for at most so many evenly spaced ``rows``."""
        rows = rows[:: math.ceil(len(rows) / most)]
        return {"x": Inputs(self.recording[0], rows)[:], "y": self.targets[rows]}

    def train_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("train")), self.batch_size, shuffle=True)

    def val_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("val")), self.batch_size)

    def test_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("test")), self.batch_size)


def _too_small(domain: str) -> InputError:
    return InputError(
        f"domain {domain!r} is too small to split: it needs three groups (circles or heights), "
        f"and {FEWEST_TRAINING_ROWS} usable snapshots to train on; record more"
    )
