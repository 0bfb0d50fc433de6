from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor

from aoa_lightning.datamodules import SimulatedRSS, UJILongTerm
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.forgetting import forgetting
from aoa_lightning.io.scans import Scans, join, unplaced
from aoa_lightning.learners.nearest_scans import NearestScans
from aoa_lightning.learners.radio_map import RadioMap
from aoa_lightning.learners.radio_map.memory import merge_alike, remember
from aoa_lightning.learners.radio_map.radius import fit_radius
from aoa_lightning.learners.radio_map.ridge import KernelRidge
from aoa_lightning.learners.store import load_estimator, save_estimator
from tests.io.rss_files import survey


def errors_m(position_m, scans):
    return np.linalg.norm(position_m - scans.position_m, axis=1)


def learned(surveys, model=None):
    model = model or RadioMap()
    for scans in surveys:
        model = model.updated(scans, calibrate=False)
    return model


@pytest.fixture(scope="module")
def model():
    return RadioMap().updated(survey(places=150))


def test_position_and_floor_at_new_places(model):
    test = survey(1, places=300)
    fixes = model.locate(test)
    assert errors_m(fixes.position_m, test).mean() < 0.7
    assert np.mean(fixes.floor == test.floor) > 0.98


def test_the_radius_covers_new_places_on_average_over_surveys():
    test, covered = survey(99, places=500), []
    for seed in range(4):  # one survey's coverage has a standard deviation of 2 points
        fixes = RadioMap().updated(survey(seed, places=150)).locate(test)
        covered.append(errors_m(fixes.position_m, test) <= fixes.radius_m)
    assert 0.87 < np.mean(covered) < 0.93


@pytest.mark.parametrize(("informative", "medians"), [(True, 0.5), (False, 4)])
def test_the_radius_follows_the_spread_only_if_that_predicts_the_error(informative, medians):
    rng = np.random.default_rng(0)
    spread_m = rng.lognormal(0, 0.7, 2000)
    error_m = rng.rayleigh(spread_m if informative else 1, 2000)
    factor, offset_m = fit_radius(error_m, spread_m, np.ones(2000), 0.9)
    assert offset_m == pytest.approx(medians * np.median(error_m))
    assert np.mean(error_m <= factor * (spread_m + offset_m)) == pytest.approx(0.9, abs=0.002)


def test_the_ridge_knows_its_error_at_new_places():
    train, test = survey(places=2500), survey(1, places=1000)
    ridge = KernelRidge(train, train[::50], np.random.default_rng(0))
    squared_m2 = np.mean(errors_m(ridge.position_m(test), test) ** 2)
    assert ridge.squared_error_m2 == pytest.approx(squared_m2, rel=0.15)


def test_a_scan_that_hears_nothing_known_gets_no_position(model):
    scans = unplaced([[-50, -60, np.nan], [np.nan, np.nan, -40]], ["b", "a", "stranger"])
    fixes = model.locate(scans)
    assert fixes.heard.tolist() == [2, 0]
    assert np.isnan([*fixes.position_m[1], fixes.radius_m[1]]).all()
    assert fixes.floor[1] == ""
    np.testing.assert_allclose(fixes.position_m[0], model.locate(scans[:1]).position_m[0], 1e-5)


def test_only_the_memory_passes_to_the_next_update(model):
    stripped = RadioMap()
    stripped.memory, stripped.surveyed = model.memory, model.surveyed
    assert sum(map(len, stripped.memory.values())) == 60
    ours, theirs = (learned([survey(2)], m).locate(survey(3)) for m in (model, stripped))
    np.testing.assert_array_equal(ours.position_m, theirs.position_m)


def test_learning_a_survey_again_keeps_no_more(model):
    again = learned([survey(places=150)[::-1]], model)
    assert (len(again.memory), again.kept_share) == (1, 0.2)


@given(st.integers(1, 40), st.floats(0, 1))
def test_memory_is_a_share_of_unchanged_scans_spread_over_places(places, share):
    scans = survey(places=places)
    kept = remember(scans, share, np.random.default_rng(0)).aligned(scans.access_points)
    assert len(kept) == int(share * len(scans) + 1e-9)
    assert len(np.unique(kept.position_m, axis=0)) == min(len(kept), places)
    assert {row.tobytes() for row in kept.rss_db} <= {row.tobytes() for row in scans.rss_db}


