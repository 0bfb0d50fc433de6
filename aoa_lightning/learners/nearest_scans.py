"""The trivial fingerprinting baseline: the mean position of the nearest stored scans."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.io.scans import Scans, join
from aoa_lightning.learners.radio_map.sparse import Sparse
from aoa_lightning.threads import in_threads

_UJI_FILL_DBM = -105.0
_CELLS_PER_BLOCK = 1 << 22


@dataclass(frozen=True)
class NearestScans:
    """k-NN in dB that keeps every scan.

    Attributes:
        k: Neighbours.
        skip_missing: Compare scans on the access points that both hear, which suits readings lost
            at random. Otherwise "not heard" is a weak level: −105 dBm, as the UJI authors have it,
            or 5 dB below the weakest reading. By default the first survey's held-out places decide.
        scans: All that it has learned.
    """

    k: int = 9
    skip_missing: bool | None = None
    scans: Scans | None = None

    def updated(self, survey: Scans) -> Self:
        """A copy that also holds this survey."""
        skip = self._skipping_wins(survey) if self.skip_missing is None else self.skip_missing
        parts = [survey] if self.scans is None else [self.scans, survey]
        return replace(self, skip_missing=skip, scans=join(parts))

    def locate(self, scans: Scans) -> tuple[np.ndarray, np.ndarray]:
        """Positions [scans, 2], and the floors [scans] that most neighbours are on."""
        if self.scans is None:
            raise ValueError("learn a survey first")
        known = self.scans
        weakest = float(np.nanmin(known.rss_db))
        fill_db = _UJI_FILL_DBM if _UJI_FILL_DBM <= weakest < -80 else weakest - 5
        stored = np.fmax(np.subtract(known.rss_db.T, fill_db, order="C", dtype=np.float32), 0)
        if self.skip_missing:
            heard = known.heard.T.astype(np.float32, order="C")
            terms = np.stack([heard, -2 * stored, stored**2], axis=1).reshape(-1, len(known))
        else:
            squares = np.einsum("as,as->s", stored, stored)
        k, step = min(self.k, len(known)), max(1, _CELLS_PER_BLOCK // len(known))

        def neighbours(start: int) -> np.ndarray:
            own = scans[start : start + step].aligned(known.access_points)
            asked = Sparse.of_readings(own.rss_db - fill_db)
            level, ones = asked.values, np.ones_like(asked.values)
            if self.skip_missing:  # per shared reading; few shared readings prove little
                shared = asked._replace(values=ones).times(heard)
                distance = asked.expanded(level**2, level, ones).times(terms) + 1
                distance /= np.maximum(shared - 2, 1e-6) ** 2
            else:
                distance = np.tile(squares, (len(own), 1))
                asked._replace(values=-2 * level).times(stored, distance)
            return np.argpartition(distance, k - 1, axis=1)[:, :k].copy()

        nearest = np.concatenate(in_threads(neighbours, range(0, len(scans), step)))
        codes, floors = pd.factorize(known.floor)
        votes = (codes[nearest][..., None] == np.arange(len(floors))).sum(axis=1)
        return known.position_m[nearest].mean(axis=1), floors[votes.argmax(axis=1)]

    def _skipping_wins(self, survey: Scans) -> bool:
        train, test = (survey[rows] for rows in group_folds(survey.places())[0])
        errors = [
            np.linalg.norm(
                replace(self, skip_missing=skip, scans=train).locate(test)[0] - test.position_m,
                axis=1,
            ).mean()
            for skip in (False, True)
        ]
        return bool(errors[1] < errors[0])
