from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.datasets import load_iris, make_circles, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from aoa_lightning.errors import InputError
from aoa_lightning.learners.mrc import CMRC, MRC
from aoa_lightning.learners.mrc.losses import LOSSES
from aoa_lightning.learners.store import load_estimator, save_estimator

EVERY = pytest.mark.parametrize(
    ("kind", "loss"), [(kind, loss) for kind in (MRC, CMRC) for loss in ("0-1", "log")]
)


def blobs(classes, samples=60):
    x, y = make_classification(
        samples, 4, n_informative=4, n_redundant=0, n_classes=classes, random_state=1
    )
    return scale(x), y


@EVERY
@pytest.mark.parametrize("phi", ["linear", "fourier"])
def test_passes_check_estimator(kind, loss, phi):
    check_estimator(kind(loss=loss, phi=phi, n_components=40, tol=0.01), on_skip=None)


def test_iris_has_the_known_optimum():
    x, y = load_iris(return_X_y=True)
    model = MRC().fit(scale(x), y)
    assert round(model.objective_, 4) == 0.4191
    assert model.score(scale(x), y) == pytest.approx(2 / 3, abs=0.01)


@given(arrays(float, st.tuples(st.integers(2, 6), st.just(3)), elements=st.floats(-5, 5)))
def test_zero_one_potential_is_the_maximum_over_label_sets(scores):
    labels = range(len(scores))
    sets = [list(chosen) for size in labels for chosen in combinations(labels, size + 1)]
    expected = 1 + np.max([(scores[chosen].sum(0) - 1) / len(chosen) for chosen in sets], axis=0)
    np.testing.assert_allclose(LOSSES["0-1"].potential(scores), expected, atol=1e-9)
    rule = np.maximum(scores + 1 - expected, 0)
    np.testing.assert_allclose(LOSSES["0-1"].probabilities(scores), rule, atol=1e-9)


@pytest.mark.parametrize("kind", [MRC, CMRC])
@pytest.mark.parametrize(("classes", "one_hot"), [(2, False), (2, True), (4, True)])
def test_admm_reaches_the_linear_programme(kind, classes, one_hot):
    x, y = blobs(classes)
    exact = kind(one_hot=one_hot).fit(x, y)
    iterated = kind(one_hot=one_hot, tol=1e-4).fit(x, y)
    assert exact.gap_ == 0 < iterated.gap_
    assert exact.objective_ - 1e-9 <= iterated.objective_ < exact.objective_ + 1e-3


@pytest.mark.parametrize("kind", [MRC, CMRC])
def test_log_loss_reaches_a_general_solver_on_the_stated_objective(kind):
    x, y = blobs(3, 30)
    psi = np.c_[np.ones(30), x]
    phi = (np.eye(3)[y][:, :, None] * psi[:, None]).reshape(30, -1)
    tau, lam = phi.mean(0), 0.3 * phi.std(0) / np.sqrt(30)

    def slack(v):
        potential = logsumexp(psi @ (v[:15] - v[15:30]).reshape(3, 5).T, axis=1)
        return v[30] - (potential if kind is MRC else potential.mean(keepdims=True))

    reference = minimize(
        lambda v: v @ np.r_[lam - tau, lam + tau, 1],
        np.r_[np.zeros(30), 2],
        bounds=[(0, None)] * 31,
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-9, "maxiter": 500},
    )
    assert kind(loss="log").fit(x, y).objective_ == pytest.approx(reference.fun, abs=1e-4)


@EVERY
@pytest.mark.parametrize("samples", [40, 400])
def test_fourier_features_separate_rings_and_survive_storage(kind, loss, samples, tmp_path):
    x, y = make_circles(samples + 100, noise=0.05, factor=0.4, random_state=0)
    names = np.array(["out", "in"])[y]
    model = kind(loss=loss, phi="fourier", n_components=200).fit(x[100:], names[100:])
    assert model.score(x[:100], names[:100]) > 0.95
    save_estimator(tmp_path / "m.npz", model)
    loaded, _ = load_estimator(tmp_path / "m.npz")
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))


def test_constant_features_give_the_majority_class():
    y = np.arange(40) % 4 == 0
    for phi in ("linear", "fourier"):
        assert not CMRC(loss="log", phi=phi).fit(np.zeros((40, 3)), y).predict([[0, 0, 0]])[0]


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MRC(phi="fourier", max_iter=2).fit(*blobs(3))


@pytest.mark.parametrize(
    "options",
    [{"loss": "hinge"}, {"phi": "relu"}, {"s": -1}, {"n_components": 0}, {"sigma": np.nan}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"option {next(iter(options))}"):
        MRC(**options).fit(*blobs(2))


def test_mrcpy_is_refused_where_it_is_wrong_or_absent(monkeypatch):
    with pytest.raises(InputError, match="wrongly for more than two classes"):
        MRC(solver="mrcpy").fit(*blobs(3))
    monkeypatch.setattr("aoa_lightning.learners.mrc.peer.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"install '\.\[mrcpy\]"):
        CMRC(solver="mrcpy").fit(*blobs(3))
