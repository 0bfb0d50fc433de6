"""ProtoNet on a stream of episodes, each seen once."""

import math
import time

import numpy as np
import torch
from torch import Tensor

from aoa_lightning.evaluate.prequential import episode_forgetting
from aoa_lightning.modules.protonet import ProtoNet
from aoa_lightning.networks.prototypes import episode_scores

_HORIZON_ROWS = 20  # older embeddings fade from a prototype, because the embedding moves
_PROBES = 128  # scoring all earlier episodes after each one would take quadratic time


class ContinualProtoNet:
    """Scores each episode, takes one gradient step on it, and updates its classes' prototypes.

    It can be pickled between steps.

    Args:
        module: A ProtoNet whose ``shots`` are those of the episodes.
        x: The episodes in order, [episodes, ways, shots + queries, features].
        y: Their classes, [episodes, ways].
        seed: Of dropout and augmentation.

    Attributes:
        online: Each episode's accuracy before it was learned.
        forgetting: Eq. 16 for each episode after the first. In a stream of more than 128 episodes
            it is measured on that many, evenly spaced.
    """

    def __init__(self, module: ProtoNet, x: Tensor, y: Tensor, seed: int = 0) -> None:
        self.module, self.x, self.y, self.seed = module.train(), x, y, seed
        first = x[: max(1, len(x) // 10)]  # the scaler sees the start of the stream, and no label
        module.prepare_once({"x": first.flatten(0, 2)})
        self.optimizer = module.configure_optimizers()
        self.counts = torch.zeros(len(module.prototypes))
        self.online: list[float] = []
        self.forgetting: list[float] = []
        self.predict_s = self.update_s = 0.0
        self._earlier = np.zeros(0)

    def step(self, episode: int) -> None:
        """Learn the episode with this index. Call it for each in turn."""
        torch.default_generator.manual_seed(self.seed + episode)
        start = time.perf_counter()
        self.online.append(float(self._accuracies(self.x[episode : episode + 1])[0]))
        scored = time.perf_counter()
        self._learn(self.x[episode], self.y[episode])
        self.predict_s += scored - start
        self.update_s += time.perf_counter() - scored
        after = self._accuracies(self.x[: episode + 1 : math.ceil(len(self.x) / _PROBES)])
        if episode:
            self.forgetting.append(episode_forgetting(self._earlier, after[: len(self._earlier)]))
        self._earlier = after

    def _learn(self, x: Tensor, y: Tensor) -> None:
        self.module.episode_loss(x).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        size = x.shape[1]
        means = self.module.embed_fixed(x.flatten(0, 1)).view(len(y), size, -1).mean(1)
        self.counts[y] = (self.counts[y] + size).clamp(max=max(_HORIZON_ROWS, size))
        prototypes = self.module.prototypes
        prototypes[y] = prototypes[y].lerp(means, size / self.counts[y, None])

    def _accuracies(self, x: Tensor) -> np.ndarray:
        z = self.module.embed_fixed(x.flatten(0, 2)).view(*x.shape[:3], -1)
        scores, labels = episode_scores(z, self.module.hparams["shots"])
        return (scores.argmax(-1) == labels).double().mean(-1).numpy()
