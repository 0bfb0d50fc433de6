from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.features import stream
from aoa_lightning.features.cache import feature_table
from aoa_lightning.features.calibration import fit_calibration
from aoa_lightning.features.covariance import log_covariance, upper_triangle
from aoa_lightning.features.extract import Extractor
from aoa_lightning.features.files import open_entries, unlabelled
from aoa_lightning.features.layout import Layout, read_layout
from aoa_lightning.io.recording import from_array
from tests.recordings import LINE, noise, signal

LAYOUT = Layout(elements=8, spacing_wavelengths=0.5, window=100)


def extract(samples, **options):
    return Extractor(replace(LAYOUT, **options), extra=["panel"])(from_array(samples))


def raised(phase, rows=3, elements=8):
    """A source at 20° whose phase grows from row to row, as its elevation makes it."""
    steps = np.exp(1j * phase * np.arange(rows)).repeat(elements).astype(np.complex64)
    return signal(20, elements, rows=rows) * steps[:, None, None]


@pytest.mark.parametrize("hop", [37, 50, 130])
def test_chunks_give_what_one_call_gives(monkeypatch, hop):
    samples = signal(30, rows=2, subcarriers=3, snapshots=1000)
    monkeypatch.setattr(stream, "CHUNK_BYTES", samples[..., :260].nbytes)
    found = extract(samples, rows=2, hop=hop).features
    for method in ("music", "esprit"):
        whole = doa.aoa_features(samples, rows=2, window=100, hop=hop, method=method)
        np.testing.assert_allclose(found[method], whole, atol=1e-3)
    np.testing.assert_allclose(found["bearing"], 30, atol=0.1)


def test_the_logarithm_is_scipys_and_features_keep_its_distances():
    cov = doa.covariance(noise(2, 4, 30))
    logs = [scipy.linalg.logm(c / c.trace() + 1e-5 * np.eye(4)) for c in cov.astype(complex)]
    found = log_covariance(cov)
    np.testing.assert_allclose(found.matrix, logs, atol=1e-5)
    distance = np.linalg.norm(np.diff(upper_triangle(found), axis=0))
    assert distance == pytest.approx(np.linalg.norm(logs[0] - logs[1]), rel=1e-4)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_no_feature_depends_on_amplitude(scale):
    plain, scaled = (extract(signal(20) * np.float32(s)).features for s in (1, scale))
    for kind in plain:
        np.testing.assert_allclose(scaled[kind], plain[kind], atol=2e-3)


def test_a_nan_spoils_only_its_own_windows_and_is_reported():
    samples = signal(20, rows=2)
    samples[3, 0, 120] = np.nan
    found = extract(samples, rows=2, pool_rows=True)
    assert np.argwhere(np.isnan(found.features["music"])).tolist() == [[1, 0], [2, 0]]
    assert np.isfinite(found.features["spectrum"]).all()
    assert np.isfinite(found.features["panel"]).all()
    assert "2 of 14 music values are invalid" in found.notes[0]


def test_a_long_dropout_is_not_blamed_on_the_antennas():
    samples = signal(20)
    samples[..., :300] = np.nan
    (note,) = extract(samples).notes
    assert "6 of 7 music values are invalid" in note


def test_a_subcarrier_mask_removes_junk_in_the_guards():
    samples = signal(20, subcarriers=6)
    samples[:, [0, 5]] = 30
    assert np.abs(extract(samples).features["bearing"]).max() < 1
    masked = extract(samples, drop_subcarriers=[0, 5]).features
    assert masked["music"].shape == (7, 4)
    np.testing.assert_allclose(masked["bearing"], 20, atol=0.2)


def test_a_dead_antenna_is_reported_and_can_be_masked():
    samples = signal(20, rows=2)
    samples[11] = 0
    assert "drop_antennas: [11]" in extract(samples, rows=2).notes[0]
    samples[11] = 50 * noise(1, 400)
    masked = extract(samples, rows=2, drop_antennas=[11])
    assert masked.notes == []
    np.testing.assert_allclose(masked.features["music"], 20, atol=0.3)
    np.testing.assert_allclose(masked.features["bearing"], 20, atol=0.3)
    samples[11] = np.nan
    again = extract(samples, rows=2, drop_antennas=[11])
    for kind, values in masked.features.items():
        np.testing.assert_allclose(again.features[kind], values, atol=1e-4)


