import numpy as np
import optuna
import pytest

from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.learners.classifiers import PAPER_BEST, SPACES, Classifier, suggest
from aoa_lightning.learners.confidence import fit_power, sharpened
from aoa_lightning.learners.hierarchy import Hierarchy
from aoa_lightning.learners.novelty import Novelty
from aoa_lightning.learners.stacking import Stacking
from aoa_lightning.learners.store import load_estimator, save_estimator

pytestmark = pytest.mark.filterwarnings("error")
TRACKS = np.repeat(["1", "2", "3", "10", "11"], 48)
REGIONS = {"1": "NLoS", "2": "NLoS", "3": "NLoS", "10": "LoS", "11": "LoS"}
FOLDS = group_folds(np.arange(240) // 8, 3, TRACKS)


def blobs(seed):
    return 7 * np.repeat(np.eye(5), 48, axis=0) + np.random.default_rng(seed).normal(size=(240, 5))


@pytest.mark.parametrize("name", [*SPACES, "stacking"])
def test_each_classifier_learns_despite_nan_and_survives_storage(tmp_path, name):
    x, new = blobs(0), blobs(1)
    x[::40, 0] = new[0, 4] = np.nan
    small = {"n_estimators": 15} if "boost" in name or name in ("random_forest", "lightgbm") else {}
    stack = Stacking([Classifier("svm"), Classifier("knn")])
    fitted = Hierarchy(REGIONS, stack if name == "stacking" else Classifier(name, small))
    save_estimator(tmp_path / "m.npz", fitted.fit(x, TRACKS, FOLDS))
    predicted, probability = load_estimator(tmp_path / "m.npz")[0].locate(new)
    assert np.mean(predicted == TRACKS) > 0.93
    np.testing.assert_allclose(probability.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(probability, fitted.predict_proba(new))


@pytest.mark.parametrize("name", SPACES)
def test_draws_from_each_space_can_be_fitted(name):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    if name in PAPER_BEST:
        study.enqueue_trial(PAPER_BEST[name])
    for _ in range(8):
        params = suggest(name, study.ask())
        if "n_estimators" in params:
            params["n_estimators"] = 2
        fitted = Classifier(name, params).fit(blobs(0)[::10], TRACKS[::10])
        assert fitted.predict_proba(blobs(1)).shape == (240, 5)


@pytest.mark.parametrize("regions", [None, REGIONS | {"11": "alone"}])
def test_one_region_and_a_region_of_one_track_work(regions):
    assert Hierarchy(regions).fit(blobs(0), TRACKS).score(blobs(1), TRACKS) > 0.95


def test_empty_windows_do_not_teach_their_track_the_median():
    x, y = np.repeat([-20.0, 10, 40], [10, 3, 10])[:, None], np.repeat(list("abc"), [10, 3, 10])
    x, y = np.vstack([x, np.full((9, 1), np.nan)]), np.append(y, ["a"] * 9)
    assert Classifier("random_forest").fit(x, y).predict(np.array([[10.0]])) == "b"


def test_novelty_flags_strangers_and_empty_windows_only():
    novelty = Novelty().fit(blobs(0), TRACKS, FOLDS)
    assert novelty.predict(blobs(1)).mean() < 0.1
    assert novelty.predict(-blobs(1)).mean() > 0.95
    assert novelty.predict(np.full((1, 5), np.nan)).all()


def test_novelty_judges_each_track_by_its_own_spread():
    spread = np.where(TRACKS == "1", 0.02, 1.0)[:, None]
    centres = 7 * np.repeat(np.eye(5), 48, axis=0)
    known, again = (centres + spread * (blobs(seed) - centres) for seed in (0, 1))
    novelty = Novelty().fit(known, TRACKS, FOLDS)
    assert novelty.predict(again).mean() < 0.1
    assert novelty.predict(again[:48] + 0.3).all()


def test_overconfident_probabilities_are_calibrated():
    stated = np.tile([0.99, 0.01], (1000, 1))
    is_true = np.eye(2, dtype=bool)[(np.arange(1000) >= 700).astype(int)]
    assert sharpened(stated, fit_power(stated, is_true))[0, 0] == pytest.approx(0.7, abs=0.01)
