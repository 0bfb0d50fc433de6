"""Any River classifier, or our stream learner, as a Lightning callback."""

import copy
from typing import Any

import numpy as np
import river.base
from lightning.pytorch import LightningModule, Trainer
from sklearn.base import BaseEstimator

from aoa_lightning.callbacks import state
from aoa_lightning.callbacks.base import Inputs, LearnerCallback, gathered, validates
from aoa_lightning.errors import InputError
from aoa_lightning.learners.rivers import RiverLearner


class StreamCallback(LearnerCallback):
    """Predicts each training row, then learns it. ``learner`` takes rows as arrays.

    Args:
        learner: A River classifier or pipeline, or a StreamingLDA. It is copied, and an unset
            seed becomes 0.
        inputs: Learn from the batches' features, or from module.embed(batch).
        name: Its name in the logs. By default, the learner's class.
        passes: Learn during this many first epochs. By default one on features, which do not
            change, and all on the embedding.
        features: The batches' key for the features.
        target: The batches' key for the labels.
    """

    def __init__(
        self,
        learner: river.base.Estimator | BaseEstimator,
        inputs: Inputs = "features",
        name: str | None = None,
        passes: int | None = None,
        features: str = "x",
        target: str = "y",
    ) -> None:
        suffix = "-embedding" if inputs == "embedding" else ""
        super().__init__(name or type(learner).__name__ + suffix, inputs, features, target)
        if not hasattr(learner, "predict_proba_one"):
            raise InputError(
                f"{type(learner).__name__} is no stream classifier; see SklearnCallback"
            )
        if passes is not None and passes < 1:
            raise InputError(f"passes must be at least 1, not {passes}")
        self.passes = passes or (1 if inputs == "features" else np.inf)
        self.learner: Any = copy.deepcopy(learner)
        if isinstance(learner, river.base.Estimator):
            unseeded = learner._get_params().get("seed", 0) is None
            model: Any = learner.clone({"seed": 0}) if unseeded else self.learner
            self.learner = RiverLearner(model)
        self.seen = self.correct = 0
        self._packed: dict[str, Any] = {}

    @property
    def trained(self) -> bool:
        return self.seen > 0

    def score(self, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        return {"accuracy": float(np.mean(self.learner.predict(x) == y))}

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if trainer.current_epoch >= self.passes:
            return
        x, y = gathered(self.rows(pl_module, batch))
        if y.ndim != 1 or y.dtype.kind == "f":
            raise InputError(f"learner {self.name} classifies, but {self.target!r} holds no labels")
        for row, label in zip(x, y.tolist(), strict=True):
            votes = self.learner.predict_proba_one(row)
            self.correct += max(votes, key=votes.get, default=None) == label
            self.learner.learn_one(row, label)
        self.seen += len(y)
        self._packed = {}

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        learning = trainer.current_epoch < self.passes and not trainer.sanity_checking
        if learning or trainer.state.fn != "fit":
            figures = self._scores(pl_module, trainer.val_dataloaders, "val")
            self._log(pl_module, figures | {"online_accuracy": self.correct / self.seen})

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.trained:
            figures = {"online_accuracy": self.correct / self.seen}
            if validates(trainer):
                figures |= self._scores(pl_module, trainer.val_dataloaders, "val")
            self._log_last(trainer, figures)

    def state_dict(self) -> dict[str, Any]:
        if not self._packed and isinstance(self.learner, RiverLearner):
            self._packed = {"river": state.to_tensor(self.learner.dumps())}
        elif not self._packed:
            self._packed = {"learner": state.pack_estimator(self.learner)}
        return {"seen": self.seen, "correct": self.correct, **self._packed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if ("river" in state_dict) != isinstance(self.learner, RiverLearner):
            raise InputError(f"the saved learner {self.name} is of another kind; use another name")
        self.seen, self.correct, self._packed = state_dict["seen"], state_dict["correct"], {}
        if "river" in state_dict:
            self.learner = self.learner.loads(state.to_bytes(state_dict["river"]))
        else:
            self.learner = state.unpack_estimator(state_dict["learner"])
