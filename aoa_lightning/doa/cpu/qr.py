"""Eigenvalues of any square matrices, eight at a time: Hessenberg form, then shifted QR steps."""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.checks import MAX_ELEMENTS
from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES,
    Packs,
    any_lane,
    conj,
    gather,
    pack,
    power,
    real,
    scatter,
    scratch,
    sqrt,
    stack,
    view,
    where,
)


def eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """[B, N, N] -> [B, N]. NaN in gives NaN out."""
    batch, size = matrices.shape[:2]
    out = np.empty((batch, size), np.complex128)
    _eigenvalues(matrices.reshape(batch, size * size), scratch(2 * size * size), out)
    return out


@helper
def _rotation(x: Packs, y: Packs, wanted: Packs) -> tuple[Packs, Packs]:
    """The unit pair (c, s) that turns (x, y) into (length, 0), or else turns nothing."""
    length = sqrt(power(x) + power(y))
    wanted, scale = wanted & (length > 1e-150), 1.0 / length
    return where(wanted, x * scale, 1 + 0j), where(wanted, y * scale, 0j)


@helper
def _rotate(a: Packs, first: int, apart: int, step: int, count: int, c: Packs, s: Packs) -> None:
    """Mix two rows or columns that lie ``apart``, over ``count`` entries from ``first`` on."""
    for i in range(first, first + count * step, step):
        x, y = a[i], a[i + apart]
        a[i], a[i + apart] = conj(c) * x + conj(s) * y, c * y - s * x


@helper
def _shift(a: Packs, corner: int, size: int) -> Packs:
    """Wilkinson's: the eigenvalue of the last 2×2 block that is nearer to its corner."""
    half = 0.5 * (a[corner - size - 1] - a[corner])
    square = half * half + a[corner - 1] * a[corner - size]
    length = sqrt(power(square))
    root = where(real(square) > 0.0, square + length, 1j * (length - square))  # its direction
    root *= sqrt(length / (power(root) + 1e-300))
    return a[corner] + where(power(half - root) < power(half + root), half - root, half + root)


@helper
def _qr_step(a: Packs, n: int, size: int, shift: Packs, moving: Packs) -> None:
    """On rows and columns 0 to n. Lanes that are not ``moving`` stay exactly as they are."""
    c, s = stack(shift, MAX_ELEMENTS), stack(shift, MAX_ELEMENTS)
    for i in range(n + 1):
        a[i * size + i] -= shift
    for i in range(n):
        c[i], s[i] = _rotation(a[i * size + i], a[(i + 1) * size + i], moving)
        _rotate(a, i * size + i, size, 1, n + 1 - i, c[i], s[i])
    for i in range(n):
        _rotate(a, i, 1, size, i + 2, conj(c[i]), conj(s[i]))
    for i in range(n + 1):
        a[i * size + i] += shift


@helper
def _isolate(a: Packs, n: int, size: int) -> Packs:
    """Iterate until entry (n, n) is an eigenvalue, and return it."""
    corner = n * size + n
    for step in range(60):
        moving = power(a[corner - 1]) > 1e-28 * (power(a[corner]) + power(a[corner - size - 1]))
        if not any_lane(moving):
            break
        jolt = a[corner - 1] * (1.0 if step % 10 == 9 else 0.0)  # ends any cycle
        _qr_step(a, n, size, where(moving, _shift(a, corner, size) + jolt, 0j), moving)
    return where(moving, np.nan, a[corner])


@kernel
def _eigenvalues(matrices: np.ndarray, room: np.ndarray, out: np.ndarray) -> None:
    a, size = view(pack(0j), room), out.shape[1]
    for first in range(0, len(out), LANES):
        flag = pack(0.0)
        for i in range(size * size):
            a[i] = gather(matrices, first, i)
            flag += 0.0 * power(a[i])
        for j in range(size - 2):
            for i in range(size - 2, j, -1):
                c, s = _rotation(a[i * size + j], a[(i + 1) * size + j], flag <= 0.0)
                _rotate(a, i * size + j, size, 1, size - j, c, s)
                _rotate(a, i, 1, size, size, conj(c), conj(s))
        for n in range(size - 1, 0, -1):
            scatter(out, first, n, _isolate(a, n, size) + flag)
        scatter(out, first, 0, a[0] + flag)
