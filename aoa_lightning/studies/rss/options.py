"""Options of the RSS study."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from aoa_lightning import continual
from aoa_lightning.errors import InputError
from aoa_lightning.learners.radio_map import RadioMap

DEFAULT, KNN, FINETUNE, SCRATCH, JOINT = "radio_map", "knn", "finetune", "scratch", "joint"
PARAMETERS, CENTRE = "parameters", "centre"
REPLAY_DROPOUT, JOINT_DROPOUT = "replay_dropout", "joint_dropout"
METHODS = (
    *(DEFAULT, KNN, SCRATCH, FINETUNE, PARAMETERS, "replay", REPLAY_DROPOUT),
    *("der", "ewc", "mas", "distillation", JOINT, JOINT_DROPOUT),
)
FEW_PERIODS = 6
_FOR_MANY_PERIODS = (DEFAULT, KNN, FINETUNE, PARAMETERS, REPLAY_DROPOUT, JOINT, JOINT_DROPOUT)


def parameters_name(share: float) -> str:
    """Algorithm 3's name in tables, such as ``parameters_20``."""
    return f"{PARAMETERS}_{100 * share:g}"


@dataclass
class MapOptions:
    """The default localizer.

    Args:
        coverage: The share of scans whose error the radius should cover.
        temperature: Above 1 flattens the posterior.
        maps: The most radio maps. Older surveys that hear alike share one.
        points: About the most points in a map.
    """

    coverage: float = 0.9
    temperature: float = 1.5
    maps: int = 5
    points: int = 4096


@dataclass
class NetworkOptions:
    """The paper's network.

    Args:
        hidden: Neurons in each hidden layer.
        optimizer: adam, or lm for Levenberg-Marquardt on whole data sets.
        lr: Adam's first rate, or Levenberg-Marquardt's first damping.
        weight_decay: The loss gains this times half the squared parameters.
    """

    hidden: list[int] = field(default_factory=lambda: [10] * 5)
    optimizer: Literal["adam", "lm"] = "adam"
    lr: float = 0.02
    weight_decay: float = 1e-5


@dataclass
class RehearsalOptions:
    """The paper's Algorithm 3.

    Args:
        share: The share of neurons taken from the copy, in the saved network.
        layers: Neurons are replaced in this many hidden layers.
        slowdown: The learning rate's factor in the layers above.
    """

    share: float = 0.2
    layers: int = 3
    slowdown: float = 0.1

    def __post_init__(self) -> None:
        if not (0 <= self.share <= 1 and 0 <= self.slowdown <= 1 and self.layers >= 1):
            raise InputError(
                "--rehearsal.share and --rehearsal.slowdown must lie between 0 and 1, and "
                "--rehearsal.layers must be at least 1"
            )


@dataclass
class Options:
    """Continual RSS fingerprinting.

    Args:
        seeds: Repetitions of every method.
        methods: Those to compare, beside radio_map, knn, finetune and parameters: scratch, replay,
            replay_dropout, der, ewc, mas, distillation, joint, joint_dropout. By default all of
            them, and with over six periods only replay_dropout, joint and joint_dropout.
        memory: The share of each survey's scans that radio_map, replay and der keep.
        shares: Algorithm 3's shares to compare. By default the paper's five, and with over six
            periods only rehearsal.share.
        strategies: Options of the strategies, such as {ewc: {weight: 0.01}}.
        dropout: The share of access points that replay_dropout and joint_dropout hide in training.
        neighbours: k of k-NN.
        epochs: Passes over a survey when a network starts from scratch.
        update_epochs: Passes over each later survey.
        batch_size: Scans in each of Adam's steps.
        paper_tables: On simulated data, also run the paper's Tables 3 to 6.
        other_split: Where test scans are cut from the surveys, also show the other way to cut.
        radio_map: The default localizer.
        network: The paper's network.
        rehearsal: The paper's Algorithm 3.
    """

    seeds: int = 5
    methods: list[str] | None = None
    memory: float = 0.2
    shares: list[float] | None = None
    strategies: dict[str, dict[str, Any]] = field(default_factory=dict)
    dropout: float = 0.3
    neighbours: int = 9
    epochs: int = 120
    update_epochs: int = 50
    batch_size: int = 192
    paper_tables: bool = True
    other_split: bool = True
    radio_map: MapOptions = field(default_factory=MapOptions)
    network: NetworkOptions = field(default_factory=NetworkOptions)
    rehearsal: RehearsalOptions = field(default_factory=RehearsalOptions)

    def __post_init__(self) -> None:
        for name in ("seeds", "neighbours", "epochs", "update_epochs", "batch_size"):
            if getattr(self, name) < 1:
                raise InputError(f"--{name} must be at least 1; got {getattr(self, name)}")
        if not all(0 <= share <= 1 for share in (self.memory, *(self.shares or ()))):
            raise InputError("--memory and --shares are shares; give values from 0 to 1")
        if not 0 <= self.dropout < 1:
            raise InputError(f"--dropout must lie from 0 to below 1; got {self.dropout}")
        if unknown := [name for name in self.methods or () if name not in METHODS]:
            raise InputError(
                f"no method {unknown[0]!r}; choose --methods from {', '.join(METHODS)}"
            )
        if self.rehearsal.layers > len(self.network.hidden):
            raise InputError(
                f"--rehearsal.layers={self.rehearsal.layers} exceeds the network's "
                f"{len(self.network.hidden)} hidden layers; lower it"
            )
        continual.build(self.strategies)
        self.new_map(0)

    def new_map(self, seed: int) -> RadioMap:
        """The default localizer, before its first survey."""
        return RadioMap(share=self.memory, seed=seed, **asdict(self.radio_map))

    def chosen(self, periods: int) -> tuple[list[str], list[float]]:
        """The methods and Algorithm 3's shares to run on this many periods."""
        few = periods <= FEW_PERIODS
        usual = METHODS if few else _FOR_MANY_PERIODS
        wanted = {
            DEFAULT,
            KNN,
            FINETUNE,
            PARAMETERS,
            *(usual if self.methods is None else self.methods),
        }
        shares = (0, 0.2, 0.5, 0.8, 1) * few if self.shares is None else self.shares
        return [name for name in METHODS if name in wanted], sorted({*shares, self.rehearsal.share})

    def specs(self, method: str) -> dict[str, dict[str, Any]]:
        """The continual strategies behind a method."""
        usual: dict[str, dict[str, Any]] = {
            "replay": {"share": self.memory},
            "der": {"share": self.memory},
            "ewc": {"weight": 0.01, "samples": 64},
            "mas": {"weight": 0.01, "samples": 64},
            "distillation": {},
        }
        name = "replay" if method == REPLAY_DROPOUT else method
        return {name: usual[name] | self.strategies.get(name, {})} if name in usual else {}
