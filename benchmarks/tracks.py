"""Tracks of Nokia's shape that are quick to write, and the script that one would use without us."""

import zlib

import h5py
import numpy as np

CHUNK = (100, 1, 64)  # snapshots, subcarriers and antennas


def blocks(snapshots, azimuth_deg, subcarriers=50, seed=0):
    """``[100, subcarriers, 64]`` at a time: a moving source and a fading echo, in fresh noise."""
    rng = np.random.default_rng([seed, round(azimuth_deg) + 90])
    row, column = np.divmod(np.arange(64), 16)
    for start in range(0, snapshots, CHUNK[0]):
        angles = np.radians([azimuth_deg + 8 * start / snapshots, -azimuth_deg / 2 - 30])
        paths = np.exp(-1j * np.pi * (np.outer(np.sin(angles), column) + 0.3 * row))
        gains = rng.normal(size=(CHUNK[0] * subcarriers, 2, 2)) @ [1, 1j] * [1, 0.3]
        block = gains.astype("c8") @ paths.astype("c8")
        noise = rng.bit_generator.random_raw(block.size // 2).view(np.int16)
        block += (noise * np.float32(1e-5)).view("c8").reshape(block.shape)
        yield block.reshape(-1, subcarriers, 64)


def write_v73(path, snapshots, azimuth_deg, kind="plain", subcarriers=50, seed=0):
    """``kind`` is plain, double or gzip. A gzip track repeats one block, as packing is slow."""
    part = "f8" if kind == "double" else "f4"
    pair = np.dtype([("real", part), ("imag", part)])
    options = {"chunks": CHUNK, "compression": "gzip"} if kind == "gzip" else {}
    source = blocks(snapshots, azimuth_deg, subcarriers, seed)
    with h5py.File(path, "w", userblock_size=512) as file:
        data = file.create_dataset("Hd_all", (snapshots, subcarriers, 64), pair, **options)
        if kind == "gzip":
            packed = [zlib.compress(one.tobytes(), 3) for one in next(source).swapaxes(0, 1)]
        for start in range(0, snapshots, CHUNK[0]):
            if kind == "gzip":
                for subcarrier, chunk in enumerate(packed):
                    data.id.write_direct_chunk((start, subcarrier, 0), chunk)
            else:
                block = next(source).astype(np.result_type(part, "c8"), copy=False)
                data[start : start + CHUNK[0]] = block.view(pair)[: snapshots - start]
    return path


def numpy_features(csi, rows=4, window=2000, hop=1000):
    """MUSIC and ESPRIT angles and the log covariance, of ``[antenna, subcarrier, time]``."""
    size = len(csi) // rows
    grid = np.radians(np.arange(-90, 90.05, 0.1))
    steering = np.exp(-1j * np.pi * np.outer(np.arange(size), np.sin(grid))).astype("c8")
    x = csi.reshape(rows, size, *csi.shape[1:]).swapaxes(1, 2)
    parts = (np.ascontiguousarray(x[..., t : t + window]) for t in range(0, x.shape[-1], hop))
    cov = np.array([p @ p.conj().swapaxes(2, 3) for p in parts if p.shape[-1] == window])
    source = np.linalg.eigh(cov)[1][..., -1].reshape(-1, size)
    peaks = [
        abs(one.conj() @ steering).argmax(1) for one in np.array_split(source, len(cov) // 8 + 1)
    ]
    music = np.degrees(grid[np.concatenate(peaks)]).reshape(len(cov), -1)
    turn = np.angle((source[:, :-1] * source[:, 1:].conj()).sum(1))
    esprit = np.degrees(np.arcsin(turn / np.pi)).reshape(len(cov), -1)
    values, vectors = np.linalg.eigh(cov.mean(2))
    logs = np.log(values / values.sum(-1, keepdims=True) + 1e-5)
    matrix = ((vectors * logs[..., None, :]) @ vectors.conj().swapaxes(2, 3)).mean(1)
    return {"music": music, "esprit": esprit, "covariance": matrix.reshape(len(cov), -1).view("f4")}
