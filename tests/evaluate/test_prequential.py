import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate import prequential
from aoa_lightning.evaluate.prequential import Feedback, Prequential
from aoa_lightning.evaluate.stream_order import interleave, progress_along


class Diary:
    """Answers 0 with a fixed confidence, and notes each call."""

    def __init__(self, confidence=1.0):
        self.confidence, self.calls = confidence, []

    def learn_one(self, x, y):
        self.calls.append(f"L{x[0]}")

    def predict_proba_one(self, x):
        self.calls.append(f"P{x[0]}")
        return {0: self.confidence}


def walk(learner, y, **feedback):
    x, walker = np.arange(len(y))[:, None], Prequential(learner, len(y), Feedback(**feedback), 0)
    for t in range(len(y)):
        walker.step(x, np.array(y), t)
    return " ".join(learner.calls), walker.figures()


def test_a_window_is_scored_before_it_is_learned():
    calls, figures = walk(Diary(), [0, 0, 1, 0], warmup=0.25)
    assert calls == "P0 L0 P1 L1 P2 L2 P3 L3"
    assert (figures["warmup_accuracy"], figures["accuracy"]) == (1, 2 / 3)


def test_delayed_and_missing_labels():
    assert walk(Diary(), [0] * 5, warmup=0.2, delay=2)[0] == "P0 L0 P1 P2 P3 L1 P4 L2"
    assert walk(Diary(), [0] * 1000, missing=0.5)[0].count("L") == pytest.approx(550, abs=50)


def test_the_gate_scores_all_and_learns_an_unseen_class():
    calls, figures = walk(Diary(0.4), [0, 0, 1, 1], warmup=0.25, gate=0.5)
    assert calls == "P0 L0 P1 P2 L2 P3"
    assert (figures["acceptance_rate"], figures["accuracy"]) == (0, 1 / 3)


def test_the_forgetting_measures():
    frozen = np.random.default_rng(0).random(20000) < 0.8
    assert prequential.forgetting_rate(frozen) == pytest.approx(0.16, abs=0.01)
    assert prequential.episode_forgetting(np.array([1, 0.5]), np.array([0.5, 1])) == 0.25


@pytest.mark.parametrize("bad", [{"warmup": 1}, {"gate": 2}, {"delay": -1}, {"missing": np.nan}])
def test_bad_feedback(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Feedback(**bad)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(0, 99))
def test_interleaving_keeps_each_track_in_time_order(labels, seed):
    labels = np.array(labels)
    order = interleave(labels, seed)
    for label in set(labels):
        own = np.flatnonzero(labels == label)
        assert order[labels[order] == label].tolist() == own.tolist()
        np.testing.assert_allclose(progress_along(labels)[own], np.arange(len(own)) / len(own))


def test_interleaving_hides_the_label():
    labels = np.arange(10).repeat(200)
    assert prequential.repeat_last_accuracy(labels) > 0.99
    assert prequential.repeat_last_accuracy(labels[interleave(labels, 0)]) < 0.13
