"""Time per angle of `doa.aoa_features` on the CPU, beside doa_py and well-batched torch.

    python benchmarks/doa_features.py

The work is 4 rows of 50 subcarriers in complex64, with windows that overlap by half. It needs the
``bench`` extra. Unset any ``OPENBLAS_*`` variable first: they slow doa_py.
"""

from functools import partial

import numpy as np
import torch
from doa_common import GRID_DEG, SHAPES, best_s, make_csi, torch_features
from doa_py import algorithm, arrays

from aoa_lightning import doa
from aoa_lightning.threads import in_threads, num_threads

WINDOWS = 20


def against_doa_py(csi):
    array = arrays.UniformLinearArray(16, 0.5)
    windows = [csi[:16, s, 1000 * w : 1000 * w + 2000] for s in range(5) for w in range(WINDOWS)]
    peers = {
        "music": lambda x: GRID_DEG[algorithm.music(x, 1, array, 3e8, GRID_DEG).argmax()],
        "esprit": lambda x: algorithm.esprit(x, 1, array, 3e8),
    }
    for method, peer in peers.items():
        ours_us = best_s(partial(doa.aoa_features, csi, method=method), 9) * 1e6 / (200 * WINDOWS)
        peer_us = best_s(lambda peer=peer: [peer(x) for x in windows], 3) * 1e6 / len(windows)
        print(f"{method}: {ours_us:.1f} µs, doa_py {peer_us:.0f} µs: {peer_us / ours_us:.0f}×")
    parts = np.array_split(csi.reshape(-1).view(np.int64), num_threads())
    read_us = best_s(lambda: in_threads(np.max, parts)) * 1e6 / (200 * WINDOWS)
    square = np.ones((2048, 2048), np.float32)
    products_per_us = 2048**3 / best_s(lambda: square @ square) / 1e6
    # A hop's 1000 snapshots, by the distinct products of 32 real numbers.
    arithmetic_us = 1000 * (32 * 33 // 2) / products_per_us
    print(f"reading the input once: {read_us:.1f} µs")
    print(f"the covariance's multiplications at BLAS's best rate: {arithmetic_us:.1f} µs")


def against_torch(name, size, window, count, order):
    csi = make_csi(size, (WINDOWS + 1) * window // 2, count, order)
    for method in ("music", "esprit"):
        ours = partial(doa.aoa_features, csi, 4, window, window // 2, method, num_sources=count)
        peer = partial(torch_features, torch.from_numpy(csi), window, count, method)
        ours_us, peer_us = (best_s(*job) * 1e6 / (200 * WINDOWS) for job in [(ours, 9), (peer, 2)])
        print(
            f"{name}, {method}: {ours_us:.1f} µs, torch {peer_us:.1f} µs: {peer_us / ours_us:.1f}× "
            f"(largest difference {abs(ours() - peer().numpy()).max():.3f}°)"
        )


if __name__ == "__main__":
    torch.set_num_threads(num_threads())
    print(f"{num_threads()} threads; times are per window, row and subcarrier")
    against_doa_py(make_csi(16, (WINDOWS + 1) * 1000, 1, "C"))
    for name, shape in SHAPES.items():
        against_torch(name, *shape)
