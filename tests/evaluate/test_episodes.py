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
