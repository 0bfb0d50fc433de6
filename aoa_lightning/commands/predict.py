"""``aoa predict RUN FILE... --out=F.csv``."""

import argparse
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from aoa_lightning import startup
from aoa_lightning.commands import user_path
from aoa_lightning.errors import InputError
from aoa_lightning.predictors import BY_STUDY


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
    from aoa_lightning.runs.console import quiet_libraries
    from aoa_lightning.runs.data_options import is_shipped, parse_data, take_text
    from aoa_lightning.runs.source import Source
    from aoa_lightning.runs.tables import shown_table

    source = Source(args.run)
    name = source.config["study"] if source.is_run else "module"
    data = source.config.get("data") or {}
    if name in BY_STUDY:
        classes = data.get("class_path"), take_text("--data", overrides)[0]
        if all(map(is_shipped, filter(None, classes))):
            startup.only_reading_files()
    kind, predict = _predictor(name)
    if predict is None:
        raise InputError(f"{args.run} is a run of {name}, which has no model for files")
    quiet_libraries()
    table = predict(args.run, args.files, parse_data(kind, data, overrides))
    write_csv(args.out, table)
    print(shown_table(table.head(8)).to_string(index=False))
    print(f"\nWrote {len(table)} rows to {args.out}")


def _predictor(name: str) -> tuple[type, Callable[..., Any] | None]:
    """A study's family of DataModules and its ``predict``, if possible without the study itself."""
    if name in BY_STUDY:
        module = import_module(f"aoa_lightning.predictors.{BY_STUDY[name]}")
        return module.DATA, module.predict

    from aoa_lightning.studies import find_study

    study = find_study(name)
    return study.data, study.predict