def test_maps_merge_on_either_side_of_a_change():
    surveys = [survey(seed, names="abcd" if seed < 2 else "abef") for seed in range(5)]
    assert [len(group) for group in merge_alike(surveys, 2)] == [120, 180]


def test_old_and_new_maps_both_work_after_access_points_move():
    periods = SimulatedRSS([5, "wall"]).surveys
    both, newest = learned(p.train for p in periods), learned([periods[1].train])
    old, new = (errors_m(both.locate(p.test).position_m, p.test).mean() for p in periods)
    forgotten = errors_m(newest.locate(periods[0].test).position_m, periods[0].test)
    assert max(old, new) < 0.7
    assert np.nanmean(forgotten) > 3 * old


def test_a_survey_of_another_wing_leaves_the_first_alone():
    wing = survey(1, places=60, names="efgh")
    wing = replace(wing, position_m=wing.position_m + np.array([200, 0]))
    model, test = learned([survey(places=200), wing]), survey(2)
    assert errors_m(model.locate(test).position_m, test).mean() < 1.2


def test_large_coordinates_lose_no_precision():
    shift = np.array([-7500, 4864900])
    near = survey(places=80)
    far = learned([replace(near, position_m=near.position_m + shift)]).locate(near).position_m
    np.testing.assert_allclose(far - shift, learned([near]).locate(near).position_m, atol=0.01)


def test_a_corridor_and_a_floor_with_one_place():
    x = np.arange(21.0)
    rss_db = np.column_stack([-40 - 2 * x, -80 + 2 * x]).astype(np.float32)
    scans = Scans(rss_db, ("a", "b"), np.column_stack([x, 0 * x]), np.array(["0"] * 20 + ["1"]))
    assert errors_m(RadioMap().updated(scans).locate(scans).position_m, scans).mean() < 0.7


def test_stored_model_predicts_and_updates_alike(model, tmp_path):
    save_estimator(tmp_path / "map.npz", model)
    loaded, test = load_estimator(tmp_path / "map.npz")[0], survey(4)
    np.testing.assert_array_equal(loaded.locate(test).radius_m, model.locate(test).radius_m)
    ours, theirs = (learned([survey(5)], m).locate(test).position_m for m in (loaded, model))
    np.testing.assert_array_equal(ours, theirs)


def test_bad_surveys_are_refused(model):
    with pytest.raises(InputError, match="needs 5 surveyed positions"):
        RadioMap().updated(survey(places=3))
    with pytest.raises(InputError, match="only some surveys have floors"):
        model.updated(survey(floors=("",)))


def test_knn_agrees_with_scikit_learn():
    train, test = survey(places=100), survey(1)
    train = replace(
        train, rss_db=train.rss_db + np.float32(np.random.default_rng(0).random((200, 4)))
    )
    ours = NearestScans(skip_missing=False).updated(train).locate(test)[0]
    x, query = (np.nan_to_num(scans.rss_db, nan=-105) for scans in (train, test))
    np.testing.assert_allclose(ours, KNeighborsRegressor(9).fit(x, train.position_m).predict(query))


def test_a_reading_at_the_level_of_silence_still_counts_as_heard():
    def located(shift_db):
        train, test = (
            replace(scans, rss_db=np.maximum(scans.rss_db - 45, -105) + np.float32(shift_db))
            for scans in (survey(0, 100), survey(1))
        )
        return errors_m(NearestScans(skip_missing=True).updated(train).locate(test)[0], test).mean()

    assert located(0) == pytest.approx(located(1), rel=0.05)


def test_five_months_of_measured_drift(measured):
    periods = UJILongTerm(measured / "uji_longterm", [1, 6, 12, 18, 25]).surveys
    model, knn, matrix = RadioMap(), NearestScans(), np.zeros((5, 5))
    for row, period in enumerate(periods):
        model, knn = model.updated(period.train, calibrate=row == 4), knn.updated(period.train)
        for column, (_, _, test) in enumerate(periods[: row + 1]):
            matrix[row, column] = errors_m(model.locate(test).position_m, test).mean()
    test = join([period.test for period in periods])
    fixes = model.locate(test)
    assert errors_m(knn.locate(test)[0], test).mean() == pytest.approx(2.43, abs=0.01)
    assert matrix[-1].mean() < 2.25
    assert forgetting(matrix) < 0.045
    assert model.kept_share <= 0.2
    assert 0.85 < np.mean(errors_m(fixes.position_m, test) <= fixes.radius_m) < 0.95
