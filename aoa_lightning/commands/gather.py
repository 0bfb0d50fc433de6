"""``aoa gather RUN... --out=DIR``."""

import argparse
from datetime import datetime
from pathlib import Path

from aoa_lightning.commands import user_path
from aoa_lightning.errors import InputError
from aoa_lightning.runs.folder import RECORD, SUMMARY


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="aoa gather",
        description="Join runs into one report with intervals over seeds, or list the files "
        "that an array of `features` or `predict` wrote.",
    )
    parser.add_argument("parts", type=Path, nargs="+", metavar="RUN")
    parser.add_argument("--out", type=user_path, required=True, help="the folder for the report")
    parser.add_argument(
        "--since",
        type=datetime.fromisoformat,
        metavar="TIME",
        help="count results from before this ISO time as unfinished",
    )
    args = parser.parse_args(argv)

    def finished(path: Path) -> bool:
        return path.is_file() and (not args.since or path.stat().st_mtime >= args.since.timestamp())

    if (args.out / RECORD).exists():
        raise InputError(f"--out={args.out} is a run's own folder; choose another")
    parts = list({path.resolve(): path for path in args.parts}.values())
    files = [path for path in parts if finished(path)]
    runs = [path for path in parts if finished(path / SUMMARY)]
    if files and runs:
        raise InputError(f"gather takes run folders or files, not both ({runs[0]}, {files[0]})")
    done = {*files, *runs}
    missing = ", ".join(str(path) for path in parts if path not in done)
    if done:
        from aoa_lightning.runs.gather import gather_files, gather_runs
        from aoa_lightning.runs.outputs import print_results

        note = f" Unfinished, and left out: {missing}." if missing else ""
        results, source = (gather_runs if runs else gather_files)(runs or files, args.out, note)
        print_results(args.out, source, results)
    if missing:
        raise InputError(f"these have not finished: {missing}")
