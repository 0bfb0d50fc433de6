"""``aoa inspect FILE``. Its findings are YAML comments, so the output can be saved as it is."""

import argparse
import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from aoa_lightning.commands.layout_options import add_layout_options, check_output, chosen_layout
from aoa_lightning.errors import InputError

if TYPE_CHECKING:
    from aoa_lightning.features.layout import Layout
    from aoa_lightning.io.recording import Recording
    from aoa_lightning.io.stored import Stored

_SPECTRA, _SHOWN_SILENT = 200, 8
_GEOMETRY = """geometry: line  # or rectangle, circle, positions
rows: {rows}
elements: {elements}  # check: antennas in a row
spacing_wavelengths: 0.5  # check; or give spacing_m and carrier_hz
window: {window}  # snapshots for one estimate"""
_RAW = """axes: [time, antenna, iq]  # check: the slowest first; without antenna, one file each
raw_dtype: float32  # check: GNU Radio writes float32, an RTL-SDR uint8
raw_shape: [-1, 4, 2]  # check: the length of each axis, -1 for time
iq_order: iq  # check: qi if Q comes first"""


def main(argv: list[str]) -> None:
    args = _parser().parse_intermixed_args(argv)
    if args.data or args.layout:
        _examine(args, chosen_layout(args))
        return
    given = {name for name, value in vars(args).items() if value is not None} - {"files"}
    if given:
        raise InputError(f"--{min(given)} needs the array's geometry; give --layout or --data")
    starts = [_describe(path) for path in args.files]
    print(starts[0])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aoa inspect",
        description="List a file's arrays, find NaNs and dead antennas, and print a starting YAML.",
        epilog="Given --layout or --data, it draws the spectrum over time instead of the YAML.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="one recording's file or files"
    )
    add_layout_options(parser)
    parser.add_argument("--out", type=Path, help="the figure to write (spectrum.png)")
    parser.add_argument(
        "--calibrate",
        metavar="AZ[,EL]",
        help="fit the antennas' gains on this recording's one source, whose direction this is",
    )
    parser.add_argument("--calibration", type=Path, help="the gains to write (calibration.json)")
    return parser


def _comment(text: str) -> None:
    print("#", "".join(char if char.isprintable() else "?" for char in text))


def _describe(path: Path) -> str:
    """Print what the file holds, and return a YAML to start from."""
    from aoa_lightning.io.formats import SUFFIXES, list_stored
    from aoa_lightning.io.iq import SIGMF_SUFFIXES, sigmf_streams
    from aoa_lightning.io.stored import require_file

    require_file(path)
    _comment(f"{path}, {path.stat().st_size:,} bytes")
    if path.suffix.lower() in SIGMF_SUFFIXES:
        streams = [stored for stored, _ in sigmf_streams(path)]
        for stored in streams:
            _list(stored, stored.path.name)
        channels = sum(stored.shape[1] for stored in streams)
        return _GEOMETRY.format(rows=1, elements=channels, window=_window(streams[0].shape[0]))
    if path.suffix.lower() not in SUFFIXES:
        _comment("It has no header. Correct this YAML, then inspect it again with --layout.")
        return f"{_RAW}\n{_GEOMETRY.format(rows=1, elements=4, window=256)}"
    found = list(list_stored(path).values())
    kinds = {stored.key: _list(stored, stored.key or "array") for stored in found}
    usable = [s for s in found if kinds[s.key] == "c" or (kinds[s.key] and 2 in s.shape)]
    usable = [s for s in usable if len(s.shape) - (kinds[s.key] != "c") in (1, 2, 3, 4)]
    if not usable:
        return "# No array holds complex samples, or I and Q along an axis of length 2."
    return _starting_yaml(usable, kinds)


def _list(stored: "Stored", name: str) -> str:
    """Print one array's line and faults. Returns its NumPy kind, or "" if it is not numeric."""
    from aoa_lightning.io.survey import survey

    found = survey(stored)
    _comment(f"  {name}: {stored.shape} {found.dtype if found else stored.dtype}")
    if found is None:
        return ""
    if found.not_finite:
        _comment(f"    {found.not_finite} values are NaN or infinite")
    if found.silent:
        places = ", ".join(found.silent[:_SHOWN_SILENT]) + ", ..." * (
            len(found.silent) > _SHOWN_SILENT
        )
        _comment(f"    silent at {places}: dead antennas, or unused subcarriers")
    return found.dtype.kind


