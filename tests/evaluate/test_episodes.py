import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.episodes import deal_episodes, episodic_accuracy, most_shots

Y = np.arange(5).repeat(6)
ROWS, POOLS = np.arange(30), [np.arange(5)]


def test_a_support_row_is_never_a_query():
    distinct = np.eye(30)  # only a row itself is nearer than any other
    assert episodic_accuracy(distinct, Y, ROWS, ROWS, POOLS, (3, 1), 50, 0) == pytest.approx(1 / 3)
    assert episodic_accuracy(np.eye(5)[Y], Y, ROWS, ROWS, POOLS, (3, 5), 50, 0) == pytest.approx(1)


def test_too_many_shots():
    assert (most_shots(Y, ROWS, ROWS), most_shots(Y, ROWS[::2], ROWS[1::2])) == (5, 3)
    with pytest.raises(InputError, match="too few for 6 shots"):
        episodic_accuracy(np.eye(30), Y, ROWS, ROWS, POOLS, (3, 6), 1, 0)


@given(st.lists(st.integers(0, 4), max_size=60), st.integers(2, 3), st.integers(1, 4))
def test_dealt_episodes_reuse_no_row(labels, ways, size):
    y = np.array(labels, int)
    episodes = deal_episodes(y, ways, size, 0)
    assert len(set(episodes.flat)) == episodes.size
    for episode in y[episodes]:
        assert (episode == episode[:, :1]).all()
        assert len(set(episode[:, 0])) == ways


def test_the_accuracy_is_that_of_the_nearest_mean_in_each_pool():
    y = np.arange(4).repeat(40)
    z = np.array([0.0, 2, 50, 150])[y, None] + np.random.default_rng(0).normal(size=(160, 1))
    support, query = np.arange(0, 160, 2), np.arange(1, 160, 2)
    means = z[support].reshape(4, 20).mean(1)
    right = np.abs(z[query] - means).argmin(1) == y[query]
    pools = [np.array([0, 1]), np.array([2, 3])]
    accuracy = episodic_accuracy(z, y, support, query, pools, (3, 20), 2000, 0)
    assert accuracy == pytest.approx(right.mean(), abs=0.005)
    assert right.mean() < 0.97


@pytest.mark.parametrize("seed", range(10))
def test_scarce_episodes_reach_every_class(seed):
    y = np.arange(10).repeat([2, 2, 2, 2, 2, 2, 2, 2, 6, 6])
    assert set(y[deal_episodes(y, 3, 2, seed)].flat) == set(range(10))
