"""A training step at 64 × 8 × 1024: our XceptionTime against tsai's, and the physics loss's cost.

Run it in the environment of ``make test-peers``, which has tsai.
"""

import statistics
import time
import warnings

import torch

from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks.direction import localization_losses
from aoa_lightning.networks.xception import XceptionTime

ROUNDS = 4
torch.manual_seed(0)
BATCH = {"x": torch.randn(64, 8, 1024), "y": torch.randn(64, 7), "los": torch.rand(64) < 0.5}


def stepper(net):
    optimizer = torch.optim.SGD(net.parameters(), 0.001, momentum=0.9)

    def step():
        optimizer.zero_grad()
        localization_losses(net(BATCH["x"]), BATCH["y"]).mean().backward()
        optimizer.step()

    return step


def median_seconds(steps, rounds):
    """The steps take turns, after one round to warm up."""
    times = [[] for _ in steps]
    for _ in range(rounds + 1):
        for step, taken in zip(steps, times, strict=True):
            start = time.perf_counter()
            step()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def main():
    with warnings.catch_warnings(action="ignore"):
        from tsai.models.XceptionTime import XceptionTime as Theirs

    ours, theirs = median_seconds([stepper(XceptionTime(8, 7)), stepper(Theirs(8, 7))], ROUNDS)
    print(f"{torch.get_num_threads()} threads, torch {torch.__version__}, float32")
    print(f"step: ours {ours:.2f} s, tsai {theirs:.2f} s, ratio {theirs / ours:.2f}")

    # Its cost is far below the jitter of a whole step, so it is timed alone.
    model = DirectionFinder(strategies={"physics": {}})
    outputs = torch.randn(64, 7, requires_grad=True)
    physics = model.strategies["physics"]
    (extra,) = median_seconds([lambda: physics.penalty(model, BATCH, outputs).backward()], 200)
    print(f"physics loss, forward and backward: {1e3 * extra:.2f} ms, {extra / ours:.3%} of a step")


if __name__ == "__main__":
    main()
