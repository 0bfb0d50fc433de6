import numpy as np
import pytest

from aoa_lightning.errors import InputError
from aoa_lightning.features.cir import physical_features
from aoa_lightning.simulate.uwb import Campaign, simulate


@pytest.fixture(scope="module")
def record():
    return simulate(Campaign(("big", "outdoor"), ("LOS", "wall", "metal"), links=8, repeats=3))


def test_range_errors_follow_from_the_obstacle(record):
    assert np.abs(record.error_m[record.label == "LOS"]).mean() < 0.05
    slab_delay_m = (2.4 - 1) * 0.25
    assert np.median(record.error_m[record.label == "wall"]) == pytest.approx(slab_delay_m, abs=0.1)


def test_obstacles_weaken_and_rooms_spread(record):
    features = physical_features(record)
    levels = [
        features["first_path_at_1_m_db"][record.label == n].mean() for n in ("LOS", "wall", "metal")
    ]
    assert levels == sorted(levels, reverse=True)
    delay_ns, rooms = (
        v[record.label == "LOS"] for v in (features["mean_excess_delay_ns"], record.room)
    )
    assert delay_ns[rooms == "big"].mean() > 1.5 * delay_ns[rooms == "outdoor"].mean()


def test_a_link_gives_near_copies(record):
    nearest = np.argsort(np.linalg.norm(record.cir[:, None] - record.cir, axis=2))[:, 1]
    assert np.mean(record.link[nearest] == record.link) > 0.8


def test_a_link_depends_only_on_its_name_and_the_seed(record):
    alone, other = (simulate(Campaign(("outdoor",), ("wall",), 1, 3, seed=seed)) for seed in (0, 1))
    np.testing.assert_array_equal(alone.cir, record.cir[record.link == "outdoor/wall/0"])
    assert not np.allclose(alone.cir, other.cir)


@pytest.mark.parametrize(
    "options",
    [
        {"rooms": ("attic",)},
        {"materials": ()},
        {"links": 0},
        {"repeats": 10**9},
        {"snr_db": np.nan},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"data.{next(iter(options))}"):
        Campaign(**options)
