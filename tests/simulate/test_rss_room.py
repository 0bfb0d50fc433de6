from dataclasses import replace

import numpy as np
import pytest

from aoa_lightning.simulate.rss import ROOMS, optical_gain, simulate_survey, wifi_level_dbm


def levels(room, positions=400, repeats=5):
    return simulate_survey(room, positions, repeats, np.random.default_rng(0))


def test_channels_follow_their_formulas():
    below, oblique, outside = optical_gain(np.array([[0, 0, 2.0], [2, 0, 2], [6, 0, 2]]))
    assert below == pytest.approx(1e-4 / (4 * np.pi) * 2.25 / np.sin(np.radians(70)) ** 2)
    assert (oblique / below, outside) == (pytest.approx(0.25), 0)
    assert wifi_level_dbm(np.array([6.0, 8, 0])) == pytest.approx(-52.3)


@pytest.mark.parametrize(
    ("name", "length_m", "missing", "std_db"),
    [("1", 5, 0.2, 2), ("2", 5, 0.2, 5), ("3", 5, 0.5, 2), ("6", 20, 0.2, 5), ("8", 20, 0.5, 5)],
)
def test_data_sets_match_the_papers_table(name, length_m, missing, std_db):
    scans = levels(ROOMS[name])
    assert scans.position_m.max() == pytest.approx(length_m, rel=0.02)
    assert 1 - scans.heard.mean() == pytest.approx(missing, abs=0.015)
    repeated = scans.rss_db[:, 4:].reshape(400, 5, 10)
    assert np.nanstd(repeated[:, 0] - repeated[:, 1]) / 2**0.5 == pytest.approx(std_db, rel=0.1)


def test_optical_noise_has_its_snr():
    power = 10 ** (levels(replace(ROOMS["1"], missing=0), repeats=2).rss_db[:, :4] / 10)
    noise = np.var(power[::2] - power[1::2]) / 2
    assert 10 * np.log10(np.mean(power**2) / noise) == pytest.approx(40, abs=0.5)


def test_shifts_change_the_radio_map():
    before, moved, wall = (levels(ROOMS[name]) for name in ("5", "moved", "wall"))
    assert (np.nanmean(np.abs(before.rss_db - moved.rss_db), axis=0) > 1).sum() == 4
    assert set(wall.access_points) - set(before.access_points) == {"wifi11", "wifi12", "wifi13"}
    assert wall.heard[:, :4].mean() < 0.6 * before.heard[:, :4].mean()
