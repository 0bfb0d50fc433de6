"""A split of groups that recur in several domains."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from aoa_lightning.evaluate.splits import group_split


def domain_split(occurs: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """The part of each group, ``[groups]``: an index into ``shares``, of which 0 is training.

    ``occurs [groups, domains]`` says where each group is found. Groups that occur in the same
    domains are dealt together, so that every domain gets its shares. A domain that still lacks a
    part gives it a training group, if no domain loses its last one by that.
    """
    kinds = np.unique(occurs, axis=0, return_inverse=True)[1]
    parts = np.zeros(len(occurs), int)
    for members in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
        if len(members) >= len(shares):
            for part, dealt in enumerate(group_split(members, shares, seed=seed)):
                parts[members[dealt]] = part
    for present, part in product(occurs.T, range(len(shares) - 1, 0, -1)):
        if part not in parts[present]:
            training = occurs[parts == 0].sum(0)
            spare = present & (parts == 0) & ~occurs[:, training < 2].any(1)
            if spare.any():
                parts[spare.argmax()] = part
    return parts
