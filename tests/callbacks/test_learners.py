import pickle

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from river import compose, linear_model, multiclass, preprocessing
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import ExtraTreeClassifier
from torch.utils.data import DataLoader, TensorDataset

from aoa_lightning.callbacks import SklearnCallback, StreamCallback
from aoa_lightning.callbacks.state import to_tensor
from aoa_lightning.errors import InputError
from aoa_lightning.learners.rivers import river_classifier
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.modules.classifier import MLPClassifier
from aoa_lightning.modules.passthrough import Passthrough
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import quiet_libraries
from aoa_lightning.runs.run import Run
from tests.runs.toy import Blobs

DATA = Blobs()


def fit(folder, callbacks, epochs=2, train=None, build=None):
    run = Run(folder)
    module = run.fit(
        "net",
        build or (lambda: MLPClassifier(**DATA.model_args(), hidden=(8,))),
        train or DATA.train_dataloader(),
        None if train else DATA.val_dataloader(),
        epochs=epochs,
        callbacks=callbacks,
    )
    return module, {curve.removeprefix("net/"): value for curve, _, value in run.history}


def learners():
    pipeline = compose.Pipeline(
        preprocessing.StandardScaler(),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    )
    return [
        SklearnCallback(LogisticRegression()),
        SklearnCallback(ExtraTreeClassifier(), inputs="embedding"),
        StreamCallback(river_classifier("amf"), inputs="embedding"),
        StreamCallback(pipeline),
        StreamCallback(StreamingLDA()),
    ]


def test_learners_learn_and_leave_the_module_alone(tmp_path):
    watched, logged = fit(tmp_path / "a", learners())
    alone, _ = fit(tmp_path / "b", [])
    for callback in learners():
        assert logged[f"learner/{callback.name}/val_accuracy"] > 0.7
    torch.testing.assert_close(watched.state_dict(), alone.state_dict(), rtol=0, atol=0)


def test_a_continued_fit_ends_with_the_same_learners(tmp_path):
    whole, parts = learners(), learners()
    _, expected = fit(tmp_path / "whole", whole, epochs=2)
    fit(tmp_path / "parts", learners(), epochs=1)
    _, logged = fit(tmp_path / "parts", parts, epochs=2)
    assert logged == expected
    assert [parts[2].seen, parts[3].seen] == [150, 75]


def test_learners_come_back_from_a_weights_only_checkpoint(tmp_path):
    fitted = learners()
    module, _ = fit(tmp_path, fitted)
    (path,) = tmp_path.glob("resume/*/model.ckpt")
    torch.load(path, weights_only=True)
    for before, after in zip(fitted, learners(), strict=True):
        x, _ = before.all_rows(module, DATA.test_dataloader())
        np.testing.assert_array_equal(
            after.restore(path).learner.predict(x), before.learner.predict(x)
        )


def test_a_river_state_cannot_call_other_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    state = {"seen": 1, "correct": 1, "river": to_tensor(pickle.dumps(Touch()))}
    with pytest.raises(InputError, match="refused"):
        StreamCallback(river_classifier("ht")).load_state_dict(state)
    assert not (tmp_path / "touched").exists()


def test_a_cut_state_or_one_of_another_kind_gets_one_line():
    callback = StreamCallback(river_classifier("ht"), name="a")
    state = callback.state_dict()
    for end in range(0, len(state["river"]), 7):
        with pytest.raises(InputError, match="damaged"):
            callback.load_state_dict(state | {"river": state["river"][:end]})
    with pytest.raises(InputError, match="another kind"):
        StreamCallback(StreamingLDA(), name="a").load_state_dict(state)


class Constant(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.label_ = y[0]
        return self

    def predict(self, x):
        return np.full(len(x), self.label_)


def test_regressors_clusterers_own_classes_and_missing_values(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 3)).astype("f4")
    columns = {"x": x, "y": np.ones(40, int), "place": 2 * x[:, :2]}
    x[0, 2] = np.nan
    callbacks = [
        SklearnCallback(Ridge(1e-6), target="place"),
        SklearnCallback(KMeans(2)),
        SklearnCallback(Constant()),
    ]
    _, logged = fit(tmp_path, callbacks, 1, Batches(columns, 16), Passthrough)
    assert logged["learner/Ridge/train_error"] < 1e-3
    assert logged["learner/KMeans/train_score"] < 0
    assert logged["learner/Constant/train_accuracy"] == 1


def test_a_plain_trainer_and_data_loader_work():
    class Pairs(Passthrough):
        def validation_step(self, batch, batch_idx):
            pass

    loader = DataLoader(TensorDataset(*DATA.train_dataloader().columns.values()), batch_size=25)
    callbacks = [SklearnCallback(LogisticRegression()), StreamCallback(StreamingLDA())]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    quiet_libraries()
    trainer = Trainer(max_epochs=1, callbacks=[*callbacks], accelerator="cpu", **quiet)
    trainer.fit(Pairs(), loader, loader)
    assert min(trainer.callback_metrics[f"{c.state_key}/val_accuracy"] for c in callbacks) > 0.9


def test_bad_attachments_are_named(tmp_path):
    with pytest.raises(InputError, match="no stream classifier"):
        StreamCallback(linear_model.LinearRegression())
    with pytest.raises(InputError, match="reads 'room'"):
        fit(tmp_path, [SklearnCallback(Ridge(), target="room")])
