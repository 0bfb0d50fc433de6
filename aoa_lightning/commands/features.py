"""``aoa features FILE... --out=F.npz``. It never imports torch."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from aoa_lightning.commands.layout_options import (
    add_layout_options,
    check_output,
    chosen_data,
    chosen_layout,
)
from aoa_lightning.errors import InputError

if TYPE_CHECKING:
    from aoa_lightning.features.table import FeatureTable
    from aoa_lightning.io.array_sets import Entry

_SHOWN_FILES = 12


def main(argv: list[str]) -> None:
    args = _parser().parse_intermixed_args(argv)

    from aoa_lightning.features.cache import feature_table
    from aoa_lightning.features.extract import Extractor
    from aoa_lightning.features.files import open_entries, unlabelled
    from aoa_lightning.io.arrays import save_arrays

    layout = chosen_layout(args)
    kinds = args.features and [kind.strip() for kind in args.features.strip("[]").split(",")]
    extractor = Extractor(layout, kinds, args.device)
    entries = unlabelled(args.files, layout) if args.files else _whole_data_set(args)
    check_output(args.out, (".npz",), [path for entry in entries for path in entry.files])
    table = feature_table(open_entries(entries, layout), extractor)
    columns = {"recording": table.recording, "window": table.window, "start": table.start}
    if any(table.tracks):
        columns |= {"track": table.track, "region": table.region, "group": table.group}
    save_arrays(
        args.out, table.features | columns, {"layout": asdict(layout), "notes": table.notes}
    )
    for note in table.notes:
        print(f"note: {note}", file=sys.stderr)
    _print_summary(table)
    shapes = ", ".join(f"{kind} {values.shape}" for kind, values in table.features.items())
    print(f"\nWrote {args.out}: {shapes}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aoa features",
        description="Extract angles and covariance features, with one row for each window.",
        epilog="Without --data or --layout, files are read as Nokia's (Hd_all, 4 × 16 × 50).",
        allow_abbrev=False,
    )
    parser.add_argument(
        "files", type=Path, nargs="*", metavar="FILE", help="if none, the whole data set in --root"
    )
    parser.add_argument("--out", type=Path, default=Path("features.npz"), help="the file to write")
    add_layout_options(parser)
    parser.add_argument("--manifest", "--data.manifest", help="ArrayFiles' table, in --root")
    parser.add_argument(
        "--features",
        "--method",
        help="with commas: music, esprit, bearing, covariance, spectrum (these by default), "
        "panel, bartlett, capon, root_music, esprit_ls",
    )
    parser.add_argument(
        "--device", "--data.device", choices=("auto", "cpu", "cuda"), default="auto"
    )
    return parser


def _whole_data_set(args: argparse.Namespace) -> list["Entry"]:
    from aoa_lightning.io import array_sets

    if args.root is None:
        raise InputError("name the files to read, or a data set with --data and --data.root")
    match chosen_data(args):
        case "NokiaCSI":
            return array_sets.nokia_entries(args.root)
        case "PowderIQ":
            return array_sets.powder_entries(args.root)
        case "KULeuvenCSI":
            samples = array_sets.kuleuven_samples(args.root).values()
            return [array_sets.Entry(path.name, [path]) for path in samples]
    return array_sets.manifest_entries(array_sets.manifest_path(args.root, args.manifest))


def _print_summary(table: "FeatureTable") -> None:
    import numpy as np

    kind, values = next(iter(table.features.items()))
    names = list(dict.fromkeys(table.recording.tolist()))
    width = max(map(len, ["file", *names[:_SHOWN_FILES]]))
    print(f"{'file':<{width}}  windows  invalid  median {kind}")
    for name in names[:_SHOWN_FILES]:
        own = values[table.recording == name]
        valid = own[~np.isnan(own)]
        median = f"{np.median(valid):.2f}" if valid.size else "–"
        print(
            f"{name:<{width}}  {len(own):>7}  {own.size - valid.size:>7}  {median:>{7 + len(kind)}}"
        )
    if len(names) > _SHOWN_FILES:
        print(f"and {len(names) - _SHOWN_FILES} more")
