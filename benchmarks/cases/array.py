"""Angles in memory, each array format from file to features, and the localize study."""

import shutil
from pathlib import Path

import numpy as np
import scipy.io
from sides import aoa, case, python
from tracks import blocks, write_v73

from tests.recordings import save_sigmf

SCRIPT = f"""
    import sys; sys.path.append({str(Path(__file__).parents[1])!r})
    import numpy as np
    from tracks import numpy_features
    """
SIZES = (4_000, 40_000)  # snapshots of 64 antennas and 50 subcarriers: 0.1 and 1 GB


def track(size):
    return np.concatenate(list(blocks(size, 20))).T


def features(path, imports, load, *options):
    out = path.with_name("features.npz")
    return {
        "command": aoa("features", path, *options, f"--out={out}"),
        "script": python(
            f"{SCRIPT}{imports}; path = {str(path)!r}",
            f"np.savez({str(out)!r}, **numpy_features({load}))",
        ),
    }


@case("`doa.aoa_features` in a new process", "snapshots", *SIZES)
def angles(folder, size):
    np.save(folder / "track.npy", track(size))
    load = f"csi = np.load('{folder}/track.npy')"
    return {
        "Python": python(f"{SCRIPT}from aoa_lightning import doa; {load}", "doa.aoa_features(csi)"),
        "script": python(f"{SCRIPT}{load}", "numpy_features(csi)"),
    }


@case("First use: features, compiling the kernels", "snapshots", SIZES[0])
def compiling(folder, size):
    argv = ["features", str(write_v73(folder / "t.mat", size, 20)), f"--out={folder}/f.npz"]
    start = f"import os; os.environ['NUMBA_CACHE_DIR'] = '{folder}/kernels'"
    return {"Python": python(f"{start}; from aoa_lightning.cli import main", f"main({argv})")}


@case("Features from MATLAB v7.3", "snapshots", *SIZES)
def v73(folder, size, kind="plain"):
    path = write_v73(folder / "t.mat", size, 20, kind)
    return features(path, "import h5py", "h5py.File(path)['Hd_all'][()].view('c8').T")


@case("Features from MATLAB v7.3, compressed", "snapshots", *SIZES)
def gzip(folder, size):
    return v73(folder, size, "gzip")


@case("Features from MATLAB v5", "snapshots", *SIZES)
def v5(folder, size):
    scipy.io.savemat(path := folder / "t.mat", {"Hd_all": track(size)})
    return features(path, "import scipy.io", "scipy.io.loadmat(path)['Hd_all']")


@case("Features from .npz", "snapshots", *SIZES)
def npz(folder, size):
    np.savez(path := folder / "t.npz", Hd_all=track(size))
    return features(path, "pass", "np.load(path)['Hd_all']")


@case("Features from SigMF, 16 channels", "snapshots", 200_000, 8_000_000)
def sigmf(folder, size):
    path = save_sigmf(folder / "t", np.tile(track(4_000)[:16].reshape(16, -1), size // 200_000))
    (folder / "a.yaml").write_text("elements: 16\nspacing_wavelengths: 0.5\nwindow: 2000\n")
    load = "sigmf.fromfile(path).read_samples().T[:, None], 1"
    return features(path, "import sigmf", load, f"--layout={folder}/a.yaml")


@case("Localize: three tracks, two trials", "windows", 300, 3_000)
def study(folder, size):
    shutil.rmtree(root := folder / "tracks", ignore_errors=True)
    root.mkdir()
    for name, azimuth_deg in {6: 10, 9: 14, 1: 40}.items():
        write_v73(root / f"t{name}_1.mat", size // 3 * 100, azimuth_deg, subcarriers=4)
    data = ("--data=NokiaCSI", f"--data.root={root}", "--data.subcarriers=4", "--data.window=200")
    return {"command": aoa("run", "localize", *data, "--trials=2", f"--out={folder}/run{size}")}


@case("Predict with that localizer", "windows", 100, 4_000)
def predict(folder, size):
    path = write_v73(folder / "t.mat", size * 100, 10, subcarriers=4, seed=1)
    return {"command": aoa("predict", folder / "run300", path, f"--out={folder}/p.csv")}
