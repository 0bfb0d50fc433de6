"""Jammer data sets: the simulated hall, and your recordings."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from aoa_lightning.datamodules.jammer_base import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io import snapshots
from aoa_lightning.io.digest import files_digest
from aoa_lightning.io.snapshot_files import SnapshotFile, find_pairs, read_snapshots
from aoa_lightning.io.snapshots import Labels
from aoa_lightning.runs.console import say
from aoa_lightning.simulate.jammer import Campaign, simulate

__all__ = ["JammerDataModule", "JammerIQ", "SimulatedJammer"]

MISMATCH_DEG = 20.0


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
        return files_digest(path for pair in find_pairs(self.root) for path in pair)

    def open_file(self, path: Path) -> SnapshotFile:
        return SnapshotFile(path, len(self.elements_m), self.key)

    @cached_property
    def _pairs(self) -> dict[Path, SnapshotFile]:
        """Each label table's recording."""
        return {table: self.open_file(path) for path, table in find_pairs(self.root)}

    @cached_property
    def samples(self) -> int:
        file = min(self._pairs.values(), key=lambda file: file.samples)
        if file.samples < self.most_samples:
            say(
                f"{file.path} has {file.samples} samples per snapshot, so no more are used from "
                "any file."
            )
        return min(file.samples, self.most_samples)

    def read(self) -> tuple[np.ndarray, Labels]:
        labels = snapshots.joined([self._labels(*pair) for pair in self._pairs.items()])
        return read_snapshots([*self._pairs.values()], self.samples), labels

    def _labels(self, table: Path, file: SnapshotFile) -> Labels:
        labels = snapshots.read_labels(table, self.label_columns)
        if len(labels.domain) != file.count:
            raise InputError(
                f"{table} has {len(labels.domain)} rows, but {file.path} has {file.count} "
                "snapshots; give one row per snapshot, in order"
            )
        if (gap := snapshots.angle_gap_deg(labels)) > MISMATCH_DEG:
            say(
                f"{table}: the angles differ from the positions' by {gap:.0f}° on average. "
                "Azimuth runs from +x towards +y, and position is jammer minus array."
            )
        return labels

    @cached_property
    def domains(self) -> list[str]:
        known = {domain.casefold(): domain for domain in dict.fromkeys(self.labels.domain.tolist())}
        for domain in self.wanted:
            if domain.casefold() not in known:
                raise InputError(
                    f"data.domains has {domain!r}; the labels have {[*known.values()][:20]}"
                )
        return [known[name] for name in dict.fromkeys(map(str.casefold, self.wanted)) or known]
