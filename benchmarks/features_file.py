"""Time and peak memory of `aoa features` on a whole MATLAB v7.3 track, from start to exit.

It is set beside a process that only loads the same file with h5py, which any other tool must do
first. Usage: python benchmarks/features_file.py [SNAPSHOTS] [plain|gzip|double ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sides import aoa, python
from tracks import write_v73


def main(snapshots="120000", *kinds):
    with tempfile.TemporaryDirectory() as folder:
        track, out = Path(folder, "t11_1.mat"), Path(folder, "features.npz")
        command = aoa("features", track, f"--out={out}")
        write_v73(track, 3000, 20)
        command.measure()  # compiles the kernels, if this is the first use
        for kind in kinds or ("plain", "gzip"):
            write_v73(track, int(snapshots), 20, kind)
            ours = command.measure()
            load = python("import h5py", f"h5py.File({str(track)!r})['Hd_all'][()]").measure()
            angles_deg = np.load(out)["music"]
            print(
                f"{kind:>6}, {track.stat().st_size / 1e9:.1f} GB: aoa features "
                f"{ours.process_s:.1f} s, {ours.peak_mb:.0f} MB; h5py's load alone "
                f"{load.process_s:.1f} s, {load.peak_mb:.0f} MB; "
                f"{load.process_s / ours.process_s:.1f}× "
                f"({angles_deg.size} angles, mean {angles_deg.mean():.2f}°)"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
