"""Which samples a small memory keeps."""

import torch
from torch import Tensor

REFERENCE_POINTS = 2048
MOST_CANDIDATES = 2**15


def herding(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Indices ``[count]`` of which every prefix matches the distribution of ``points [N, D]``.

    Kernel herding: step t takes the x that maximises ``E k(x, ·) − Σ_chosen k(x, c) / (t + 1)``.
    The Gaussian kernel is about as wide as the spacing of ``count`` points. A large set offers
    only a random part of itself.
    """
    order = torch.randperm(len(points), generator=generator)
    offered = order[: max(MOST_CANDIDATES, 4 * count)].sort().values
    candidates, reference = points[offered], points[order[:REFERENCE_POINTS]]
    neighbour = min(len(reference), max(2, 2 * len(reference) // max(count, 1)))
    nearest = torch.cdist(reference, reference).topk(neighbour, largest=False, sorted=False)
    width = nearest.values.amax(1).median().clamp_min(1e-12)

    def kernel(left: Tensor, right: Tensor) -> Tensor:
        # In single precision and clear of underflow, exp is ten times quicker.
        return (
            torch.cdist(left, right).div_(width).float().clamp_max_(10).square_().mul_(-0.5).exp_()
        )

    density = torch.cat([kernel(part, reference).mean(1) for part in candidates.split(64)])
    crowding = torch.zeros_like(density)
    chosen = torch.empty(count, dtype=torch.long)
    for step in range(count):
        chosen[step] = best = (density - crowding / (step + 1)).argmax()
        density[best] = -torch.inf
        crowding += kernel(candidates, candidates[best][None])[:, 0]
    return offered[chosen]


def cover(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Indices ``[count]``, each of the point farthest from those before it (greedy k-centre)."""
    distance = 1e30 * (1 + torch.rand(len(points), generator=generator)).to(points)
    chosen = torch.empty(count, dtype=torch.long)
    for step in range(count):
        chosen[step] = best = distance.argmax()
        distance = torch.minimum(distance, (points - points[best]).norm(dim=1))
        distance[best] = -1
    return chosen


SPREADS = {"herding": herding, "cover": cover}
