import numpy as np
import pytest

from aoa_lightning.evaluate.fidelity import copy_figures, spread_ratios

TRAIN, TEST, FRESH = np.random.default_rng(0).normal(size=(3, 200, 20))


def test_copies_are_caught_and_fresh_rows_are_not():
    assert copy_figures(TRAIN + 0.1 * FRESH, TRAIN, TEST)["copied_share"] == 1
    assert copy_figures(FRESH, TRAIN, TEST) == pytest.approx(
        {"copied_share": 0, "nearest_ratio": 1}, abs=0.05
    )


def test_spread_is_within_each_class():
    y = np.arange(200) % 2
    generated = TRAIN * np.where(y, 2, 0.5)[:, None] + 9 * y[:, None]
    np.testing.assert_allclose(spread_ratios(generated, y, TRAIN, y), [0.5, 2])
