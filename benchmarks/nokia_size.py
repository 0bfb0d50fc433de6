"""The main job at the Nokia campaign's size, from files to a localizer and its predictions.

It writes three MATLAB v7.3 tracks of 3 GB to a temporary folder, and prints each phase's time and
the peak memory, beside reading the files alone. Usage: python benchmarks/nokia_size.py [SNAPSHOTS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sides import aoa, python
from tracks import write_v73

AZIMUTHS_DEG = {6: 10, 9: 14, 1: 40}  # the first two overlap for half of their length
PHASES = {  # each ends with the first line of the log that starts like this
    "start-up, and hashing the files": "· features",
    "features": "· tuning",
    "tuning": "· music + random_forest",
}


def row(job, seconds, peak_mb=None):
    print(f"| {job} | {seconds:.1f} | {f'{peak_mb:,.0f}' if peak_mb else ''} |", flush=True)


def run_by_phase(*words):
    began, log = time.perf_counter(), []
    command = [sys.executable, *aoa(*words).argv]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        log = [(time.perf_counter() - began, line.decode().strip()) for line in process.stderr]
        _, status, usage = os.wait4(process.pid, 0)
    total_s, last_s = time.perf_counter() - began, 0.0
    if status:
        sys.exit("\n".join(line for _, line in log))
    row("`aoa run localize`", total_s, usage.ru_maxrss / 1000)
    for phase, marker in PHASES.items():
        end_s = next(at_s for at_s, line in log if line.startswith(marker))
        row(f"– {phase}", end_s - last_s)
        last_s = end_s
    row("– scoring 11 pipelines, and the report", total_s - last_s)


def measure(root):
    tracks, run = sorted(root.glob("t*.mat")), root / "run"
    names = list(map(str, tracks))
    print("| Job | Seconds | Peak, MB |\n| --- | --- | --- |")
    run_by_phase("run", "localize", "--data=NokiaCSI", f"--data.root={root}", f"--out={run}")
    read = (
        f"for name in {names}:\n    file = open(name, 'rb', 0)\n    while file.readinto(room): pass"
    )
    sides = {
        "`aoa predict` on one track": aoa("predict", run, tracks[0], f"--out={root}/p.csv"),
        "Reading the three files' bytes": python("room = bytearray(1 << 20)", read),
        "Loading one track with h5py": python(
            "import h5py", f"h5py.File({names[0]!r})['Hd_all'][()]"
        ),
    }
    for job, side in sides.items():
        timing = side.measure()
        row(job, timing.process_s, timing.peak_mb)
    accuracy = json.loads((run / "summary.json").read_text())["headline"]["accuracy"]
    named = (pd.read_csv(root / "p.csv")["track"] == int(tracks[0].stem[1:-2])).mean()
    print(f"\nAccuracy {accuracy:.3f}; the right track in {named:.0%} of the predictions")


def main(snapshots="120000"):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AOA_CACHE_DIR"], root = folder, Path(folder)
        first = write_v73(root / "first.mat", 2000, 0)
        aoa("features", first, f"--out={root}/f.npz").measure()  # compiles the kernels, if need be
        for track, azimuth_deg in AZIMUTHS_DEG.items():
            write_v73(root / f"t{track}_1.mat", int(snapshots), azimuth_deg)
        os.sync()  # or the run's own small writes would wait for these
        measure(root)


if __name__ == "__main__":
    main(*sys.argv[1:])
