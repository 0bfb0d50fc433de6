"""Array signals built from path lengths, and small files in each format's true layout."""

import json

import h5py
import numpy as np
import scipy.io

from aoa_lightning.features.table import FeatureTable

LINE = "elements: 8\nspacing_wavelengths: 0.5\nwindow: 100\n"


def noise(*shape, seed=0):
    return (np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]).astype(np.complex64)


def signal(azimuth_deg, elements=8, subcarriers=1, snapshots=400, rows=1, seed=0, positions=None):
    """``[rows * elements, subcarriers, snapshots]`` at 20 dB. Lengths are in wavelengths."""
    if positions is None:
        positions = np.outer(np.arange(elements), [0, -0.5])
    source = 1e5 * np.array([np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg))])
    wave = np.tile(np.exp(-2j * np.pi * np.linalg.norm(source - positions, axis=1)), rows)
    clean = wave[:, None, None] * noise(subcarriers, snapshots, seed=seed)
    return (clean + 0.1 * noise(*clean.shape, seed=seed + 1)).astype(np.complex64)


def save_v5(path, samples, key="Hd_all"):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, {key: samples})
    return path


def save_v73(path, samples, key="Hd_all", **options):
    """HDF5 behind MATLAB's header, with the axes reversed and a real/imag compound."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = samples.real.dtype
    pairs = np.ascontiguousarray(samples.T).view([("real", part), ("imag", part)])
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset(key, data=pairs, **options).attrs["MATLAB_class"] = np.bytes_("single")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def save_sigmf(stem, samples):
    """``samples`` is ``[channels, time]``."""
    np.ascontiguousarray(samples.T, "<c8").tofile(stem.with_suffix(".sigmf-data"))
    info = {"core:datatype": "cf32_le", "core:num_channels": len(samples), "core:version": "1.2.0"}
    meta = {"global": info, "captures": [{"core:sample_start": 0}], "annotations": []}
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return stem.with_suffix(".sigmf-meta")


def windows(*recordings, span=2):
    """A featureless table from (track, recording, windows[, group]), with a hop of 1."""
    tables = []
    for track, name, count, *group in recordings:
        labels = (np.full(count, v) for v in (track, "all", name, group[0] if group else name))
        tables.append(FeatureTable({}, *labels, np.arange(count), np.arange(count), span))
    return FeatureTable.concatenate(tables)
