"""``aoa predict RUN FILE... --out=F.csv``."""

import argparse
from pathlib import Path

from aoa_lightning.commands import user_path
from aoa_lightning.errors import InputError


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="aoa predict",
        description="Apply a finished run's model to new files.",
        epilog="Files are read as in training. --data=CLASS and --data.NAME=VALUE change that.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "run", type=Path, help="the folder of a run or of `aoa fit`, or a checkpoint"
    )
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument(
        "--out", type=user_path, default=Path("predictions.csv"), help="the CSV to write"
    )
    args, overrides = parser.parse_known_args(argv)
    for path in args.files:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.resolve() == args.out.resolve():
            raise InputError(f"--out={args.out} would overwrite an input; choose another name")

    from aoa_lightning.io.spreadsheet import write_csv
    from aoa_lightning.runs.config import parse_data
    from aoa_lightning.runs.console import quiet_libraries
    from aoa_lightning.runs.report import shown_table
    from aoa_lightning.runs.source import Source
    from aoa_lightning.studies import find_study

    quiet_libraries()
    source = Source(args.run)
    config = source.config
    study = find_study(config["study"] if source.models.parent == source.path else "module")
    if study.predict is None:
        raise InputError(f"{args.run} is a run of {study.name}, which has no model for files")
    data = parse_data(study.data, config.get("data") or {}, overrides)
    table = study.predict(args.run, args.files, data)
    write_csv(args.out, table)
    print(shown_table(table.head(8)).to_string(index=False))
    print(f"\nWrote {len(table)} rows to {args.out}")
