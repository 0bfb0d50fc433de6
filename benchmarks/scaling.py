"""Time and peak memory of every feature, small and large, beside the obvious script.

    python benchmarks/scaling.py [AREA[.CASE] ...]

Each side runs once in a new process, so start-up counts. An area is a file in ``cases/``:

    @case("Read a wide CSV", "scans", 200, 200_000)
    def read_wide(folder, size):
        path = write_scans(folder, size)
        return {
            "Python": python("from aoa_lightning.io.x import read", f"read({str(path)!r})"),
            "command": aoa("predict", folder / "run", path, f"--out={folder}/p.csv"),
            "script": python("import pandas as pd", f"pd.read_csv({str(path)!r})"),
        }

Sides run in order, so a later one may use what an earlier one wrote, as may the later cases of
an area: they share ``folder``. The side named "script" is what the others are compared with.
Features are cached in ``folder``, and compiled kernels in their usual place.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # the tests know how to write each format
AREAS = sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))
COLUMNS = ("Job", "Size", "Through", "Process, s", "Call, s", "Peak, MB", "Script ÷ ours")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def ratio(script, ours):
    """Of the whole processes, then of the calls alone."""
    calls = f"; call {script.call_s / ours.call_s:.1f}×" if ours.call_s and script.call_s else ""
    return f"{script.process_s / ours.process_s:.1f}×{calls}"


def run_case(function, folder):
    title, unit, sizes = function.case
    for size in sizes:
        timings = {name: side.measure() for name, side in function(folder, size).items()}
        script = timings.get("script")
        for name, timing in timings.items():
            row(
                title,
                f"{size:,} {unit}",
                name,
                f"{timing.process_s:.1f}",
                f"{timing.call_s:.3g}" if timing.call_s else "",
                f"{timing.peak_mb:,.0f}",
                ratio(script, timing) if script and timing is not script else "",
            )


def main(chosen):
    row(*COLUMNS)
    row(*["---"] * len(COLUMNS))
    for area, _, only in (word.partition(".") for word in chosen or AREAS):
        members = vars(importlib.import_module(f"cases.{area}"))
        with tempfile.TemporaryDirectory() as folder:
            os.environ["AOA_CACHE_DIR"] = folder
            for name, function in members.items():
                if hasattr(function, "case") and only in ("", name):
                    run_case(function, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
