"""The options with which ``aoa features`` and ``aoa inspect`` learn how to read a file."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from aoa_lightning.errors import InputError

if TYPE_CHECKING:
    from aoa_lightning.features.layout import Layout

DATA_SETS = ("NokiaCSI", "PowderIQ", "KULeuvenCSI", "ArrayFiles")
_OPTIONS = {
    "root": (Path, "the data set's folder"),
    "layout": (Path, "a YAML file of key, axes and geometry; `aoa inspect` prints a start"),
    "key": (str, "the array's name in the file"),
    "rows": (int, "rows of the array"),
    "elements": (int, "antennas in a row"),
    "subcarriers": (int, "subcarriers to use"),
    "window": (int, "snapshots in a window"),
    "hop": (int, "snapshots between windows"),
}


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    """Each option also has the name that ``aoa run`` gives it."""
    parser.add_argument("--data", choices=DATA_SETS, help="read files as this data set's are read")
    for name, (kind, text) in _OPTIONS.items():
        parser.add_argument(f"--{name}", f"--data.{name}", type=kind, help=text)


def chosen_data(args: argparse.Namespace) -> str:
    """A YAML file on its own describes the user's array, and nothing at all means Nokia's."""
    return args.data or ("ArrayFiles" if args.layout else "NokiaCSI")


def chosen_layout(args: argparse.Namespace) -> "Layout":
    from aoa_lightning.features.layout import KULEUVEN, NOKIA, POWDER, Layout, read_layout
    from aoa_lightning.io.array_sets import LAYOUT_NAME

    data, path = chosen_data(args), args.layout
    layout = dict(zip(DATA_SETS, (NOKIA, POWDER, KULEUVEN, Layout()), strict=True))[data]
    if data == "ArrayFiles":
        path = (args.root or Path()) / (path or LAYOUT_NAME)
    if path:
        layout = read_layout(path, layout)
    sizes = {name: getattr(args, name) for name in ("key", "rows", "elements", "subcarriers")}
    return layout.changed(**sizes).windowed(args.window, args.hop)


def check_output(out: Path, suffixes: tuple[str, ...], inputs: list[Path]) -> None:
    """Refuse, before any work, a name that would be misread later or would destroy an input."""
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise InputError(f"{out} must be a file name that ends in {' or '.join(suffixes)}")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} would overwrite an input; choose another name")
