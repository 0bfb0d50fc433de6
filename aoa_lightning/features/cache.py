"""Features of labelled recordings, kept on disk by data, settings and code."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.features.extract import Extracted, Extractor
from aoa_lightning.features.stream import count_windows
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.arrays import load_arrays, save_arrays
from aoa_lightning.io.digest import cache_dir, code_digest, digest, files_digest
from aoa_lightning.io.progress import progress_bar
from aoa_lightning.io.recording import Recording


def feature_table(
    recordings: Sequence[tuple[Entry, Recording]],
    extractor: Extractor,
    cache: bool = False,
    origin: object = None,
) -> FeatureTable:
    """All the recordings' windows. Every recording is checked before any is read.

    Args:
        recordings: Each with its labels.
        extractor: What to compute.
        cache: Look for the features in the cache, and leave them there.
        origin: With its name, identifies a recording that has no files: a simulator's settings.
    """
    layout = extractor.layout
    total = sum(count_windows(recording, layout) for _, recording in recordings)
    tables, noted = [], defaultdict(list)
    with progress_bar("features", total, unit="window") as bar:
        for entry, recording in recordings:
            if cache:
                found = _cached(recording, extractor, origin, bar.update)
            else:
                found = extractor(recording, bar.update)
            window = np.arange(count_windows(recording, layout))
            labels = (entry.track, entry.region, entry.name, entry.group or entry.name)
            track, region, name, group = (np.full(len(window), label) for label in labels)
            for note in found.notes:
                noted[note].append(entry.name)
            columns = (track, region, name, group, window, window * layout.step)
            tables.append(FeatureTable(found.features, *columns, layout.window))
    notes = tuple(f"{_listed(names)}: {note}" for note, names in noted.items())
    return replace(FeatureTable.concatenate(tables), notes=notes)


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more"


def _cached(
    recording: Recording, extractor: Extractor, origin: object, advance: Callable[[int], object]
) -> Extracted:
    data = files_digest(recording.files) if recording.files else (origin, recording.name)
    code = code_digest("doa", "io", "simulate", "features")
    key = digest(data, asdict(extractor.layout), extractor.kinds, code)
    path = cache_dir() / "features" / f"{key}.npz"
    with suppress(OSError, InputError):  # not there yet, or damaged
        features, meta = load_arrays(path)
        advance(count_windows(recording, extractor.layout))
        return Extracted(features, meta["notes"])
    found = extractor(recording, advance)
    with suppress(OSError):  # a full or read-only disk only costs time
        save_arrays(path, found.features, {"notes": found.notes})
    return found
