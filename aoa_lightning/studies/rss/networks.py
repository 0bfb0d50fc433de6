"""The paper's network under each strategy, over sequences of periods."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import torch

from aoa_lightning.continual.strategy import Columns
from aoa_lightning.io.scans import Period, Scans, heard_access_points
from aoa_lightning.modules.fingerprint import FingerprintRegressor
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.rss.options import (
    FINETUNE,
    JOINT,
    JOINT_DROPOUT,
    REPLAY_DROPOUT,
    SCRATCH,
    Options,
    RehearsalOptions,
    parameters_name,
)
from aoa_lightning.studies.rss.scores import Scores

_PREDICTION_BATCH = 256
_JOINT = (JOINT, JOINT_DROPOUT)
_JOINT_STEPS = 3  # joint training gets up to this many times the steps of the other updates


def train(
    run: Run, name: str, start: FingerprintRegressor, survey: Columns, epochs: int, batch_size: int
) -> FingerprintRegressor:
    """A copy of ``start``, trained on a survey and on whatever its strategies remember."""
    columns = start.training_set(survey)
    whole = not start.automatic_optimization
    batches = Batches(columns, len(columns["x"]) if whole else batch_size, shuffle=not whole)

    def build() -> FingerprintRegressor:
        model = copy.deepcopy(start)
        model.meet(survey)
        model.hparams["decay_steps"] = epochs * len(batches)
        return model

    return run.fit(name, build, batches, epochs=epochs)


def rehearse(
    run: Run,
    name: str,
    old: FingerprintRegressor,
    survey: Columns,
    rehearsal: RehearsalOptions,
    budget: tuple[int, int],
    donor: FingerprintRegressor | None = None,
) -> FingerprintRegressor:
    """Algorithm 3, with (epochs, batch size) for each of its two fits.

    ``donor`` is ``old`` fine-tuned on the survey, if that has been done already.
    """
    if not rehearsal.share:
        donor = old
    elif donor is None:
        donor = train(run, f"{name}/copy", old, survey, *budget)
    torch.manual_seed(run.seed_for(name, "neurons"))
    model = train(run, name, old.rehearsed(donor, **asdict(rehearsal)), survey, *budget)
    model.restrain()
    return model


class Networks:
    """Trains one member for each seed and sequence, side by side, and scores each.

    The sequences must have equally many periods and scans. Each member sees its own order of the
    scans, so seeds differ in first weights, batches, memory and replaced neurons.
    """

    def __init__(
        self, run: Run, name: str, sequences: Sequence[Sequence[Period]], options: Options
    ) -> None:
        self.run, self.name, self.sequences, self.options = run, name, sequences, options
        self.periods, self.members = len(sequences[0]), len(sequences) * options.seeds
        self.access_points = heard_access_points(p.train for own in sequences for p in own)
        self.budget = options.update_epochs, options.batch_size
        self._fresh("check")  # refuses bad settings before any slow work

    def strategy(self, method: str) -> list[Scores]:
        """Each sequence's scores under fine-tuning, training from scratch, or a strategy."""
        specs = self.options.specs(method)
        shares = [spec.get("share", 0) for spec in specs.values()]
        scores = self._empty(1.0 if method in _JOINT else max([0, *shares]))
        first = self.first_with_dropout if method in (REPLAY_DROPOUT, JOINT_DROPOUT) else self.first
        model = first.changed(strategies=specs)
        for index in range(self.periods):
            if index and method == SCRATCH:
                model = self._from_scratch(method, index)
            elif index == 1 and method == FINETUNE:
                model = self.second
            elif index:
                model = self._updated(method, model, index)
            self._score(scores, model, index)
        return scores

    def parameters(self, rehearsal: RehearsalOptions) -> tuple[list[Scores], FingerprintRegressor]:
        """Each sequence's scores under Algorithm 3, and the last network."""
        scores, model = self._empty(0.0), self.first
        for index in range(self.periods):
            if index:
                name = f"{self.name}/{parameters_name(rehearsal.share)}/{index}"
                donor = self.second if index == 1 else None
                survey = self._survey(index)
                model = rehearse(self.run, name, model, survey, rehearsal, self.budget, donor)
            self._score(scores, model, index)
        return scores, model

    @cached_property
    def first(self) -> FingerprintRegressor:
        """Trained on the first period: where the methods start."""
        return self._from_scratch("first", 0)

    @cached_property
    def first_with_dropout(self) -> FingerprintRegressor:
        """Where the methods that hide access points start."""
        return self._from_scratch(REPLAY_DROPOUT, 0, dropout=self.options.dropout)

    @cached_property
    def second(self) -> FingerprintRegressor:
        """`first`, fine-tuned on the second period."""
        return train(self.run, f"{self.name}/second", self.first, self._survey(1), *self.budget)

    def _fresh(self, *keys: object, **changes: Any) -> FingerprintRegressor:
        torch.manual_seed(self.run.seed_for(self.name, *keys))
        settings = asdict(self.options.network) | changes
        return FingerprintRegressor(list(self.access_points), members=self.members, **settings)

    def _from_scratch(self, method: str, index: int, **changes: Any) -> FingerprintRegressor:
        name, model = f"{self.name}/{method}/{index}", self._fresh(method, index, **changes)
        epochs, batch_size = self.options.epochs, self.options.batch_size
        return train(self.run, name, model, self._survey(index), epochs, batch_size)

    def _updated(
        self, method: str, model: FingerprintRegressor, index: int
    ) -> FingerprintRegressor:
        name, (epochs, batch_size) = f"{self.name}/{method}/{index}", self.budget
        if method not in _JOINT:
            model = model.consolidated(self._survey(index - 1), self.run.seed)
            return train(self.run, name, model, self._survey(index), epochs, batch_size)
        # Unlike `continual.Joint`, this leaves the surveys out of every checkpoint.
        surveys = [self._survey(earlier) for earlier in range(index + 1)]
        columns = {key: np.concatenate([survey[key] for survey in surveys]) for key in ("x", "y")}
        if model.automatic_optimization:
            epochs = min(epochs, math.ceil(_JOINT_STEPS * epochs / len(surveys)))
        return train(self.run, name, model, columns, epochs, batch_size)

    def _survey(self, index: int) -> Columns:
        rng = np.random.default_rng(self.run.seed_for(self.name, "order", index))
        scans = [own[index].train.aligned(self.access_points) for own in self.sequences]
        seeds = range(self.options.seeds)
        return _side_by_side([s[rng.permutation(len(s))] for s in scans for _ in seeds])

    def _empty(self, kept: float) -> list[Scores]:
        return [Scores.empty(self.options.seeds, self.periods, kept) for _ in self.sequences]

    @cached_property
    def _tests(self) -> list[Batches]:
        """One sequence's test scans serve all its members without being copied."""
        copies = 1 if len(self.sequences) == 1 else self.options.seeds
        tests = []
        for periods in zip(*self.sequences, strict=True):
            scans = [p.test.aligned(self.access_points) for p in periods for _ in range(copies)]
            levels = scans[0].rss_db if len(scans) == 1 else _side_by_side(scans)["x"]
            tests.append(Batches({"x": levels}, _PREDICTION_BATCH))
        return tests

    def _score(self, scores: list[Scores], model: FingerprintRegressor, learned: int) -> None:
        for tested in range(learned + 1):
            found = self.run.predict(model, self._tests[tested]).numpy()
            by_sequence = found.reshape(len(found), len(scores), -1, 2).transpose(1, 2, 0, 3)
            for own, periods, position_m in zip(scores, self.sequences, by_sequence, strict=True):
                own.record(learned, tested, periods[tested], position_m)


def _side_by_side(members: Sequence[Scans]) -> dict[str, np.ndarray]:
    return {
        "x": np.stack([scans.rss_db for scans in members], axis=1),
        "y": np.stack([scans.position_m for scans in members], axis=1),
    }
