"""Published measurement campaigns."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aoa_lightning.datamodules.array.base import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.layout import KULEUVEN, NOKIA, POWDER, Layout
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io import array_sets
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.digest import digest


class NokiaCSI(ArrayDataModule):
    """The Nokia Stuttgart campaign: ``t<track>/*.mat`` or ``t<track>_*.mat``, v5 or v7.3.

    A larger array is cut to ``rows × elements × subcarriers``, and the cut is reported.

    Args:
        root: The folder that holds the tracks.
        tracks: By default, all that are there.
        los_tracks: Tracks in the LoS region, beyond the paper's 6, 9, 10, 11 and 12.
        nlos_tracks: Tracks in the NLoS region, beyond the paper's 1, 2, 3, 13 and 20.
        key: The MATLAB variable, of shape (antenna, subcarrier, time).
        rows: Of the array.
        elements: In each row.
        subcarriers: How many to use.
    """

    def __init__(
        self,
        root: str = ".",
        tracks: list[int] | None = None,
        los_tracks: list[int] | None = None,
        nlos_tracks: list[int] | None = None,
        key: str = "Hd_all",
        rows: int = 4,
        elements: int = 16,
        subcarriers: int = 50,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if both := set(los_tracks or ()) & set(nlos_tracks or ()):
            raise InputError(f"Track {min(both)} is in --data.los_tracks and --data.nlos_tracks")
        self.root, self.tracks = Path(root), tracks
        self.regions = {str(track): "LoS" for track in los_tracks or ()}
        self.regions |= {str(track): "NLoS" for track in nlos_tracks or ()}
        self._default = NOKIA.changed(
            key=key, rows=rows, elements=elements, subcarriers=subcarriers
        )

    def default_layout(self) -> Layout:
        return self._default

    def entries(self) -> list[Entry]:
        return array_sets.nokia_entries(self.root, self.tracks, self.regions)

    def _compute(self, *args: Any, **kwargs: Any) -> FeatureTable:
        table = super()._compute(*args, **kwargs)
        if not (others := table[table.region == array_sets.OTHER_REGION].tracks):
            return table
        note = (
            f"tracks {', '.join(others)} are not the paper's, so their region is "
            f"{array_sets.OTHER_REGION!r}; --data.los_tracks and --data.nlos_tracks can set it"
        )
        return self._told(replace(table, notes=(*table.notes, note)))


class PowderIQ(ArrayDataModule):
    """Eight sites of the POWDER/RENEW testbed, seen by 6 × 4 antennas. A window is one frame.

    Args:
        root: The folder of ``client_x<site>_for_az.mat`` files.
        sites: By default, 1 to 8.
    """

    def __init__(self, root: str = ".", sites: list[int] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root, self.sites = Path(root), sites

    def default_layout(self) -> Layout:
        return POWDER

    def entries(self) -> list[Entry]:
        return array_sets.powder_entries(self.root, self.sites)

    def true_angles_deg(self) -> dict[str, float]:
        angles = {e.track: array_sets.powder_angle_deg(e.files[0]) for e in self.entries()}
        return {track: angle for track, angle in angles.items() if angle is not None}


class KULeuvenCSI(ArrayDataModule):
    """One scenario of KU Leuven's indoor massive-MIMO data set. A window is one sample.

    With ``user_positions.npy`` each window has its position, its track is its quarter of the
    floor, and a split keeps square cells of the floor whole. Without it there are no labels.

    Args:
        root: The folder that holds ``samples``.
        max_samples: A larger set is thinned evenly to this many, and that is reported.
        cell_m: Side of the cells.
    """

    def __init__(
        self, root: str = ".", max_samples: int = 5000, cell_m: float = 0.25, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if max_samples < 1 or not cell_m > 0:
            raise InputError("--data.max_samples and --data.cell_m must be positive")
        self.root, self.max_samples, self.cell_m = Path(root), max_samples, cell_m

    def default_layout(self) -> Layout:
        return KULEUVEN

    def entries(self) -> list[Entry]:
        return [Entry("samples", list(self._samples[0].values()))]

    def fingerprint(self) -> str:
        positions_m = self._positions_m
        return digest(super().fingerprint(), None if positions_m is None else positions_m.tolist())

    @cached_property
    def _samples(self) -> tuple[dict[int, Path], int]:
        """The files in use by number, and how many there are in all."""
        found = array_sets.kuleuven_samples(self.root)
        picks = np.linspace(0, len(found) - 1, min(len(found), self.max_samples)).round()
        return {int(n): found[n] for n in np.array(list(found))[picks.astype(int)]}, len(found)

    @cached_property
    def _positions_m(self) -> np.ndarray | None:
        return array_sets.kuleuven_positions_m(self.root, list(self._samples[0]))

    def _compute(self, *args: Any, **kwargs: Any) -> FeatureTable:
        table = super()._compute(*args, **kwargs)
        used, total = self._samples
        if len(table) != len(used):
            raise InputError(
                f"{self.root}: {len(used)} samples gave {len(table)} windows; each sample must be "
                "one window, so leave --data.window and --data.hop at its 100 subcarriers"
            )
        notes = [f"using {len(used)} of {total} samples (--data.max_samples)"] * (len(used) < total)
        names = np.array([path.name for path in used.values()])
        zeros = np.zeros(len(table), int)
        table = replace(table, recording=names, group=names, window=zeros, start=zeros)
        if (position_m := self._positions_m) is None:
            notes.append(f"{self.root / 'user_positions.npy'} is missing, so there are no labels")
        else:
            cell = np.floor(position_m / self.cell_m).astype(int)
            east, north = (cell > (cell.min(0) + cell.max(0)) / 2).T
            track = np.char.add(np.where(north, "north-", "south-"), np.where(east, "east", "west"))
            group = np.array([f"{x},{y}" for x, y in cell])
            table = replace(table, track=track, group=group, position_m=position_m)
        return self._told(replace(table, notes=(*table.notes, *notes)))
