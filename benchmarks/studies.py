"""Wall time and peak memory of each default study on the command line, with no cached features.

python benchmarks/studies.py [STUDY ...]
"""

import os
import sys
import tempfile

from sides import aoa

STUDIES = ["localize", "augment", "stream", "fewshot", "lifecycle", "jammer", "uwb", "rss"]

print(f"aoa --help: {min(aoa('--help').measure().process_s for _ in range(5)):.2f} s", flush=True)
for study in sys.argv[1:] or STUDIES:
    with tempfile.TemporaryDirectory() as folder:
        command = aoa("run", study, f"--out={folder}/run")
        timing = command.measure(os.environ | {"AOA_CACHE_DIR": folder})
        print(f"aoa run {study}: {timing.process_s:.0f} s, {timing.peak_mb:.0f} MB", flush=True)
