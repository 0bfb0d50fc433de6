"""Jammer snapshots in domains, split by circle."""

import math
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_split
from aoa_lightning.io import snapshots
from aoa_lightning.io.digest import files_digest
from aoa_lightning.io.snapshots import FEWEST_SAMPLES, GPS_L1_HZ, SQUARE_M, Labels
from aoa_lightning.networks.direction import encode
from aoa_lightning.networks.spectra import as_real
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import say
from aoa_lightning.simulate.jammer import Campaign, simulate

PARTS = {"train": 0.7, "val": 0.1, "test": 0.2}
MISMATCH_DEG = 20.0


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

    def read_file(self, path: Path, samples: int) -> np.ndarray:
        """Unlabelled snapshots, for ``aoa predict``."""
        return snapshots.read_snapshots(path, len(self.elements_m), samples)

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
    def parts(self) -> np.ndarray:
        """Each snapshot's part: train, val, test, or none if it is unusable."""
        iq, labels = self.recording
        groups = labels.group if self.split == "group" else np.arange(len(iq))
        parts = np.full(len(iq), "none", dtype="U5")
        for name, rows in zip(PARTS, self._split(groups), strict=True):
            parts[rows] = name
        usable = snapshots.usable(iq)
        parts[~usable | ~np.isin(labels.domain, self.domains)] = "none"
        if not usable.all():
            say(
                f"{np.sum(~usable)} of {len(iq)} snapshots are left out, as they are not finite or "
                f"have a silent antenna (the first is number {np.argmin(usable)}, from 0)."
            )
        for domain in self.domains:
            found = parts[(labels.domain == domain) & labels.stream]
            if min(np.sum(found == name) for name in PARTS) < 1 or np.sum(found == "train") < 8:
                raise InputError(
                    f"domain {domain!r} is too small to split: it needs three groups (circles or "
                    "heights), and eight usable snapshots to train on; record more"
                )
        return parts

    def _split(self, groups: np.ndarray) -> list[np.ndarray]:
        """Groups that occur in the same domains are dealt together, so each gets its share."""
        index = np.unique(groups, return_inverse=True)[1]
        occurs = np.zeros((index.max() + 1, len(self.domains)), bool)
        for column, domain in enumerate(self.domains):
            occurs[index[(self.labels.domain == domain) & self.labels.stream], column] = True
        kinds = np.unique(occurs, axis=0, return_inverse=True)[1]
        parts = np.zeros(len(occurs), int)
        for members in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
            if len(members) >= len(PARTS):
                dealt = group_split(members, list(PARTS.values()), seed=self.split_seed)
                parts[members[dealt[1]]], parts[members[dealt[2]]] = 1, 2
        for present, part in product(occurs.T, (2, 1)):  # domains that share only some groups
            training = occurs[parts == 0].sum(0)
            spare = present & (parts == 0) & ~(occurs & (training < 2)).any(1)
            if part not in parts[present] and spare.any():
                parts[spare.argmax()] = part
        return [np.flatnonzero(parts[index] == part) for part in range(len(PARTS))]

    def rows(self, part: str, domain: str | None = None, whole: bool = False) -> np.ndarray:
        """Indices of one part. ``whole`` adds the rows that are outside the incremental stream."""
        chosen = (self.parts == part) & (self.labels.stream | whole)
        return np.flatnonzero(chosen if domain is None else chosen & (self.labels.domain == domain))

    def columns(self, rows: np.ndarray) -> dict[str, Tensor]:
        """Snapshots "x" ``[n, 2M, T]`` and targets "y" ``[n, 7]``."""
        return {"x": as_real(torch.from_numpy(self.recording[0][rows])), "y": self.targets[rows]}

    def train_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("train")), self.batch_size, shuffle=True)

    def val_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("val")), self.batch_size)

    def test_dataloader(self) -> Batches:
        return Batches(self.columns(self.rows("test")), self.batch_size)


