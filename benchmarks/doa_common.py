"""What the direction-finding benchmarks share: signals, a timer, and the batched torch baseline."""

import functools
import time

import numpy as np
import torch

from aoa_lightning import doa

GRID_DEG = np.linspace(-90, 90, 1801)
SOURCES_DEG = [20.0, -35.0, 55.0]

# Name: elements, window, sources, memory order.
SHAPES = {
    "16 elements, window 2000": (16, 2000, 1, "C"),
    "Fortran order": (16, 2000, 1, "F"),
    "12 elements": (12, 2000, 1, "C"),
    "8 elements": (8, 2000, 1, "C"),
    "window 100": (16, 100, 1, "C"),
    "3 sources": (16, 2000, 3, "C"),
}


def best_s(function, repeats=5):
    """The shortest time of several calls, after one that warms up."""
    function()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def record(steering, batch, snapshots, snr_db=10, seed=0):
    """Gaussian sources with the steering vectors [K, M], in noise: complex64 [batch, M, T]."""
    rng = np.random.default_rng(seed)

    def gaussian(rows):
        parts = rng.standard_normal((batch, rows, 2 * snapshots), np.float32)
        return parts.view(np.complex64) * 0.5**0.5

    count, size = steering.shape
    return steering.T.astype("c8") @ gaussian(count) + gaussian(size) * 10 ** (-snr_db / 20)


def make_csi(size, snapshots, count, order):
    """[4 * size, 50, snapshots]. Five distinct recordings repeat, which changes no timing."""
    x = record(doa.ULA(size).steering(SOURCES_DEG[:count]), 5, snapshots)
    return np.asarray(np.tile(x.swapaxes(0, 1), (4, 10, 1)), order=order)


def torch_features(csi, window, count, method):
    """`doa.aoa_features` for half-overlapping windows, with each block multiplied once."""
    blocks = csi.unflatten(0, (4, -1)).unflatten(-1, (-1, window // 2)).permute(3, 0, 2, 1, 4)
    if csi.is_cuda:
        sums = blocks @ blocks.mH
    else:  # one row's block at a time needs no copy, and stays in the cache
        sums = torch.stack([torch.stack([x @ x.mH for x in block]) for block in blocks])
    space = torch.linalg.eigh(sums[1:] + sums[:-1])[1][..., -count:]
    return (_torch_music if method == "music" else _torch_esprit)(space).sort().values.flatten(1)


@functools.cache
def _scan_table(size, device):
    steering = doa.ULA(size).steering(GRID_DEG).T[1:]
    table = torch.tensor(np.concatenate([steering.real, -steering.imag]), dtype=torch.float32)
    return table.to(device), torch.tensor(GRID_DEG, device=device)


def _torch_music(space):
    """A scan in steps of 0.1°, as one real product with the projector's diagonal sums."""
    size, count = space.shape[-2:]
    table, grid = _scan_table(size, space.device)
    projector = (space @ space.mH).reshape(-1, size, size)
    lags = torch.stack([projector.diagonal(lag, 1, 2).sum(-1) for lag in range(1, size)], dim=1)
    found = []
    for part in torch.cat([lags.real, lags.imag], dim=1).split(2**15 if space.is_cuda else 128):
        power = part @ table
        if count > 1:
            power.masked_fill_((power < power.roll(1, 1)) | (power <= power.roll(-1, 1)), -size)
        found.append(grid[power.topk(count).indices if count > 1 else power.argmax(1, True)])
    return torch.cat(found).reshape(*space.shape[:-2], count)


def _torch_esprit(space):
    first, second = space[..., :-1, :], space[..., 1:, :]
    if space.shape[-1] == 1:
        roots = (first.conj() * second).sum(dim=-2)
    else:
        roots = torch.linalg.eigvals(torch.linalg.solve(first.mH @ first, first.mH @ second))
    return torch.asin(-roots.angle() / torch.pi).rad2deg()
