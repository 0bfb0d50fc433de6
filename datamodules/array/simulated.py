"""The embedded campus."""

from collections.abc import Sequence
from typing import Any

from aoa_lightning.datamodules.array.base import ArrayDataModule
from aoa_lightning.features.layout import NOKIA, Layout
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.recording import Recording
from aoa_lightning.simulate.campus import Campus
from aoa_lightning.simulate.campus_site import FULL_TRACK_M


class SimulatedCampus(ArrayDataModule):
    """The paper's 4 × 16 array and ten tracks, with multipath, blockage and noise.

    A window is 1 m of track by default, as the paper's 2000 snapshots are.

    Args:
        tracks: A subset of 6, 9, 10, 11, 12 (LoS) and 1, 2, 3, 13, 20 (NLoS).
        subcarriers: Spread over 10 MHz. The paper has 50.
        snapshots: On a 60 m track. The paper has 120,000.
        snr_db: Per sample, of a free path from 100 m.
        drift_deg: RMS drift of each receiver's phase on later passes.
        seed: Draws the scatterers, trees, fading and noise.
    """

    source = "simulated"

    def __init__(
        self,
        tracks: list[int] | None = None,
        subcarriers: int = Campus.subcarriers,
        snapshots: int = Campus.snapshots,
        snr_db: float = Campus.snr_db,
        drift_deg: float = Campus.drift_deg,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.campus = Campus(subcarriers, snapshots, snr_db, drift_deg, seed)
        self.tracks = list(dict.fromkeys(map(str, tracks or self.campus.tracks())))

    def default_layout(self) -> Layout:
        window = round(self.campus.snapshots / FULL_TRACK_M)
        return NOKIA.changed(subcarriers=self.campus.subcarriers, window=window)

    def recordings(
        self, visit: int = 0, changes: Sequence[str] = ()
    ) -> list[tuple[Entry, Recording]]:
        tracks = self.campus.tracks(tuple(changes))
        names = [*self.tracks, *(name for name in tracks if name not in self.campus.tracks())]
        drives = {name: self.campus.recording(name, visit, tuple(changes)) for name in names}
        return [(Entry(d.name, (), name, tracks[name].region), d) for name, d in drives.items()]

    def visit(
        self, number: int, changes: Sequence[str] = (), window: int | None = None
    ) -> FeatureTable:
        """A pass over every track. Pass 0 is `table`, and pass 1 is `second_pass`.

        Args:
            number: Each has its own fading, noise, offset and small drift of receiver phases.
            changes: Any of ``obstacle``, ``phase_drift`` and ``new_track``. Each is the same on
                every visit that names it.
            window: As in `table`.
        """
        return self._compute(self.recordings(number, changes), window)

    def second_pass(self, window: int | None = None) -> FeatureTable:
        return self.visit(1, window=window)
