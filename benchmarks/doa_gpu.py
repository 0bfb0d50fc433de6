"""Time per angle of `doa.aoa_features` on a GPU, beside well-batched torch on the same card.

    python benchmarks/doa_gpu.py

A track of 100 windows is already in the GPU's memory. It needs CuPy and a CUDA build of torch.
"""

import sys
from functools import partial

import torch
from doa_common import SHAPES, best_s, make_csi, torch_features

from aoa_lightning import doa
from aoa_lightning.doa.selfcheck import gpu_status

WINDOWS = 100


def per_angle_us(function):
    return best_s(lambda: (function(), torch.cuda.synchronize())) * 1e6 / (200 * WINDOWS)


def compare(name, size, window, count, order):
    csi = torch.from_numpy(make_csi(size, (WINDOWS + 1) * window // 2, count, order)).cuda()
    print(f"{name}, reading the input once: {per_angle_us(csi.sum):.3f} µs")
    for method in ("music", "esprit"):
        ours = partial(
            doa.aoa_features, csi, 4, window, window // 2, method, num_sources=count, device="cuda"
        )
        peer = partial(torch_features, csi, window, count, method)
        ours_us, peer_us = per_angle_us(ours), per_angle_us(peer)
        print(
            f"{name}, {method}: {ours_us:.3f} µs, torch {peer_us:.3f} µs: {peer_us / ours_us:.1f}× "
            f"(largest difference {(ours() - peer()).abs().max():.3f}°)"
        )


if __name__ == "__main__":
    if not gpu_status().usable:
        sys.exit(f"Cannot measure: {doa.self_check()}.")
    if not torch.cuda.is_available():
        sys.exit("Cannot measure: this torch was built without CUDA.")
    print(torch.cuda.get_device_name())
    for name, shape in SHAPES.items():
        compare(name, *shape)
