"""Features of labelled recordings, kept on disk by data, settings and code."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from aoa_lightning.errors import InputError
from aoa_lightning.features.extract import Extracted, Extractor
from aoa_lightning.features.layout import Layout
from aoa_lightning.features.stream import count_windows
from aoa_lightning.features.table import FeatureTable, joined_features
from aoa_lightning.io.array_sets import Entry
from aoa_lightning.io.arrays import load_arrays, save_arrays
from aoa_lightning.io.digest import cache_dir, code_digest, digest, files_digest
from aoa_lightning.io.progress import progress_bar
from aoa_lightning.io.recording import Recording
from aoa_lightning.threads import num_threads

_BATCH_SAMPLES = 2**21  # shorter recordings are computed together
_SAMPLES_AT_ONCE = 2**25  # in all the recordings that threads work on side by side


def feature_table(
    recordings: Sequence[tuple[Entry, Recording]],
    extractor: Extractor,
    cache: bool = False,
) -> FeatureTable:
    """All the recordings' windows. Every recording is checked before any is read.

    Args:
        recordings: Each with its labels.
        extractor: What to compute.
        cache: Look for the features in the cache, and leave them there.
    """
    entries, opened = zip(*recordings, strict=True)
    counts = [count_windows(recording, extractor.layout) for recording in opened]
    settings = digest(asdict(extractor.layout), code_digest("doa", "io", "simulate", "features"))
    paths = [_cache_path(one, settings) if cache else None for one in opened]
    stored = {i: _load(path, extractor.kinds) for i, path in enumerate(paths) if path}
    found = {i: one for i, one in stored.items() if one}
    missing = {i: one for i, one in enumerate(opened) if i not in found}
    with progress_bar("features", sum(counts[i] for i in missing), unit="window") as bar:

        def compute(batch: list[int]) -> None:
            results = extractor.together([missing[i] for i in batch], bar.update)
            for i, result in zip(batch, results, strict=True):
                found[i] = result
                if path := paths[i]:
                    with suppress(OSError):  # a full or read-only disk only costs time
                        save_arrays(path, result.features, {"notes": result.notes})

        _in_batches(compute, missing)
    return _table(entries, [found[i] for i in range(len(opened))], counts, extractor.layout)


def _in_batches(compute: Callable[[list[int]], None], recordings: Mapping[int, Recording]) -> None:
    """Short recordings go side by side. A long one has the threads to itself."""
    batches = list(_batches(recordings))
    largest = max((math.prod(one.shape) for one in recordings.values()), default=0)
    threads = min(num_threads(), len(batches), _SAMPLES_AT_ONCE // max(largest, _BATCH_SAMPLES))
    # The matrices are small, so BLAS's own threads would only fight ours.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(max(threads, 1)) as pool:
        list(pool.map(compute, batches) if threads > 1 else map(compute, batches))


def _batches(recordings: Mapping[int, Recording]) -> Iterator[list[int]]:
    """The keys of neighbours that have the same subcarriers, and together are short."""
    batch: list[int] = []
    samples = 0
    for key, recording in recordings.items():
        samples += math.prod(recording.shape)
        if batch and (
            samples > _BATCH_SAMPLES or recording.shape[1] != recordings[batch[0]].shape[1]
        ):
            yield batch
            batch, samples = [], math.prod(recording.shape)
        batch.append(key)
    if batch:
        yield batch


def _cache_path(recording: Recording, settings: str) -> Path | None:
    data = files_digest(recording.files) if recording.files else recording.origin
    return None if data is None else cache_dir() / "features" / f"{digest(data, settings)}.npz"


def _load(path: Path, kinds: Sequence[str]) -> Extracted | None:
    """None if the file is not there, is damaged, or lacks one of the kinds."""
    with suppress(OSError, InputError):
        features, meta = load_arrays(path)
        if set(kinds) <= set(features):
            wanted = {k: x for k, x in features.items() if k.removesuffix("_elevation") in kinds}
            return Extracted(wanted, meta["notes"])
    return None


def _table(
    entries: Sequence[Entry], found: list[Extracted], counts: list[int], layout: Layout
) -> FeatureTable:
    names = [entry.name for entry in entries]
    noted = defaultdict(list)
    for name, one in zip(names, found, strict=True):
        for note in one.notes:
            noted[note].append(name)
    labels = zip(*((e.track, e.region, e.name, e.group or e.name) for e in entries), strict=True)
    track, region, recording, group = (np.repeat(column, counts) for column in labels)
    window = np.concatenate([np.arange(count) for count in counts])
    return FeatureTable(
        joined_features([one.features for one in found], names),
        *(track, region, recording, group, window, window * layout.step),
        span=layout.window,
        notes=tuple(f"{_listed(owners)}: {note}" for note, owners in noted.items()),
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more"
