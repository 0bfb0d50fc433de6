"""Agreement with other libraries, with measured data, and with the documentation."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

from aoa_lightning import doa
from aoa_lightning.doa import arrays, estimators
from tests.doa.reference import line, record


def test_agrees_with_doa_py():
    algorithm = pytest.importorskip("doa_py.algorithm")
    x = record(line(8), [-20, 35], snr_db=5)
    x -= x.mean(axis=-1, keepdims=True)  # as doa_py does
    theirs = (x, 2, pytest.importorskip("doa_py.arrays").UniformLinearArray(8, 0.5), 3e8)
    cov, array, grid = doa.covariance(x), doa.ULA(8), np.arange(-90.0, 90)
    for name in ("esprit", "root_music"):
        expected = getattr(algorithm, name)(*theirs)
        np.testing.assert_allclose(doa.METHODS[name](cov, array, 2).angles_deg, expected, atol=1e-6)
    power = doa.spectrum(cov, array, grid, num_sources=2)
    np.testing.assert_allclose(power, algorithm.music(*theirs, grid), rtol=1e-6)


def test_agrees_with_pyroomacoustics_in_two_angles():
    pra = pytest.importorskip("pyroomacoustics")
    array = doa.UCA(8, 0.5, carrier_hz=3e9)
    x = record(array.positions_wavelengths, 70, 40, snr_db=5)
    finder = pra.doa.MUSIC(
        array.positions_m.T, 6e9, 2, arrays.SPEED_OF_LIGHT_M_S, dim=3, n_grid=300
    )
    finder.locate_sources(np.stack([x, x], axis=1), freq_bins=[1])
    az, el = np.degrees(finder.grid.azimuth), 90 - np.degrees(finder.grid.colatitude)
    np.testing.assert_allclose(
        doa.spectrum(doa.covariance(x), array, az, el), finder.grid.values, 1e-4
    )


@pytest.mark.parametrize("method", ["music", "esprit", "root_music"])
def test_angles_at_the_powder_testbed(method, measured):
    array, errors = doa.ULA(4, 79.35 / 84.45, sector_deg=(-32.1, 32.1)), []
    for site in (1, 3, 4, 5, 6, 7, 8):  # site 2 is bad for angles
        content = loadmat(measured / f"powder/client_x{site}_for_az.mat")
        el = loadmat(measured / f"powder/client_x{site}_for_elev.mat")["output_elev"]
        sine = np.sin(np.radians(content["output_az"])) * np.sin(np.radians(abs(el)))
        frames = np.stack([content[f"output_samples_frame_{n}"] for n in range(1, 21)])
        found = doa.METHODS[method](doa.pool(doa.covariance(frames)), array)
        errors.append(abs(found.angles_deg - np.degrees(np.arcsin(sine))))
    assert np.mean(errors) < 1.2


@pytest.mark.parametrize("module", [arrays, estimators])
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted
    assert not outcome.failed


def test_the_manual_s_examples(tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs/direction-finding.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.S))
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(code, {}, "manual", None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted
    assert not outcome.failed
