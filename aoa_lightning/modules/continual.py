"""A LightningModule that learns one domain after another."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from aoa_lightning import continual
from aoa_lightning.continual.joint import Joint
from aoa_lightning.continual.replay import Replay
from aoa_lightning.continual.strategy import Batch, Columns, Strategy, evaluating
from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module

LOG_EVERY = 10  # logging costs as much as a small network's step


class ContinualModule(Module):
    """Runs the hooks of any mix of `continual` strategies.

    A subclass has the hyperparameter ``strategies`` and passes it on. It defines ``forward(x)``,
    `losses` and its optimiser. For each domain: train on ``training_set(columns)``, then continue
    from ``consolidated(columns)``.

    Args:
        strategies: Names and options, such as ``{"replay": {"capacity": 500}, "ewc": {}}``.
    """

    classifies = False
    domains_seen: Tensor
    _hparams_initial: Any

    def __init__(self, strategies: continual.Specs | None = None) -> None:
        super().__init__()
        self.strategies = nn.ModuleDict(continual.build(strategies or {}))
        self.register_buffer("domains_seen", torch.tensor(0))

    def losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        """The supervised loss of each sample, ``[B]``."""
        raise NotImplementedError

    def augment(self, batch: Batch) -> Batch:
        """Change a training batch, exemplars included, at random."""
        return batch

    def exemplar_space(self, batch: Batch) -> Tensor:
        """Points ``[B, D]`` that a memory should represent: targets, or a classifier's logits."""
        return self(batch["x"]) if self.classifies else batch["y"].reshape(len(batch["y"]), -1)

    def objective(self, batch: Batch) -> Tensor:
        """The training loss: new rows and exemplars in one forward pass, plus the penalties."""
        size = len(batch["x"])
        batch = batch | {"weight": torch.full([size], 1 / size, device=batch["x"].device)}
        for strategy in self._each():
            batch = strategy.extend(batch)
        batch = self.augment(batch)
        outputs = self(batch["x"])
        loss = (batch["weight"] * self.losses(outputs, batch)).sum()
        return loss + sum(strategy.penalty(self, batch, outputs) for strategy in self._each())

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss = self.objective(batch)
        if (self.global_step + 1) % LOG_EVERY == 0 or index == 0:
            self.log("train_loss", loss, batch_size=len(batch["x"]))
        return loss

    def training_set(self, columns: Columns) -> Columns:
        """The rows to train on, given those of the new domain."""
        for strategy in self._each():
            columns = strategy.training_set(columns)
        return columns

    def consolidated(self, columns: Columns, seed: int = 0) -> Self:
        """A copy whose strategies remember ``columns``, the domain just learned."""
        model = copy.deepcopy(self)
        for strategy in model._each():
            model._consolidate(strategy, columns, seed)
        model.domains_seen += 1
        return model

    def switched(self, strategies: continual.Specs) -> Self:
        """A copy that goes on with other strategies, without the old data.

        Each keeps the state of its namesake. A new one learns its state from the rows that this
        model remembers: a replay memory takes them over, and EWC measures importance on them.
        """
        model = copy.deepcopy(self)
        kept, old = model.remembered(), dict(model.strategies.items())
        donors = [s for s in model._each() if isinstance(s, Replay) and s.exemplars]
        built = continual.build(strategies)
        model.strategies = nn.ModuleDict(built)
        model.hparams["strategies"] = {name: dict(spec or {}) for name, spec in strategies.items()}
        model._hparams_initial = copy.deepcopy(model.hparams)
        for name, strategy in built.items():
            if name in old:
                strategy.load_state_dict(old[name].state_dict())
            elif isinstance(strategy, Replay) and donors:
                strategy.adopt(model, donors[0])
            elif self.domains_seen:
                model._inherit(name, strategy, kept)
            if isinstance(strategy, Replay):
                strategy.trim()
        return model

    def remembered(self) -> Batch:
        """The old rows in the largest memory; empty if no strategy keeps any."""
        memories = [s.exemplars for s in self._each() if isinstance(s, Replay)]
        memories += [s.state for s in self._each() if isinstance(s, Joint)]
        rows = max(filter(None, memories), key=lambda memory: len(memory["x"]), default={})
        return {name: column for name, column in rows.items() if name != "stored_outputs"}

    def _inherit(self, name: str, strategy: Strategy, kept: Batch) -> None:
        if strategy.needs_samples and not kept:
            raise InputError(
                f"{name} needs old samples, and this model keeps none; use distillation, or start "
                f"from a model trained with replay or {name}"
            )
        self._consolidate(strategy, kept, seed=0)

    def _consolidate(self, strategy: Strategy, columns: Columns, seed: int) -> None:
        generator = torch.Generator().manual_seed((1009 * seed + int(self.domains_seen)) % 2**32)
        with evaluating(self):
            strategy.consolidate(self, columns, generator)

    def _each(self) -> list[Strategy]:
        return [layer for layer in self.strategies.values() if isinstance(layer, Strategy)]
