from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from aoa_lightning.errors import InputError
from aoa_lightning.learners.rivers import RiverLearner, RiverName, river_classifier
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.studies.stream.passes import stored_bytes


def blobs(count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=count)
    return 6 * np.eye(3, 5)[y] + rng.normal(size=(count, 5)), y


def teach(learner, x, y):
    for row, label in zip(x, y.tolist(), strict=True):
        learner.learn_one(row, label)
    return learner


@pytest.mark.parametrize("name", ["lda", *get_args(RiverName)])
def test_the_contract(name):
    learner = StreamingLDA() if name == "lda" else RiverLearner(river_classifier(name))
    x, y = blobs(120)
    x[::7, 4], x[::11, 3] = np.nan, np.inf
    assert learner.predict_proba_one(x[1]) == {}
    teach(learner, x[:80], y[:80])
    assert np.mean(learner.predict(x[80:]) == y[80:]) > 0.85
    assert sum(learner.predict_proba_one(np.full(5, np.nan)).values()) == pytest.approx(1)
    if name != "lda":
        twin = teach(learner.loads(learner.dumps()), x[80:], y[80:])
        expected = teach(learner, x[80:], y[80:]).predict_proba_one(x[0])
        assert twin.predict_proba_one(x[0]) == expected


@pytest.mark.parametrize("centres", [0, 6])
def test_the_kernels_give_the_stated_gaussians(centres):
    learner, x = StreamingLDA(centres=centres).fit(*blobs(150)), 3 * blobs(20, 1)[0][:, ::-1]
    scores = []
    for label in learner.classes_:
        points, counts = (a[learner.index_[label]] for a in (learner.points_, learner.counts_))
        offsets, weights = points[1:] - points[0], 2 * counts[1:] / (counts[1:].sum() + 4)
        covariance = np.linalg.inv(learner.precision_) + offsets.T * weights @ offsets
        squares = np.sum((x - points[0]) @ np.linalg.inv(covariance) * (x - points[0]), axis=1)
        scores.append(-0.5 * (squares + 0.5 * np.linalg.slogdet(covariance)[1]))
    expected = softmax(np.transpose(scores) / (np.sqrt(5) / 2), axis=1)
    np.testing.assert_allclose(learner.predict_proba(x), expected, rtol=1e-6)


def test_the_shared_covariance_is_the_shrunk_pooled_one():
    x, y = blobs(4000)
    mixing = np.random.default_rng(1).normal(size=(5, 5))
    learner = StreamingLDA(shrinkage=0.3, horizon=10**6).fit(x @ mixing, y)
    pooled = mixing.T @ mixing
    expected = 0.7 * pooled + 0.3 * np.diag(np.diag(pooled))
    np.testing.assert_allclose(np.linalg.inv(learner.precision_), expected, rtol=0.1, atol=0.2)


def test_memory_is_flat():
    learner = StreamingLDA().fit(*blobs(500))
    early = stored_bytes(learner)
    assert stored_bytes(learner.partial_fit(*blobs(5000, 1))) == early


def test_a_stored_learner_continues_alike(tmp_path):
    learner = StreamingLDA().fit(*blobs(50))
    save_estimator(tmp_path / "a.npz", learner)
    twin, (x, y) = load_estimator(tmp_path / "a.npz")[0], blobs(200, 1)
    np.testing.assert_array_equal(*(m.partial_fit(x, y).predict_proba(x) for m in (learner, twin)))


VALUES = st.floats(-1e6, 1e6, width=32) | st.sampled_from([np.nan, np.inf])


@given(arrays(np.float32, (30, 3), elements=VALUES), arrays(int, 30, elements=st.integers(0, 3)))
def test_any_stream_gives_probabilities(x, y):
    x = np.vstack([x[:-1], np.ones(3)])  # one row, at least, can be learned
    np.testing.assert_allclose(StreamingLDA(centres=3).fit(x, y).predict_proba(x).sum(1), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StreamingLDA(shrinkage=0).fit(*blobs(5)), "shrinkage"),
        (lambda: StreamingLDA().fit(*blobs(5)).predict(np.ones((1, 4))), "takes 5 features"),
        (lambda: StreamingLDA().fit(np.ones((1, 5000)), [0]), "4096"),
        (lambda: StreamingLDA().fit(np.ones((2, 3)), [0]), "labels"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_row_with_no_valid_value_is_not_learned():
    x, y = blobs(60)
    blank = StreamingLDA().fit(np.full((20, 5), np.nan), y[:20]).partial_fit(x, y)
    np.testing.assert_array_equal(blank.predict_proba(x), StreamingLDA().fit(x, y).predict_proba(x))