@pytest.mark.parametrize(("rows", "elements", "per_panel"), [(3, 8, 3), (6, 16, 3)])
def test_panel_features_turn_with_elevation(rows, elements, per_panel):
    panel = extract(raised(0.7, rows, elements), rows=rows, elements=elements).features["panel"]
    parts = panel.mean(0).reshape(2 * per_panel - 1, 3 * elements)
    own, real, imag = parts[[0, 1, per_panel]]
    assert np.arctan2(imag, real)[own.argmax()] == pytest.approx(0.7, abs=0.03)
    assert (2 * own.argmax() + 1) / len(own) - 1 == pytest.approx(np.sin(np.radians(20)), abs=0.05)


def test_panel_features_are_calibrated_and_silence_is_invalid():
    gains = np.exp(2j * np.pi * np.random.default_rng(0).random(24)).astype(np.complex64)
    samples = raised(0.7)
    samples[..., :100] = 0
    pairs = np.column_stack([gains.real, gains.imag]).tolist()
    found = extract(samples * gains[:, None, None], rows=3, calibration=pairs).features["panel"]
    np.testing.assert_allclose(found, extract(samples, rows=3).features["panel"], atol=2e-3)
    assert np.isnan(found).any(1).tolist() == [True] + [False] * 6


def test_a_channel_map_and_a_saved_calibration_work_from_yaml(tmp_path):
    channels = [3, 0, 7, 1, 8, 2, 6, 4]

    def recorded(azimuth_deg):
        samples = noise(9, 1, 400)
        samples[channels] = signal(azimuth_deg) * noise(8, 1, 1, seed=7)
        return from_array(samples)

    (path := tmp_path / "array.yaml").write_text(f"{LINE}channels: {channels}\n")
    assert abs(Extractor(read_layout(path))(recorded(-35)).features["bearing"].mean() + 35) > 5
    fit_calibration(recorded(20), read_layout(path), 20).save(tmp_path / "gains.json")
    path.write_text(path.read_text() + "calibration: gains.json\n")
    np.testing.assert_allclose(
        Extractor(read_layout(path))(recorded(-35)).features["music"], -35, atol=0.4
    )


@pytest.mark.parametrize(
    "text",
    [
        "geometry: circle\nelements: 5\nradius_m: 0.12\ncarrier_hz: 1e9\nelevation_deg: 0",
        "geometry: positions\ncarrier_hz: 1.0e+9\nelevation_deg: 0\npositions_m: {positions}",
    ],
)
def test_a_ring_sees_behind_itself(tmp_path, text):
    turns = 2 * np.pi * np.arange(5) / 5
    positions_m = 0.12 * np.column_stack([np.cos(turns), np.sin(turns)])
    (tmp_path / "a.yaml").write_text(text.format(positions=positions_m.round(6).tolist()))
    samples = signal(140, positions=positions_m / 0.2998)
    found = Extractor(read_layout(tmp_path / "a.yaml"))(from_array(samples)).features
    np.testing.assert_allclose(found["music"], 140, atol=0.5)
    assert "esprit" not in found


def test_a_rectangle_gives_elevation():
    found = extract(
        signal(25, elements=4, rows=3), geometry="rectangle", rows=3, elements=4
    ).features
    np.testing.assert_allclose(found["music"], 25, atol=0.5)
    np.testing.assert_allclose(found["music_elevation"], 0, atol=0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("elements: 8", "spacing_wavelengths"),
        ("elements: 8\nspacing_wavelengths: 0.8", "sector_deg"),
        (LINE + "elemnts: 4", "elemnts"),
        (LINE + "drop_antennas: [8]", "drop_antennas"),
        (LINE + "axes: [antenna, snapshot]", "axes"),
        (LINE + "calibration: gone.json", "gone.json"),
        ("elements: [", "a.yaml"),
        ("just words", "a.yaml"),
    ],
)
def test_a_faulty_layout_names_its_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        read_layout(tmp_path / "a.yaml")
    assert "a.yaml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_the_cache_follows_content_and_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("AOA_CACHE_DIR", str(tmp_path / "cache"))
    layout, path, computed = (
        replace(LAYOUT, axes=["antenna", "subcarrier", "time"]),
        tmp_path / "a.npy",
        [],
    )
    covariances = stream.covariances
    monkeypatch.setattr(stream, "covariances", lambda *a: computed.append(1) or covariances(*a))

    def bearing(layout):
        opened = open_entries(unlabelled([path], layout), layout)
        return round(
            float(feature_table(opened, Extractor(layout), cache=True).x("bearing").mean())
        )

    np.save(path, signal(10))
    assert (bearing(layout), bearing(layout), len(computed)) == (10, 10, 1)
    np.save(path, signal(40))
    assert (bearing(layout), bearing(replace(layout, window=50)), len(computed)) == (40, 40, 3)
    for stored in (tmp_path / "cache/features").iterdir():
        stored.write_bytes(b"damaged")
    assert bearing(layout) == 40
