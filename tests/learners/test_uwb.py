import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression

from aoa_lightning.learners.uwb import catalogue
from aoa_lightning.learners.uwb.default import PHYSICAL, fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import Head, SightFirst, Trimmed
from aoa_lightning.learners.uwb.selection import Links, thinned

LINKS = np.repeat(np.arange(40), 3)
LABELS = np.array(["LOS", "NLOS"])[LINKS % 2]


def noise_columns():
    rng = np.random.default_rng(0)
    names = [*PHYSICAL, "arrival_ns", "layer", "network_error_m"]
    return {name: rng.normal(size=40)[LINKS] for name in names}


def chosen(columns, unseen):
    return fit_classifier(columns, LABELS, Links(LINKS, np.full(len(LINKS), unseen)), 0)


def test_the_simplest_model_stays_unless_another_is_clearly_better():
    simple = chosen(noise_columns() | {"energy_db": LINKS % 2 * 1.0}, True)
    assert (simple.name, simple.inner_error) == ("power", 0)
    assert chosen(noise_columns() | {"kurtosis": LINKS % 2 * 1.0}, True).name == "physical"


def test_codes_count_only_on_links_that_the_network_did_not_see():
    columns = noise_columns() | {"layer": np.tile(LINKS[:, None] % 2 * 1.0, 16)}
    assert "codes" in chosen(columns, unseen=True).name
    assert "codes" not in chosen(columns, unseen=False).name


def test_the_corrector_trusts_the_search_back_beyond_its_training_range():
    columns = noise_columns() | {"missed_m": np.zeros(len(LINKS))}
    error_m = 0.3 - 0.1 * columns["energy_db"]
    head = fit_corrector(columns, error_m, Links(LINKS, LINKS < 0), 0).head
    found = head.predict(columns | {"missed_m": np.full(len(LINKS), 2.0)})
    np.testing.assert_allclose(found, error_m + 2, atol=1e-3)


@pytest.mark.parametrize(("slope", "alpha"), [(0, 1000), (1, 1)])
def test_a_baseline_gets_the_penalty_that_inner_folds_choose(slope, alpha):
    columns = noise_columns() | {"rss_dbm": np.full(len(LINKS), np.nan)}
    error_m = slope * columns["peak_db"] + 0.01 * (LINKS % 3)
    heads = catalogue.tuned(catalogue.correctors(), columns, error_m, Links(LINKS, LINKS < 0), 0)
    assert heads[catalogue.RIDGE].estimator.alpha == alpha


def test_a_cir_without_a_range_gets_a_model_fitted_without_it():
    x = np.linspace(0, 1, 20)
    head = Head(["energy_db", "arrival_ns"], LinearRegression())
    head = head.fitted({"energy_db": x, "arrival_ns": x}, x, rangeless=True)
    asked = {"energy_db": np.ones(2), "arrival_ns": np.array([1, np.nan])}
    np.testing.assert_allclose(head.predict(asked), 1)


def test_one_class_and_unknown_classes_have_probabilities():
    columns = {"x": np.arange(3.0)}
    head = Head(["x"], LogisticRegression()).fitted(columns, np.array(["b"] * 3))
    assert head.probabilities(columns, ["a", "b"]).tolist() == [[0, 1]] * 3


@pytest.mark.parametrize("names", [["A", "LOS", "z"], ["LOS", "NLOS"], ["a", "b", "c"]])
def test_two_stages_keep_the_order_of_classes(names):
    y = np.repeat(names, 10)
    x = 5.0 * np.equal.outer(y, np.array(names))
    model = SightFirst(LogisticRegression(), LogisticRegression()).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), y)
    np.testing.assert_allclose(model.predict_proba(x).sum(1), 1)


def test_trimming_ignores_a_contradicting_link_but_stays_unsure():
    x = np.r_[np.linspace(-3, -0.1, 40), np.linspace(0.1, 3, 40), [3.0] * 5][:, None]
    y = np.r_[[0] * 40, [1] * 40, [0] * 5]
    model = Trimmed(LogisticRegression()).fit(x, y)
    assert model.score(x[:80], y[:80]) == 1 > LogisticRegression().fit(x, y).score(x[:80], y[:80])
    assert model.predict_proba(x).max() < 0.98


@given(st.lists(st.sampled_from("abcd"), min_size=1), st.integers(1, 30), st.integers(1, 5))
def test_thinning_takes_links_in_turn(names, most, per_link):
    links = np.array(names)
    rows = thinned(links, most, 0, per_link)
    available = np.array([min(names.count(name), per_link) for name in "abcd"])
    taken = np.array([np.sum(links[rows] == name) for name in "abcd"])
    assert len(set(rows)) == min(most, available.sum())
    assert np.all((taken == available) | (taken >= taken.max() - 1))
