import subprocess
import sys

import h5py
import numpy as np
import pytest

from aoa_lightning.features.layout import read_layout
from tests.recordings import LINE, save_sigmf, save_v5, save_v73, signal

RAW = "axes: [time, antenna, iq]\nraw_shape: [-1, 8, 2]\n"


def test_one_recording_gives_the_same_angles_in_every_format(aoa, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.round(1000 * signal(25)[:, 0])
    np.save("a.npy", x)
    np.savez("a.npz", iq=x.T)
    with h5py.File("a.h5", "w") as file:
        file["run/iq"] = np.stack([x.real, x.imag])
    save_v5(tmp_path / "v5.mat", x, "iq")
    save_v73(tmp_path / "v73.mat", x, "iq")
    save_sigmf(tmp_path / "a", x)
    x.T.tofile("a.cf32")
    np.stack([x.T.imag, x.T.real], -1).astype(">i2").tofile("a.bin")
    for channel, row in enumerate(x, 5):
        row.tofile(f"ch{channel}.cfile")
    cases = {
        "a.npy": "axes: [antenna, time]",
        "a.npz": "key: iq\naxes: [time, antenna]",
        "a.h5": "key: /run/iq\naxes: [iq, antenna, time]\niq_order: iq",
        "v*.mat": "key: iq\naxes: [antenna, time]",
        "a.sigmf-meta": "",
        "a.cf32": RAW + "raw_dtype: float32\niq_order: iq",
        "a.bin": RAW + "raw_dtype: '>i2'\niq_order: qi",
        "ch*.cfile": "axes: [time]\nraw_dtype: complex64\nraw_shape: [-1]",
    }
    found = []
    for pattern, text in cases.items():
        (tmp_path / "array.yaml").write_text(LINE + text)
        assert aoa("features", *sorted(tmp_path.glob(pattern)), "--layout=array.yaml") == 0
        found += list(np.load("features.npz")["music"].reshape(-1, 7))
    assert len(found) == 9
    np.testing.assert_allclose(found, [found[0]] * 9, atol=1e-3)
    np.testing.assert_allclose(found[0], 25, atol=0.3)


def test_a_nokia_track_gives_200_angles_and_torch_is_not_imported(tmp_path):
    track = save_v73(tmp_path / "t11_1.mat", signal(-35, 16, 50, 200, rows=4))
    code = (
        "import sys; from aoa_lightning.cli import main; "
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    words = ["features", track, "--data.window=100", f"--out={tmp_path / 'f.npz'}"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    stored = np.load(tmp_path / "f.npz")
    assert stored["music"].shape == stored["esprit"].shape == (3, 200)
    np.testing.assert_allclose(stored["music"], -35, atol=0.2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gone.mat"], "gone.mat does not exist"),
        (["a.mat", "--key=H"], "a.mat has no array 'H'"),
        (["a.mat"], "a.mat has (8, 1, 400) antennas"),
        (["a.mat", "--rows=1", "--elements=8", "--subcarriers=1"], "fewer than one window"),
        (["a.mat", "--out=a.mat"], "ends in .npz"),
        (["a.mat", "--features=magic"], "No features 'magic'"),
        ([], "name the files"),
    ],
)
def test_a_mistake_gets_one_line(aoa, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    save_v5(tmp_path / "a.mat", signal(0))
    assert aoa("features", *words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_inspect_reports_faults_and_prints_a_yaml_that_works(aoa, tmp_path, capsys):
    x = signal(-20, subcarriers=3)
    x[5], x[0, 0, 7] = 0, np.nan
    path, layout = tmp_path / "a.mat", tmp_path / "array.yaml"
    save_v73(path, x, key="csi")
    assert aoa("inspect", path) == 0
    layout.write_text(printed := capsys.readouterr().out)
    for finding in ("csi: (8, 3, 400) complex64", "1 values are NaN", "silent at [5, :, :]"):
        assert finding in printed
    assert read_layout(layout).axes == ["antenna", "subcarrier", "time"]
    assert aoa("inspect", path, f"--layout={layout}", f"--out={tmp_path / 's.png'}") == 0
    printed = capsys.readouterr().out
    assert "dead antennas [5]" in printed
    assert "median -20.0°" in printed
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")
