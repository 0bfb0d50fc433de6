"""Opening files as a layout describes them."""

from collections.abc import Sequence
from pathlib import Path

from aoa_lightning.errors import InputError
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.recording import Recording, natural


def open_entries(entries: Sequence[Entry], layout: Layout) -> list[tuple[Entry, Recording]]:
    """Each entry with its recording, which is not read yet."""
    return [(entry, layout.open(entry.files)) for entry in entries]


def unlabelled(files: Sequence[Path], layout: Layout) -> list[Entry]:
    """One entry a file, or, where a file holds one antenna, one for each set of files."""
    if not layout.file_per_antenna:
        return [Entry(str(path), [path]) for path in files]
    count = max(layout.channels) + 1 if layout.channels else layout.antennas
    if len(files) % count:
        raise InputError(
            f"axes {layout.axes} mean one file for each of {count} antennas, but {len(files)} "
            f"files were given, starting with {files[0]}; give whole sets, or add an antenna axis"
        )
    sets = [sorted(files[i : i + count], key=natural) for i in range(0, len(files), count)]
    return [Entry(str(paths[0]), paths) for paths in sets]
