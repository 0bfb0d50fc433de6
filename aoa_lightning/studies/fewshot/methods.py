"""The compared embeddings, and how one trial trains and scores them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from aoa_lightning.evaluate.episodes import episodic_accuracy, most_shots
from aoa_lightning.modules.protonet import AS_PUBLISHED, ProtoNet
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.run import Run
from aoa_lightning.studies._online.data import BLOCKED, Trial
from aoa_lightning.studies.fewshot.options import Options

EPOCH_EPISODES = 100


@dataclass(frozen=True)
class Method:
    """A ProtoNet with these settings, on this kind of features."""

    name: str
    kind: str
    settings: dict[str, Any]


def methods(kind: str, options: Options) -> list[Method]:
    """Ours, then the paper's on each of its angles, then the paper's on our features."""
    published = AS_PUBLISHED | {"ways": options.ways}
    kinds = dict.fromkeys([*options.angles, kind])
    papers = [Method(f"paper's ProtoNet, {other}", other, published) for other in kinds]
    return [Method(f"our ProtoNet, {kind}", kind, {}), *papers]


def train(
    run: Run, name: str, trial: Trial, method: Method, rows: np.ndarray, epochs: int
) -> ProtoNet:
    """Meta-train on these rows' tracks. Each batch is the cue for an episode of all the rows."""
    table = trial.table[rows]
    x, region = table.x(method.kind), np.unique(table.region, return_inverse=True)[1]
    pool = {"x": x, "y": table.y(table.tracks), "region": region}
    build = partial(ProtoNet, x.shape[1], table.tracks, **method.settings)
    clock = Batches(pool, max(1, round(len(x) / EPOCH_EPISODES)), shuffle=True)
    return run.fit(f"{name} {trial.name}", build, clock, epochs=epochs, independent=True)


def embedding(module: ProtoNet, trial: Trial, kind: str) -> np.ndarray:
    return module.embed_fixed(torch.from_numpy(trial.table.x(kind))).numpy()


def support_rows(trial: Trial) -> np.ndarray:
    """Blocks that are neither trained on nor next to a query. The paper uses the test rows."""
    return trial.split.val if trial.protocol == BLOCKED else trial.split.test


def possible_shots(trial: Trial) -> int:
    return most_shots(trial.y, support_rows(trial), trial.split.test)


def region_pools(trial: Trial, ways: int) -> list[np.ndarray]:
    """Labels by region, since telling LoS from NLoS is easy; all labels if regions are small."""
    pools = [np.unique(trial.y[trial.table.region == r]) for r in np.unique(trial.table.region)]
    return pools if min(map(len, pools)) >= ways else [np.unique(trial.y)]


def accuracy(
    trial: Trial, z: np.ndarray, pools: list[np.ndarray], shots: int, options: Options
) -> float:
    """Every method meets the same episodes."""
    rows, shape = (support_rows(trial), trial.split.test), (options.ways, shots)
    return episodic_accuracy(z, trial.y, *rows, pools, shape, options.episodes, trial.seed)
