from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.runs import ranks
from aoa_lightning.runs.batches import Batches


def rows(batches):
    return [batch["x"].tolist() for batch in batches]


@given(st.integers(8, 90), st.integers(8, 40), st.integers(1, 4))
def test_ranks_take_equally_many_steps_and_each_sample_once(count, batch_size, world):
    shares = []
    for rank in range(world):
        with mock.patch.multiple(ranks, rank=lambda rank=rank: rank, count=lambda: world):
            batches = Batches({"x": np.arange(count)}, batch_size, shuffle=True)
            batches.distribute(torch.device("cpu"))
            shares.append(rows(batches))
            assert len(shares[-1]) == len(batches) == len(shares[0])
    seen = [row for share in shares for batch in share for row in batch]
    assert sorted(seen) == list(range(count))


@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 5))
def test_seeking_gives_the_rest_of_that_epoch(count, batch_size, step):
    batches = Batches({"x": np.arange(count)}, batch_size, shuffle=True)
    _, second = rows(batches), rows(batches)
    batches.seek(seed=0, epoch=1, step=step)
    assert rows(batches) == second[step:]


def test_a_memory_map_gives_the_same_batches(tmp_path):
    x = np.arange(40.0).reshape(20, 2)
    np.save(tmp_path / "x.npy", x)
    mapped = Batches({"x": np.load(tmp_path / "x.npy", mmap_mode="r")}, 6, shuffle=True)
    assert rows(mapped) == rows(Batches({"x": x}, 6, shuffle=True))


def test_columns_of_unequal_length_are_named():
    with pytest.raises(InputError, match="'y': 2"):
        Batches({"x": np.zeros(3), "y": np.zeros(2)}, 2)
