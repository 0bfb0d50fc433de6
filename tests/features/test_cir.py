import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kurtosis

from aoa_lightning.features.cir import FROM_RANGE, missed_m, network_window, physical_features
from aoa_lightning.io.uwb.record import TAP_M, CIRs


def paths(heights, noise=1e-4, range_m=3.0):
    """One CIR with these heights at these taps from the first path."""
    taps = np.zeros((1, 16 + 152), np.float32)
    taps[0, 25 + np.array(list(heights))] = list(heights.values())
    return CIRs.of(taps[:, 16:], before=taps[:, :16], noise=noise, range_m=range_m, rss_dbm=-80)


def test_two_paths_give_the_textbook_values():
    record = paths({0: 1, 10: 3})
    found = {name: value[0] for name, value in physical_features(record).items()}
    expected = {
        "energy_db": 10,
        "peak_db": 20 * np.log10(3),
        "rise_time_ns": 10,
        "mean_excess_delay_ns": 9,
        "delay_spread_ns": 3,
        "kurtosis": kurtosis(record.cir[0], fisher=False),
        "arrival_ns": 10.007,
        "energy_at_1_m_db": 10 + 20 * np.log10(3),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=2e-3)


def test_only_the_range_features_need_a_range():
    features = physical_features(paths({0: 1}, range_m=np.nan))
    assert {name for name, value in features.items() if np.isnan(value[0])} == set(FROM_RANGE)


@given(st.integers(2, 20), st.floats(-6, 6))
def test_the_search_back_finds_a_weak_early_signal_at_any_gain(taps, decades):
    gain = 10**decades
    record = paths(dict.fromkeys(range(-taps, 0), 0.2 * gain) | {0: gain}, noise=1e-4 * gain**2)
    assert missed_m(record)[0] == pytest.approx((taps - 1) * TAP_M)


@pytest.mark.parametrize(
    ("early", "noise"),
    [({-12: 0.9}, 1e-4), (dict.fromkeys(range(-9, 0), 0.02), 1e-9), ({-3: 0.2, -2: 0.2}, 0.04)],
    ids=["spike", "sidelobes", "noise"],
)
def test_the_search_back_ignores(early, noise):
    assert missed_m(paths(early | {0: 1}, noise))[0] == 0


@pytest.mark.parametrize(("taps", "first"), [(152, 9), (157, 5)])
def test_every_format_gives_the_network_the_same_alignment(taps, first):
    window = network_window(CIRs.of(np.eye(taps)[[first, -1]], first))
    assert window.shape == (2, 160)
    assert window.argmax(1).tolist() == [8, taps - 1 - first + 8]
