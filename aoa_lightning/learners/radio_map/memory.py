"""Which scans of a survey are kept, and which surveys share a map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aoa_lightning.io.scans import Scans, heard_access_points, join


def remember(scans: Scans, share: float, rng: np.random.Generator) -> Scans:
    """At most ``share`` of the scans, unchanged: one from each place before a second from any."""
    shuffled = scans[rng.permutation(len(scans))]
    places = shuffled.places()
    turn = pd.Series(places).groupby(places).cumcount().to_numpy()
    rows = np.lexsort((rng.permutation(places.max() + 1)[places], turn))
    return join([shuffled[rows[: int(share * len(scans) + 1e-9)]]])


def merge_alike(surveys: Sequence[Scans], most: int) -> list[Scans]:
    """Join consecutive surveys that hear alike, by Ward's criterion, until ``most`` are left."""
    names = heard_access_points(surveys)
    groups = [[survey] for survey in surveys]
    counts = [len(survey) for survey in surveys]
    hits = [survey.aligned(names).heard.sum(axis=0) for survey in surveys]

    def cost(left: int) -> float:
        a, b = counts[left : left + 2]
        return a * b / (a + b) * np.sum((hits[left] / a - hits[left + 1] / b) ** 2)

    while len(groups) > most:
        left = min(range(len(groups) - 1), key=cost)
        groups[left] += groups.pop(left + 1)
        counts[left] += counts.pop(left + 1)
        hits[left] += hits.pop(left + 1)
    return [join(group) for group in groups]
