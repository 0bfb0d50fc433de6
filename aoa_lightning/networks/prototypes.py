"""The episodes and scores of a prototypical network."""

import torch
from torch import Tensor, nn

from aoa_lightning.errors import InputError


class EpisodeSampler:
    """Draws episodes from labels ``y`` [n] with torch's global generator.

    Given each row's ``region``, an episode's classes share one, unless it has too few.
    """

    def __init__(self, y: Tensor, region: Tensor | None = None) -> None:
        members = [rows for c in y.unique() if len(rows := torch.where(y == c)[0]) >= 2]
        if len(members) < 2:
            raise InputError("episodes need two classes with two training windows each; add data")
        self.rows = nn.utils.rnn.pad_sequence(members, batch_first=True, padding_value=-1)
        self.fewest = min(map(len, members))
        self.region = None if region is None else region[self.rows[:, 0]]

    def draw(self, ways: int | None, size: int) -> Tensor:
        """Distinct row indices [ways, size], a line per class. Scarce data gives fewer of each."""
        order = torch.randperm(len(self.rows))
        if ways and self.region is not None:
            near = order[self.region[order] == self.region[order[0]]]
            order = near if len(near) >= ways else order
        rows = self.rows[order[:ways]]
        keys = torch.rand(rows.shape).masked_fill_(rows < 0, -1.0)
        return rows.gather(1, keys.topk(min(size, self.fewest)).indices)


def prototype_scores(z: Tensor, prototypes: Tensor) -> Tensor:
    """−‖z − p‖² (eq. 13): [..., n, width] and [..., classes, width] -> [..., n, classes]."""
    return -(z.float().unsqueeze(-2) - prototypes.float().unsqueeze(-3)).square().sum(-1)


def episode_scores(z: Tensor, shots: int) -> tuple[Tensor, Tensor]:
    """Scores [..., queries, ways] and labels [queries] of episodes z [..., ways, size, width].

    The first ``shots`` rows of each class are its support, and the rest are queries.
    """
    ways, size = z.shape[-3:-1]
    scores = prototype_scores(z[..., shots:, :].flatten(-3, -2), z[..., :shots, :].mean(-2))
    return scores, torch.arange(ways, device=z.device).repeat_interleave(size - shots)
