"""Which files make up a data set of array recordings, and their labels."""

import glob
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.formats import list_stored
from aoa_lightning.io.recording import natural

LAYOUT_NAME = "array.yaml"
NO_REGION, OTHER_REGION = "all", "other"
_REGION_SPELLINGS = {"los": "LoS", "los.": "LoS", "nlos": "NLoS", "nlos.": "NLoS"}
NOKIA_REGIONS = dict.fromkeys(("6", "9", "10", "11", "12"), "LoS")
NOKIA_REGIONS |= dict.fromkeys(("1", "2", "3", "13", "20"), "NLoS")


class Entry(NamedTuple):
    """The files of one recording. ``group`` is what a split keeps whole; by default, ``name``."""

    name: str
    files: Sequence[Path]
    track: str = ""
    region: str = NO_REGION
    group: str = ""


def nokia_entries(
    root: Path, tracks: Sequence[object] | None = None, regions: Mapping[str, str] | None = None
) -> list[Entry]:
    """``<root>/t<track>/*.mat`` or ``<root>/t<track>_*.mat``, each track's parts in order.

    A track whose region is neither in the paper nor in ``regions`` is in the region ``other``.
    """
    parts = defaultdict(list)
    for path in [*_visible(root, "*"), *_visible(root, "*/*")]:
        place = path.relative_to(root).as_posix()
        if match := re.fullmatch(r"t0*(\d+)(/[^/]*|_[^/]*|)\.mat", place, re.IGNORECASE):
            parts[match[1]].append(path)
    wanted = sorted(parts, key=natural) if tracks is None else list(dict.fromkeys(map(str, tracks)))
    for track in wanted or ["<track>"]:
        if track not in parts:
            raise InputError(
                f"Found neither {root}/t{track}/*.mat nor {root}/t{track}_*.mat; set --data.root "
                "to the folder that holds the tracks"
            )
    known = NOKIA_REGIONS | dict(regions or {})
    return [
        Entry(f"t{name}", sorted(parts[name], key=natural), name, known.get(name, OTHER_REGION))
        for name in wanted
    ]


def powder_entries(root: Path, sites: Sequence[int] | None = None) -> list[Entry]:
    """``client_x<site>_for_az.mat`` of the eight sites, or of those asked for."""
    paths = {site: root / f"client_x{site}_for_az.mat" for site in sites or range(1, 9)}
    for path in paths.values():
        if not path.is_file():
            raise InputError(
                f"{path} does not exist; set --data.root to the folder of client_x*.mat files, "
                "or choose sites with --data.sites"
            )
    return [Entry(path.name, [path], str(site)) for site, path in paths.items()]


def powder_angle_deg(path: Path) -> float | None:
    """The surveyed angle that a row sees, ``asin(sin az · sin |el|)``, if the files give it."""
    other = path.with_name(path.name.replace("_for_az", "_for_elev"))
    if not other.is_file():
        return None
    found = list_stored(path).get("output_az"), list_stored(other).get("output_elev")
    if found[0] is None or found[1] is None:
        return None
    azimuth, elevation = np.radians([found[0][()].item(), found[1][()].item()])
    return float(np.degrees(np.arcsin(np.sin(azimuth) * np.sin(abs(elevation)))))


def kuleuven_samples(root: Path) -> dict[int, Path]:
    """``samples/channel_measurement_<number>.npy`` by number, ascending."""
    names = (
        re.fullmatch(r"channel_measurement_(\d+)\.npy", p.name) for p in _visible(root, "samples/*")
    )
    found = {int(match[1]): root / "samples" / match[0] for match in names if match}
    if not found:
        raise InputError(
            f"Found no {root}/samples/channel_measurement_*.npy; set --data.root to one "
            "scenario's folder, such as ULA_lab_LoS"
        )
    return dict(sorted(found.items()))


def kuleuven_positions_m(root: Path, numbers: Sequence[int]) -> np.ndarray | None:
    """x and y ``[N, 2]`` of these samples, from ``user_positions.npy`` if it is there."""
    path = root / "user_positions.npy"
    if not path.is_file():
        return None
    stored = list_stored(path)[""]
    if len(stored.shape) != 2 or stored.shape[1] < 2 or stored.shape[0] <= max(numbers):
        raise InputError(
            f"{path} has shape {stored.shape}; expected x, y, z for sample {max(numbers)} too"
        )
    positions_m = stored[()][list(numbers), :2] / 1000
    if not np.isfinite(positions_m).all():
        raise InputError(f"{path} has positions that are not finite; copy it again")
    return positions_m


def manifest_path(root: Path, name: str | None = None) -> Path:
    """``root/name``, or the folder's one manifest."""
    if name:
        return root / name
    names = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
    found = sorted(path for path in _visible(root, "*") if path.name.lower() in names)
    if len(found) != 1:
        cause = f"has {' and '.join(p.name for p in found)}" if found else "has no manifest.csv"
        raise InputError(f"{root} {cause}; name the table of files and tracks with --data.manifest")
    return found[0]


def manifest_entries(path: Path) -> list[Entry]:
    """A table with the columns file and track, and optionally region and group.

    A file is relative to the table's folder. With ``*`` it names all the parts of a recording.
    """
    from aoa_lightning.io.tables import fold, read_table

    table = read_table(path, required=["file", "track"])
    columns = {}
    for name, default in (("track", ""), ("region", NO_REGION), ("group", "")):
        cells = table.text(name, allow_blank=name != "track").tolist() if name in table else []
        spelling = dict(_REGION_SPELLINGS) if name == "region" else {}
        columns[name] = [spelling.setdefault(fold(cell), cell) for cell in cells]
        if not any(columns[name]):
            columns[name] = [default] * len(table)
        elif "" in columns[name]:
            raise table.error(columns[name].index(""), name, "is blank; fill in every row or none")
    entries: list[Entry] = []
    region_of: dict[str, str] = {}
    listed: set[Path] = set()
    for row, (cell, *labels) in enumerate(zip(table.text("file"), *columns.values(), strict=True)):
        name = str(cell).replace("\\", "/")
        entry = Entry(name, _matching(path.parent, name), *labels)
        if not entry.files:
            raise table.error(row, "file", f"is not a file in {path.parent}; correct the name")
        if listed & (files := {file.resolve() for file in entry.files}):
            raise table.error(row, "file", "is listed twice, which would leak; remove one row")
        listed |= files
        if region_of.setdefault(entry.track, entry.region) != entry.region:
            raise table.error(row, "region", f"differs from an earlier row of track {entry.track}")
        entries.append(entry)
    return entries


def _matching(folder: Path, name: str) -> list[Path]:
    if (folder / name).is_file():
        return [folder / name]
    matches = (folder / match for match in glob.glob(name, root_dir=folder))
    return sorted(filter(Path.is_file, matches), key=natural)


def _visible(root: Path, pattern: str) -> list[Path]:
    return [path for path in root.glob(pattern) if not path.name.startswith(".")]
