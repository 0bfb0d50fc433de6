import numpy as np
import pytest

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.io.snapshots import GPS_L1_HZ, SQUARE_M
from aoa_lightning.simulate import hall
from aoa_lightning.simulate.jammer import Campaign, simulate


@pytest.fixture(scope="module")
def ideal():
    return simulate(Campaign(spacing_m=0.5, gain_error_db=0, phase_error_deg=0))


def test_music_finds_the_jammer_only_in_line_of_sight(ideal):
    iq, labels = ideal
    array = doa.Array(SQUARE_M, GPS_L1_HZ, elevation_deg=(-90, 0))
    found = doa.music(doa.covariance(iq[::10]), array)
    errors = np.abs((found.angles_deg[:, 0] - labels.azimuth_deg[::10] + 180) % 360 - 180)
    los = labels.los[::10] == 1
    assert np.nanmedian(errors[los]) < 5
    assert np.nanmedian(np.abs(found.elevation_deg[:, 0] - labels.elevation_deg[::10])[los]) < 5
    assert np.nanmedian(errors[~los]) > 25


def test_each_wall_blocks_one_more_grid(ideal):
    labels = ideal[1]
    domains = [labels.domain == name for name in np.unique(labels.domain)]
    assert [labels.los[d].mean() for d in domains] == pytest.approx([0.75, 0.5, 0.25, 0], abs=0.02)
    assert [labels.stream[d].mean() for d in domains] == [1, 0.25, 0.25, 0.25]
    assert len(np.unique(labels.group)) == 20


def test_a_wall_reflects_by_its_mirror_image():
    receiver = np.array([[2.0, 2.0, 3.5]])
    paths = hall.trace(receiver, 1, np.empty((0, 3)))
    image = np.array([-1.8 / 2**0.5, -1.8 / 2**0.5, 1.0])
    (index,) = np.flatnonzero(np.abs(paths.sources_m - image).max(1) < 1e-9)
    assert paths.gains[0, index] == pytest.approx(-0.25 / np.linalg.norm(receiver - image))
    assert paths.gains[0, 0] == pytest.approx(1 / np.linalg.norm(receiver - hall.JAMMER_M))


def test_the_seed_decides_all():
    first, again, other = (simulate(Campaign((2,), 16, 2.0, seed=s))[0] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    "options",
    [
        {"walls": (1, 1)},
        {"walls": (5,)},
        {"waveforms": ("x",)},
        {"spacing_m": 1e-7},
        {"snr_db": np.nan},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError, match="data"):
        Campaign(**options)
