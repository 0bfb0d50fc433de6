import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.evaluate import splits
from tests.recordings import windows


@given(count=st.integers(40, 200), span=st.integers(1, 4), folds=st.integers(2, 5))
def test_blocks_are_a_whole_window_apart_and_cover_the_track(count, span, folds):
    table = windows(("a", "a", count), ("b", "b", 50), span=span)
    found = splits.blocked_folds(table, folds)
    assert sorted(np.concatenate([fold.test for fold in found])) == list(range(len(table)))
    for train, test in found:
        same = table.recording[train, None] == table.recording[test]
        assert np.abs(table.start[train, None] - table.start[test])[same].min() == 2 * span


def test_a_track_with_several_recordings_gives_up_whole_ones():
    table = windows(("a", "a1", 30), ("a", "a2", 30), ("b", "b1", 30))
    for train, test in splits.blocked_folds(table):
        assert set(table.recording[train]) & set(table.recording[test]) == {"b1"}
        assert set(table.track[train]) == set(table.track[test]) == {"a", "b"}


def test_a_group_that_spans_tracks_is_held_out_for_all():
    days = {"a": "123", "b": "234", "c": "34"}
    table = windows(*[(t, t + day, 20, day) for t in days for day in days[t]])
    for train, test in splits.blocked_folds(table, 3):
        assert not set(table.group[train]) & set(table.group[test])


@pytest.mark.parametrize("fold", range(5))
def test_fifteen_windows_allow_folds_within_the_split_and_keep_their_gaps(fold):
    table = windows(("a", "a", 15))
    table = table[splits.blocked_split(table, fold).train]
    for folds in (2, 3, 4, 5):
        for train, test in splits.blocked_folds(table, folds):
            assert np.abs(table.start[train, None] - table.start[test]).min() >= 2 * table.span


def test_a_short_track_says_what_it_needs():
    with pytest.raises(InputError, match="Track b has 4 windows"):
        splits.blocked_split(windows(("a", "a", 50), ("b", "b", 4)))


def test_stretches_are_the_held_out_blocks():
    table = windows(("a", "a", 100), ("b", "b", 100))
    assert (
        np.bincount(splits.stretches(table[splits.blocked_split(table).test])).tolist() == [10] * 4
    )


@given(
    groups=st.lists(st.integers(0, 12), min_size=3).filter(lambda g: len(set(g)) > 2),
    seed=st.integers(0, 9),
)
def test_groups_stay_whole_and_no_part_is_empty(groups, seed):
    groups = np.array(groups)
    folds = splits.group_folds(groups, 3, groups % 2, seed)
    for parts in (
        splits.group_split(groups, (0.9, 0.05, 0.05), seed=seed),
        [f.test for f in folds],
    ):
        assert sorted(np.concatenate(parts)) == list(range(len(groups)))
        assert all(len(part) for part in parts)
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


def test_groups_of_each_label_are_spread_over_the_parts():
    groups = np.arange(20)
    parts = splits.group_split(groups, labels=groups // 5)
    assert [np.bincount(part // 5).tolist() for part in parts] == [[3] * 4, [1] * 4, [1] * 4]
