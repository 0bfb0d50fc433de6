"""The trivial fingerprinting baseline: the mean position of the nearest stored scans."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.io.scans import Scans, join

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
        stored = np.nan_to_num(known.rss_db - fill_db)
        query = scans.aligned(known.access_points)
        asked = np.nan_to_num(query.rss_db - fill_db)
        if self.skip_missing:
            stored_heard, asked_heard = (s.heard.astype(np.float32) for s in (known, query))
            left = np.hstack([asked**2, asked, asked_heard])
            right = np.hstack([stored_heard, -2 * stored, stored**2])
        else:
            left = np.column_stack([asked, np.ones(len(asked), np.float32)])
            right = np.column_stack([-2 * stored, (stored**2).sum(axis=1)])
        k, blocks = min(self.k, len(known)), []
        step = max(1, _CELLS_PER_BLOCK // len(known))
        for start in range(0, len(scans), step):
            distance = left[start : start + step] @ right.T
            if self.skip_missing:  # per shared reading; few shared readings prove little
                shared = asked_heard[start : start + step] @ stored_heard.T
                distance = (distance + 1) / np.maximum(shared - 2, 1e-6) ** 2
            blocks.append(np.argpartition(distance, k - 1, axis=1)[:, :k].copy())
        nearest = np.concatenate(blocks)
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