def _starting_yaml(usable: list["Stored"], kinds: dict[str, str]) -> str:
    """Axes are proposed from their lengths, for the user to confirm. No reader does that."""
    stored = max(usable, key=lambda s: (kinds[s.key] == "c", math.prod(s.shape)))
    pattern = re.sub(r"\d+$", "*", stored.key)
    frames = sum(re.sub(r"\d+$", "*", other.key) == pattern for other in usable) > 1
    lines = [f"key: {json.dumps(pattern if frames else stored.key)}"] if stored.key else []
    shape, axes = stored.shape, {}
    if kinds[stored.key] != "c":
        axes[max(axis for axis, length in enumerate(shape) if length == 2)] = "iq"
        lines.append("iq_order: iq  # check: qi if Q comes first")
    free = [axis for axis in range(len(shape)) if axis not in axes]
    axes[max(reversed(free), key=shape.__getitem__)] = "time"
    free = [axis for axis in free if axis not in axes]
    names = ["row", "antenna", "subcarrier"] if len(free) == 3 else ["antenna", "subcarrier"]
    axes |= zip(free, names, strict=False)
    size = {name: shape[axis] for axis, name in axes.items()}
    order = ", ".join(axes[axis] for axis in sorted(axes))
    lines.append(f"axes: [{order}]  # check against {shape}; row and frame are axes too")
    window = size["time"] if frames else _window(size["time"])
    lines.append(
        _GEOMETRY.format(rows=size.get("row", 1), elements=size.get("antenna", 4), window=window)
    )
    return "\n".join([*lines, *[f"hop: {window}"] * frames])


def _window(snapshots: int) -> int:
    """Long enough for an angle, and short enough to give a localizer some tens of windows."""
    return min(snapshots, max(32, min(2000, snapshots // 32)))


def _examine(args: argparse.Namespace, layout: "Layout") -> None:
    import numpy as np

    from aoa_lightning.features.extract import Extractor
    from aoa_lightning.io.recording import natural

    out = args.out or Path("spectrum.png")
    check_output(out, (".png", ".pdf", ".svg"), args.files)
    recording = layout.open(sorted(args.files, key=natural))
    antennas, subcarriers, snapshots = recording.shape
    _comment(
        f"{recording.name}: {antennas} antennas, {subcarriers} subcarriers, {snapshots} snapshots"
    )
    if args.calibrate is not None or args.calibration:
        layout = _calibrate(args, recording, layout)
    found = Extractor(layout, ["music", "bearing"])(recording)
    for note in found.notes or ["no NaN and no dead antenna"]:
        _comment(note)
    bearing_deg = found.features["bearing"]
    if not np.isnan(bearing_deg).all():
        low, median, high = np.nanpercentile(bearing_deg, [5, 50, 95])
        spread = f"90% from {low:.1f}° to {high:.1f}°"
        _comment(f"azimuth over {len(bearing_deg)} windows: median {median:.1f}°, {spread}")
    _draw(recording, layout, out)
    _comment(f"wrote the spectrum over time to {out}")


def _calibrate(args: argparse.Namespace, recording: "Recording", layout: "Layout") -> "Layout":
    from aoa_lightning.features.calibration import fit_calibration

    out = args.calibration or Path("calibration.json")
    check_output(out, (".json",), args.files)
    azimuth, _, elevation = (args.calibrate or "").partition(",")
    try:
        direction = float(azimuth), float(elevation) if elevation else None
    except ValueError:
        raise InputError("give the source's direction, as in --calibrate=20 or =20,-5") from None
    fit_calibration(recording, layout, *direction).save(out)
    _comment(f"wrote {out}; name it in the layout as calibration, relative to the layout's folder")
    return layout.changed(calibration=str(out))


def _draw(recording: "Recording", layout: "Layout", out: Path) -> None:
    from aoa_lightning.features.spectra import music_spectra
    from aoa_lightning.io.atomic import atomic
    from aoa_lightning.runs import figures

    window, azimuth_deg, level_db = music_spectra(recording, layout, _SPECTRA)
    figure, axis = figures.subplots(figsize=(8, 4))
    extent = (window[0] - 0.5, window[-1] + 0.5, azimuth_deg[0], azimuth_deg[-1])
    image = axis.imshow(
        level_db.T, origin="lower", aspect="auto", extent=extent, interpolation="nearest"
    )
    figure.colorbar(image, label="MUSIC spectrum (dB)")
    axis.set(xlabel="window", ylabel="azimuth (°)")
    axis.set_title(Path(recording.name).name, parse_math=False)
    with atomic(out) as partial:
        figure.savefig(partial, dpi=130)
