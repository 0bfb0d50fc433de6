"""Wall time and peak memory of each default study on the command line, with no cached features.

python benchmarks/studies.py [STUDY ...]
"""

import os
import subprocess
import sys
import tempfile
import time

STUDIES = ["localize", "augment", "stream", "fewshot", "lifecycle", "jammer", "uwb", "rss"]


def measure(*argv, **variables):
    """Seconds and megabytes of one ``aoa`` command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "aoa_lightning", *argv],
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"aoa {' '.join(argv)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


print(f"aoa --help: {min(measure('--help')[0] for _ in range(5)):.2f} s", flush=True)
for study in sys.argv[1:] or STUDIES:
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes = measure("run", study, f"--out={folder}/run", AOA_CACHE_DIR=folder)
    print(f"aoa run {study}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
