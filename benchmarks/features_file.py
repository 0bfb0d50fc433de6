"""Time and peak memory of `aoa features` on a whole MATLAB v7.3 track, from start to exit.

It is set beside a process that only loads the same file with h5py, which any other tool must do
first. Usage: python benchmarks/features_file.py [SNAPSHOTS] [plain|gzip|double ...]
"""

import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import h5py
import numpy as np

CHUNK = (100, 1, 64)
LOAD = "import h5py, sys; h5py.File(sys.argv[1])['Hd_all'][()]"


def write_track(path, snapshots, kind):
    """A source at 20° in noise. One block is repeated, so that writing is quick."""
    rng = np.random.default_rng(0)
    part = "f8" if kind == "double" else "f4"
    wave = np.exp(-1j * np.pi * (np.arange(64) % 16) * np.sin(np.radians(20)))
    noise = rng.normal(size=(CHUNK[0], 50, 64, 2)) @ [0.1, 0.1j]
    block = (wave + noise).astype(np.result_type(part, "c8")).view([("real", part), ("imag", part)])
    packed = zlib.compress(block[:, :1].tobytes(), 3)
    options = {"chunks": CHUNK, "compression": "gzip"} if kind == "gzip" else {}
    with h5py.File(path, "w", userblock_size=512) as file:
        data = file.create_dataset("Hd_all", (snapshots, 50, 64), block.dtype, **options)
        for start in range(0, snapshots, CHUNK[0]):
            if kind == "gzip":
                for subcarrier in range(50):
                    data.id.write_direct_chunk((start, subcarrier, 0), packed)
            else:
                data[start : start + CHUNK[0]] = block[: snapshots - start]


def measure(*arguments):
    """Seconds and peak megabytes of a new Python process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def main(snapshots="120000", *kinds):
    with tempfile.TemporaryDirectory() as folder:
        track, out = Path(folder, "t11_1.mat"), Path(folder, "features.npz")
        command = ("-m", "aoa_lightning", "features", track, f"--out={out}")
        write_track(track, 3000, "plain")
        measure(*command)  # compiles the kernels, if this is the first use
        for kind in kinds or ("plain", "gzip"):
            write_track(track, int(snapshots), kind)
            ours_s, ours_mb = measure(*command)
            load_s, load_mb = measure("-c", LOAD, track)
            angles_deg = np.load(out)["music"]
            print(
                f"{kind:>6}, {track.stat().st_size / 1e9:.1f} GB: aoa features {ours_s:.1f} s, "
                f"{ours_mb:.0f} MB; h5py's load alone {load_s:.1f} s, {load_mb:.0f} MB; "
                f"{load_s / ours_s:.1f}× ({angles_deg.size} angles, mean {angles_deg.mean():.2f}°)"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
