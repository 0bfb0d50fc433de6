import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from aoa_lightning.errors import InputError
from aoa_lightning.io.arrays import save_arrays
from aoa_lightning.learners.store import load_estimator, save_estimator

X = np.random.default_rng(0).normal(size=(90, 4))
Y = X[:, :3].argmax(1)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(algorithm="kd_tree"),
        KNeighborsClassifier(algorithm="ball_tree"),
        SVC(),
        GaussianMixture(2),
        RandomForestClassifier(3),
        GradientBoostingClassifier(n_estimators=3),
        make_pipeline(StandardScaler(), XGBClassifier(n_estimators=3, n_jobs=1)),
        LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_loaded_estimator_predicts_the_same(estimator, tmp_path):
    save_estimator(tmp_path / "m.npz", {"model": estimator.fit(X, Y)}, {"note": 1})
    loaded, meta = load_estimator(tmp_path / "m.npz")
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    np.testing.assert_allclose(getattr(loaded["model"], method)(X), getattr(estimator, method)(X))
    assert meta == {"note": 1}


def test_a_linear_model_is_plain_arrays_with_the_librarys_version(tmp_path):
    save_estimator(
        tmp_path / "m.npz", make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
    )
    text = str(np.load(tmp_path / "m.npz")["meta"])
    assert "skops" not in text
    assert "sklearn" in json.loads(text)["versions"]


def test_a_model_from_a_newer_library_is_announced(tmp_path):
    stored = {"estimator": 1, "versions": {"sklearn": "9.1.0"}, "meta": {}}
    save_arrays(tmp_path / "m.npz", {}, stored)
    with pytest.warns(UserWarning, match="written with sklearn 9.1.0"):
        load_estimator(tmp_path / "m.npz")


def test_other_classes_are_neither_saved_nor_loaded(tmp_path):
    class Mine(BaseEstimator):
        pass

    with pytest.raises(InputError, match="Mine cannot be stored"):
        save_estimator(tmp_path / "m.npz", make_pipeline(Mine()))
    tree = ["object", "argparse", "Namespace", ["dict", []]]
    save_arrays(tmp_path / "m.npz", {}, {"estimator": tree, "versions": {}, "meta": {}})
    with pytest.raises(InputError, match="not an estimator"):
        load_estimator(tmp_path / "m.npz")
