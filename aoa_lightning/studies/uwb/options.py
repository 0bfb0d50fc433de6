"""Options of the UWB study."""

from dataclasses import dataclass, field
from typing import Literal

from aoa_lightning.errors import InputError
from aoa_lightning.learners.uwb.catalogue import MRCOptions


@dataclass
class NetworkOptions:
    """IIns-VAE.

    Args:
        channels: Width of the deepest convolutions.
        code: Size of the environment code, the bottleneck.
        lr: Adam's learning rate.
        kl_weight: Weight of the KL divergences, per tap.
        range_weight: Weight of the absolute range error in metres.
        augment: Train on copies with a random sub-tap shift, gain and noise.
    """

    channels: int = 32
    code: int = 256
    lr: float = 2e-3
    kl_weight: float = 0.05
    range_weight: float = 10.0
    augment: bool = True


@dataclass
class Options:
    """UWB environment identification and range correction.

    Args:
        epochs: Passes of each IIns-VAE over its source data.
        protocol: How the scenarios split the target. links keeps links apart, and the target out
            of the source. paper splits all rows 80/20 at random, which leaks.
        target_room: The scenarios' target. By default, the last by name of the indoor rooms
            that have two classes.
        label_counts: Numbers of target labels on the learning curve.
        max_labels: Most CIRs that a classifier is fitted on, taken evenly from the links.
        network: IIns-VAE.
        mrc: The classifier of IIns-VAE+.
    """

    epochs: int = 20
    protocol: Literal["links", "paper"] = "links"
    target_room: str | None = None
    label_counts: list[int] = field(default_factory=lambda: [5, 15, 45, 135, 405])
    max_labels: int = 4000
    network: NetworkOptions = field(default_factory=NetworkOptions)
    mrc: MRCOptions = field(default_factory=MRCOptions)

    def __post_init__(self) -> None:
        if self.epochs < 1:
            raise InputError(f"epochs must be at least 1; got {self.epochs}")
        if min(self.label_counts, default=0) < 2 or self.max_labels < 2:
            raise InputError(
                "label_counts and max_labels need numbers of 2 or more; "
                f"got {self.label_counts} and {self.max_labels}"
            )
