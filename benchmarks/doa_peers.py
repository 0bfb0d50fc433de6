"""Each estimator beside doa_py or pyroomacoustics: agreement, a batch of 10,000, and one estimate.

    python benchmarks/doa_peers.py

Times run from samples (8 elements, 200 snapshots) to angles. The peers have no batch interface, so
their time per estimate comes from a loop over the first 30. It needs the ``bench`` extra.
"""

import numpy as np
import pyroomacoustics as pra
from doa_common import GRID_DEG, best_s, record
from doa_py import algorithm, arrays
from scipy.signal import find_peaks

from aoa_lightning import doa
from aoa_lightning.doa.arrays import SPEED_OF_LIGHT_M_S

BATCH, LOOP = 10_000, 30
CARRIER_HZ = 3e9
LINE, THEIR_LINE = doa.ULA(8), arrays.UniformLinearArray(8, 0.5)
CIRCLE = doa.UCA(8, 0.5, carrier_hz=CARRIER_HZ)
LEVEL_CIRCLE = doa.UCA(8, 0.5, carrier_hz=CARRIER_HZ, elevation_deg=0)
BINS = np.array([5, 6, 7, 8])  # of an FFT whose eighth bin is the carrier


def two_peaks(spectrum):
    peaks = find_peaks(spectrum)[0]
    return np.sort(GRID_DEG[peaks[np.argsort(spectrum[peaks])[-2:]]])


def doa_py_cases():
    x = record(LINE.steering([-20.0, 35.0]), BATCH // 10, 200)
    x -= x.mean(axis=-1, keepdims=True)  # as doa_py does
    view = (2, THEIR_LINE, 3e8)
    peers = {
        "music": lambda x: two_peaks(algorithm.music(x, *view, GRID_DEG)),
        "root_music": lambda x: algorithm.root_music(x, *view),
        "esprit": lambda x: algorithm.esprit(x, *view),
    }
    for name, peer in peers.items():
        ours = doa.METHODS[name]
        yield (
            f"{name} / doa_py",
            x,
            lambda x, f=ours: f(doa.covariance(x), LINE, 2).angles_deg,
            peer,
        )
    short = doa.ULA(6)
    yield (
        "smoothed music / doa_py",
        x,
        lambda x: doa.music(doa.smooth(doa.covariance(x), 6), short, 2).angles_deg,
        lambda x: two_peaks(algorithm.smoothed_music(x, *view, GRID_DEG, 6)),
    )


def acoustic(kind, **grid):
    """A function from samples [M, T], or [bins, M, T], to pyroomacoustics' angles."""
    finder = kind(CIRCLE.positions_m.T, 2 * CARRIER_HZ, 16, SPEED_OF_LIGHT_M_S, **grid)

    def locate(x):
        x = x.reshape(-1, 8, 200)
        frames = np.zeros((8, 9, 200), x.dtype)
        frames[:, -len(x) :] = x.swapaxes(0, 1)
        finder.locate_sources(frames, freq_bins=BINS[-len(x) :])
        angles = [finder.azimuth_recon]
        if finder.dim == 3:
            angles.append(np.pi / 2 - finder.colatitude_recon)
        return np.degrees(np.concatenate(angles))

    return locate


def both_angles(x):
    found = doa.music(doa.covariance(x), CIRCLE)
    return np.concatenate([found.angles_deg, found.elevation_deg], axis=-1)


def acoustic_cases():
    ring = np.radians(np.arange(0, 360, 0.25))
    dome = {"azimuth": np.radians(np.arange(360)), "colatitude": np.radians(np.arange(1, 90))}
    x = record(CIRCLE.steering([70.0]), BATCH // 10, 200)
    yield (
        "bartlett / pyroomacoustics SRP, 0.25° grid",
        x / abs(x),  # SRP keeps only the phases
        lambda x: doa.bartlett(doa.covariance(x), LEVEL_CIRCLE).angles_deg,
        acoustic(pra.doa.SRP, azimuth=ring),
    )
    x = record(CIRCLE.steering([70.0], 40.0), BATCH // 10, 200)
    name = "music in two angles / pyroomacoustics, 1° grid"
    yield name, x, both_angles, acoustic(pra.doa.MUSIC, dim=3, **dome)
    circles = [doa.UCA(8, 0.5 * k / 8) for k in BINS]
    x = np.stack(
        [record(c.steering([70.0]), BATCH // 10, 200, seed=i) for i, c in enumerate(circles)]
    )
    yield (
        "wideband music, 4 bins / pyroomacoustics, 0.25° grid",
        x.swapaxes(0, 1),
        lambda x: doa.wideband(doa.covariance(x), LEVEL_CIRCLE, BINS * CARRIER_HZ / 8).angles_deg,
        acoustic(pra.doa.MUSIC, azimuth=ring),
    )


def compare(name, x, ours, peer):
    x = np.concatenate([x] * (BATCH // len(x)))
    difference = abs(ours(x[:LOOP]) - [peer(item) for item in x[:LOOP]]).max()
    batch_us = best_s(lambda: ours(x)) * 1e6 / BATCH
    one_us, peer_us = (
        best_s(lambda f=f: [f(item) for item in x[:LOOP]], 3) * 1e6 / LOOP for f in (ours, peer)
    )
    print(
        f"{name}: within {difference:.3f}°; theirs {peer_us:.0f} µs; batched {batch_us:.2f} µs "
        f"({peer_us / batch_us:.0f}×); alone {one_us:.0f} µs ({peer_us / one_us:.1f}×)"
    )


if __name__ == "__main__":
    for cases in (doa_py_cases, acoustic_cases):
        for case in cases():
            compare(*case)
