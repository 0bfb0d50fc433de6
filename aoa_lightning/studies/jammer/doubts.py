"""Warnings about recordings that can be trained on, but are likely to give a poor model."""

import math
from itertools import permutations

import torch
from scipy.constants import speed_of_light
from torch import Tensor
from torch.nn import functional

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.networks.direction import phase_differences
from aoa_lightning.networks.spectra import as_complex
from aoa_lightning.studies.jammer.options import Options

MOST_ROWS = 1024
MOST_PERMUTED_ANTENNAS = 5
CLEARLY_BETTER = 0.15
ENOUGH_STEPS = {"first_epochs": 1000, "epochs": 500}


def doubts(data: JammerDataModule, options: Options) -> list[str]:
    """Sentences for the terminal and the verdict. Only training rows are looked at."""
    return [*label_doubts(data), *_short_training(data, options)]


def label_doubts(data: JammerDataModule) -> list[str]:
    """Whether the phases of the first domain, which calibrates the receivers, follow its labels."""
    domain = data.domains[0]
    batch = data.sample(data.rows("train", domain, whole=True), MOST_ROWS)
    unit = functional.normalize(as_complex(batch["x"].double()), dim=2, eps=1e-100)
    measured = unit @ unit.mH
    elements = torch.tensor(data.elements_m) * data.carrier_hz / speed_of_light
    waves = torch.exp(1j * functional.pad(phase_differences(batch["y"], elements), (1, 0)))
    given = tuple(range(len(elements)))
    orders = permutations(given) if len(given) <= MOST_PERMUTED_ANTENNAS else [given]
    fits = {order: _coherence(measured, waves[:, order]) for order in orders}
    best = max(fits, key=fits.__getitem__)
    if fits[best] > fits[given] + CLEARLY_BETTER:
        return [
            f"The phases in {domain} fit the labels better ({fits[best]:.2f} against "
            f"{fits[given]:.2f}) with --data.elements_m='{[data.elements_m[i] for i in best]}'; "
            "check the antennas' order, the labels' axes and the sign of Q."
        ]
    shuffled = waves[torch.randperm(len(waves), generator=torch.Generator().manual_seed(0))]
    if fits[given] < _coherence(measured, shuffled) + CLEARLY_BETTER / 2:
        return [
            f"The phases in {domain} fit its labels no better than shuffled ones; check that the "
            "table's rows are in the recording's order, and that this domain has direct paths "
            "from many directions."
        ]
    return []


def _coherence(covariances: Tensor, waves: Tensor) -> float:
    """How steady, from 0 to 1, the phases of ``[N, M, M]`` are without the plane waves ``[N, M]``.

    The receivers' fixed phase errors do not change it.
    """
    steady = (waves.conj()[:, :, None] * covariances * waves[:, None]).mean(0).abs()
    return float(steady[~torch.eye(len(steady), dtype=torch.bool)].mean())


def _short_training(data: JammerDataModule, options: Options) -> list[str]:
    """The default epochs suit domains of thousands of snapshots."""
    batches = [math.ceil(len(data.rows("train", name)) / data.batch_size) for name in data.domains]
    per_epoch = {"first_epochs": batches[:1], "epochs": batches[1:]}
    steps = {name: min(counts) for name, counts in per_epoch.items() if counts}
    short = {n: s for n, s in steps.items() if 2 * s * getattr(options, n) < ENOUGH_STEPS[n]}
    if not short:
        return []
    fewest = min(count * getattr(options, name) for name, count in short.items())
    advice = " ".join(f"--{n}={math.ceil(ENOUGH_STEPS[n] / s)}" for n, s in short.items())
    return [f"A domain gets only {fewest} training steps, which is probably too few; try {advice}."]
