"""Multi-layer parameter rehearsal: the fingerprinting paper's Algorithm 3. It keeps no samples.

Once for each new data set:

1. Train a copy of the old network on the new data.
2. `rehearse`: in the lower layers, replace a share of the old network's neurons with the copy's.
3. Fine-tune on the new data, with the layers above them slowed.
"""

from collections.abc import Sequence

import torch
from torch import nn


@torch.no_grad()
def rehearse(old: Sequence[nn.Module], new: Sequence[nn.Module], share: float) -> None:
    """In each ``old`` layer, overwrite a random ``share`` of the neurons with those of ``new``.

    Parameters are [members, inputs, neurons], and each member draws its own neurons.
    """
    for kept, donor in zip(old, new, strict=True):
        members, _, neurons = next(kept.parameters()).shape
        taken = torch.rand(members, 1, neurons).argsort(dim=-1) < round(share * neurons)
        for own, other in zip(kept.parameters(), donor.parameters(), strict=True):
            own.copy_(torch.where(taken, other, own))
