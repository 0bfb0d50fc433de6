import numpy as np
import pytest

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.simulate.campus import Campus
from aoa_lightning.simulate.campus_site import TRACKS, along

CAMPUS = Campus(subcarriers=2, snapshots=1200)


def samples(track, visit=0, changes=(), campus=CAMPUS):
    recording = campus.recording(track, visit, changes)
    return recording.read(0, recording.shape[2])


def angles_deg(*arguments):
    return np.median(doa.aoa_features(samples(*arguments), rows=4, window=20, hop=20), axis=1)


def test_any_stretch_is_the_same_as_in_the_whole():
    np.testing.assert_array_equal(
        CAMPUS.recording("9").read(480, 1020), samples("9")[..., 480:1020]
    )


@pytest.mark.parametrize("track", ["6", "9", "10"])
def test_los_angles_follow_the_map(track):
    found = angles_deg(track)
    ray = along(TRACKS[track], np.arange(len(found)) + 0.5) - [0, 0, 20]
    true_deg = np.degrees(np.arcsin(ray[:, 1] / np.linalg.norm(ray, axis=1)))
    assert np.median(np.abs(found - true_deg)) < 0.5


def test_track_12_jumps_between_two_angles_as_the_real_one_does():
    found = angles_deg("12")
    assert np.mean(np.abs(found + 25.5) < 2.5) > 0.2
    assert np.mean(np.abs(found + 34) < 2) > 0.2


def test_nlos_tracks_and_tracks_behind_a_new_obstacle_are_weaker():
    def power(*arguments):
        return np.mean(np.abs(samples(*arguments)) ** 2)

    assert power("3") < power("9") / 10
    assert power("9", 1, ("obstacle",)) < power("9", 1) / 3


def test_passes_and_seeds_differ_but_the_angles_stay():
    first = samples("6")
    for other in (samples("6", 1), samples("6", campus=Campus(2, 1200, seed=1))):
        assert np.abs(other - first).mean() > 0.05 * np.abs(first).mean()
    assert np.median(np.abs(angles_deg("6", 1) - angles_deg("6"))) < 1


def test_phase_drift_is_one_lasting_turn_of_each_receiver():
    quiet = Campus(2, 600, snr_db=200)
    turns = [
        samples(t, v, ("phase_drift",), quiet) / samples(t, v, (), quiet)
        for t, v in (("6", 1), ("1", 4))
    ]
    np.testing.assert_allclose(turns[0].mean((1, 2)), turns[1].mean((1, 2)), atol=1e-3)
    assert np.angle(turns[0].mean((1, 2))).std() > 0.8


def test_the_new_track_exists_only_after_its_change():
    assert len(CAMPUS.tracks(("new_track",))) == 11
    with pytest.raises(InputError, match="no track '7'"):
        CAMPUS.recording("7")
