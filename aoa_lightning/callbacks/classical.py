"""Any scikit-learn estimator as a Lightning callback."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from aoa_lightning.callbacks.base import Inputs, LearnerCallback, validates
from aoa_lightning.callbacks.state import pack_estimator, unpack_estimator
from aoa_lightning.errors import InputError


class SklearnCallback(LearnerCallback):
    """Fits an estimator on all training rows, and scores it on the validation and test rows.

    On features it is fitted once. On the embedding it is fitted again as the module trains, and a
    last time on the module's final weights. ``learner`` is the fitted estimator.

    Args:
        estimator: A classifier, a regressor or any other estimator. It is cloned, and an unset
            random_state becomes 0.
        inputs: Learn from the batches' features, or from module.embed(batch).
        name: Its name in the logs. By default, the estimator's class.
        every_n_epochs: Epochs between fits on the embedding; 0 fits at the end only.
        features: The batches' key for the features.
        target: The batches' key for the labels or values.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        inputs: Inputs = "features",
        name: str | None = None,
        every_n_epochs: int = 10,
        features: str = "x",
        target: str = "y",
    ) -> None:
        suffix = "-embedding" if inputs == "embedding" else ""
        super().__init__(name or type(estimator).__name__ + suffix, inputs, features, target)
        if every_n_epochs < 0:
            raise InputError(f"every_n_epochs must be 0 or more, not {every_n_epochs}")
        self.estimator, self.every_n_epochs = estimator, every_n_epochs
        self.learner: Any = None
        self._fill = np.zeros(0, np.float32)
        self._state: dict[str, Any] = {}

    @property
    def trained(self) -> bool:
        return self.learner is not None

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        """Fit a fresh clone. A missing value becomes its feature's training mean."""
        present = np.isfinite(x)
        self._fill = (np.where(present, x, 0).sum(0) / present.sum(0).clip(1)).astype(np.float32)
        learner = clone(self.estimator)
        unset = [k for k, v in learner.get_params().items() if "random_state" in k and v is None]
        try:
            self.learner = learner.set_params(**dict.fromkeys(unset, 0)).fit(self._filled(x), y)
        except ValueError as error:
            raise InputError(f"learner {self.name} cannot be fitted: {error}") from error
        self._state = {}

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The estimator's answers for rows [n, width]."""
        return self.learner.predict(self._filled(x))

    def score(self, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """Accuracy, mean Euclidean error, or else the estimator's own score if it has one."""
        if is_classifier(self.learner):
            return {"accuracy": float(np.mean(self.predict(x) == y))}
        if is_regressor(self.learner):
            misses = self.predict(x).reshape(len(y), -1) - y.reshape(len(y), -1)
            return {"error": float(np.linalg.norm(misses, axis=1).mean())}
        if hasattr(self.learner, "score"):
            return {"score": float(self.learner.score(self._filled(x), y))}
        return {}

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "fit":
            if trainer.sanity_checking or not self._due(trainer.current_epoch):
                return
            self.fit(*self.all_rows(pl_module, trainer.train_dataloader))
        self._log(pl_module, self._scores(pl_module, trainer.val_dataloaders, "val"))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        x, y = self.all_rows(pl_module, trainer.train_dataloader)
        if self.inputs == "embedding" or not self.trained:
            self.fit(x, y)
        figures = {f"train_{metric}": value for metric, value in self.score(x, y).items()}
        if validates(trainer):
            figures |= self._scores(pl_module, trainer.val_dataloaders, "val")
        self._log_last(trainer, figures)

    def state_dict(self) -> dict[str, Any]:
        if self.trained and not self._state:
            self._state = {"fill": torch.from_numpy(self._fill)}
            with suppress(InputError):  # a class that needs pickle is fitted again on resuming
                self._state["learner"] = pack_estimator(self.learner)
        return self._state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "learner" in state_dict:
            self._state, self._fill = state_dict, state_dict["fill"].cpu().numpy()
            self.learner = unpack_estimator(state_dict["learner"])

    def _due(self, epoch: int) -> bool:
        if self.inputs == "features":
            return not self.trained
        return self.every_n_epochs > 0 and epoch % self.every_n_epochs == 0

    def _filled(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(x), x, self._fill)
