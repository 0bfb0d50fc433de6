"""The episodes and scores of a prototypical network."""

import random

import torch
from torch import Tensor

from aoa_lightning.errors import InputError


class EpisodeSampler:
    """Draws episodes from labels ``y`` [n], seeded by torch's global generator.

    Given each row's ``region``, an episode's classes share one, unless it has too few.
    """

    def __init__(self, y: Tensor, region: Tensor | None = None) -> None:
        members = [torch.where(y == label)[0].tolist() for label in y.unique()]
        self.classes = [
            (0 if region is None else int(region[rows[0]]), rows)
            for rows in members
            if len(rows) >= 2
        ]
        if len(self.classes) < 2:
            raise InputError("episodes need two classes with two training windows each; add data")
        self.fewest = min(len(rows) for _, rows in self.classes)

    def draw(self, ways: int | None, size: int) -> Tensor:
        """Distinct row indices [ways, size], a line per class. Scarce data gives fewer of each."""
        rng = random.Random(int(torch.randint(2**62, ())))  # torch would shuffle all the rows
        order = rng.sample(self.classes, len(self.classes))
        near = [(region, rows) for region, rows in order if region == order[0][0]]
        chosen = near if ways and len(near) >= ways else order
        return torch.tensor([rng.sample(rows, min(size, self.fewest)) for _, rows in chosen[:ways]])


def prototype_scores(z: Tensor, prototypes: Tensor) -> Tensor:
    """‖z‖² − ‖z − p‖²: [..., n, width] and [..., classes, width] -> [..., n, classes].

    The first term is the same for all classes, so the softmax is that of eq. 13.
    """
    with torch.autocast(z.device.type, enabled=False):
        p = prototypes.float().mT
        return z.float() @ (2 * p) - (p * p).sum(-2, keepdim=True)


def episode_scores(z: Tensor, shots: int) -> tuple[Tensor, Tensor]:
    """Scores [..., queries, ways] and labels [queries] of episodes z [..., ways, size, width].

    The first ``shots`` rows of each class are its support, and the rest are queries.
    """
    ways, size = z.shape[-3:-1]
    scores = prototype_scores(z[..., shots:, :].flatten(-3, -2), z[..., :shots, :].mean(-2))
    return scores, torch.arange(ways, device=z.device).repeat_interleave(size - shots)