class SimulatedJammer(JammerDataModule):
    """A hall with a jammer, four grids of circles around it, and one to four walls.

    Args:
        walls: The count of walls in each domain, in the order of learning.
        samples: Samples per snapshot, at 40.96 MHz.
        spacing_m: Distance between snapshots along a circle.
        snr_db: Signal-to-noise ratio at 5 m in free space.
        gain_error_db: Standard deviation of the receivers' fixed gain errors.
        phase_error_deg: Standard deviation of their fixed phase errors.
        waveforms: Any of chirp, noise, multitone, hopping, bpsk and pulsed; by default all.
        seed: Places the scatterers, and draws receiver errors, signals and the split.
        split: ``group`` holds out whole circles; ``random`` holds out snapshots, and leaks.
        batch_size: Snapshots per step.
    """

    source = "simulated"

    def __init__(
        self,
        walls: tuple[int, ...] = Campaign.walls,
        samples: int = Campaign.samples,
        spacing_m: float = Campaign.spacing_m,
        snr_db: float = Campaign.snr_db,
        gain_error_db: float = Campaign.gain_error_db,
        phase_error_deg: float = Campaign.phase_error_deg,
        waveforms: tuple[str, ...] = Campaign.waveforms,
        seed: int = 0,
        split: Literal["group", "random"] = "group",
        batch_size: int = 64,
    ) -> None:
        super().__init__(samples, split=split, split_seed=seed, batch_size=batch_size)
        errors = snr_db, gain_error_db, phase_error_deg
        self.campaign = Campaign(tuple(walls), samples, spacing_m, *errors, tuple(waveforms), seed)

    def read(self) -> tuple[np.ndarray, Labels]:
        return simulate(self.campaign)


class JammerIQ(JammerDataModule):
    """Recordings: complex ``(N, antennas, T)`` in ``.npy`` or HDF5, and a table with N rows.

    Args:
        root: A folder with one recording and one table, or with pairs of equal names.
        key: The array to read, if an HDF5 file has several.
        label_columns: Your names for domain, group, x, y, z, azimuth and elevation, and for the
            optional flags stream and los. For example {azimuth: az_deg}.
        domains: The domains to learn, in order. By default all, as they first appear.
    """

    def __init__(
        self,
        root: str = ".",
        key: str | None = None,
        label_columns: dict[str, str] | None = None,
        domains: list[str | int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.root, self.key, self.label_columns = Path(root).expanduser(), key, label_columns or {}
        self.wanted = [str(domain) for domain in domains or []]
        roles = [*snapshots.COLUMNS, *snapshots.OPTIONAL_COLUMNS]
        if unknown := self.label_columns.keys() - {*roles}:
            raise InputError(f"data.label_columns has {min(unknown)!r}; use {', '.join(roles)}")

    def fingerprint(self) -> str:
        return files_digest(path for pair in snapshots.find_pairs(self.root) for path in pair)

    @cached_property
    def samples(self) -> int:
        length, path = min(
            (snapshots.count_samples(path, len(self.elements_m), self.key), path)
            for path, _ in snapshots.find_pairs(self.root)
        )
        if length < self.most_samples:
            say(f"{path} has {length} samples per snapshot, so no more are used from any file.")
        return min(length, self.most_samples)

    def read_file(self, path: Path, samples: int) -> np.ndarray:
        return snapshots.read_snapshots(path, len(self.elements_m), samples, self.key)

    def read(self) -> tuple[np.ndarray, Labels]:
        recordings, tables = [], []
        for recording, table in snapshots.find_pairs(self.root):
            tables.append(snapshots.read_labels(table, self.label_columns))
            recordings.append(self.read_file(recording, self.samples))
            if len(recordings[-1]) != len(tables[-1].domain):
                raise InputError(
                    f"{table} has {len(tables[-1].domain)} rows, but {recording} has "
                    f"{len(recordings[-1])} snapshots; give one row per snapshot, in order"
                )
            if (gap := snapshots.angle_gap_deg(tables[-1])) > MISMATCH_DEG:
                say(
                    f"{table}: the angles differ from the positions' by {gap:.0f}° on average. "
                    "Azimuth runs from +x towards +y, and position is jammer minus array."
                )
        iq = recordings[0] if len(recordings) == 1 else np.concatenate(recordings)
        return iq, snapshots.joined(tables)

    @cached_property
    def domains(self) -> list[str]:
        known = {domain.casefold(): domain for domain in self.labels.domain.tolist()}
        for domain in self.wanted:
            if domain.casefold() not in known:
                raise InputError(
                    f"data.domains has {domain!r}; the labels have {[*known.values()]}"
                )
        return [known[name] for name in dict.fromkeys(map(str.casefold, self.wanted)) or known]
