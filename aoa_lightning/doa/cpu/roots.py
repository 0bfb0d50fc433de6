"""Roots of root-MUSIC's polynomial by Aberth's method, eight polynomials at a time.

The roots of ``Σ_{l=-n..n} c_l z^l`` with ``c_{-l} = conj(c_l)`` come in pairs ``z, 1 / conj(z)``.
Only the one inside the unit circle is followed, which halves the work and never picks both.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES,
    Packs,
    any_lane,
    conj,
    gather,
    pack,
    power,
    scatter,
    scratch,
    view,
    where,
)


def inner_roots(coefficients: np.ndarray) -> np.ndarray:
    """c_0 .. c_n [B, n + 1] -> the roots [B, n] on or inside the unit circle."""
    batch, terms = coefficients.shape
    out = np.empty((batch, terms - 1), np.complex128)
    _roots(coefficients, scratch(4 * terms), scratch(2 * terms), out)
    return out


@helper
def _improve(c: Packs, roots: Packs, n: int, k: int) -> Packs:
    """Move root k, unless the polynomial there is rounding noise. Returns where it moved."""
    z = roots[k]
    value, slope, squares, radius = c[2 * n], pack(0j), power(c[2 * n]), power(z)
    for i in range(2 * n - 1, -1, -1):
        slope = slope * z + value
        value = value * z + c[i]
        squares = squares * radius + power(c[i])
    repulsion = conj(z) / (radius - 1.0 - 1e-15)
    for i in range(n):
        if i != k:
            near, far = z - roots[i], z * conj(roots[i]) - 1.0
            repulsion += (far + conj(roots[i]) * near) / (near * far)
    moving = power(value) > 1e-28 * squares + 1e-200
    moved = z - value / (slope - value * repulsion)
    moved = where(power(moved) > 1.0, moved / power(moved), moved)
    roots[k] = where(moving, moved, z)
    return moving


@kernel
def _roots(
    coefficients: np.ndarray, term_room: np.ndarray, root_room: np.ndarray, out: np.ndarray
) -> None:
    c, roots, n = view(pack(0j), term_room), view(pack(0j), root_room), out.shape[1]
    for first in range(0, len(out), LANES):
        for i in range(n + 1):
            c[n + i] = gather(coefficients, first, i)
            c[n - i] = conj(c[n + i])
        for k in range(n):  # adding 0 c_0 passes a NaN on
            start = (1 - 1 / (n + 2)) * np.exp(2j * np.pi * (k + 0.37) / n)
            roots[k] = start + 0.0 * c[n]
        for _ in range(100):
            unfinished = False
            for k in range(n):
                unfinished |= any_lane(_improve(c, roots, n, k))
            if not unfinished:
                break
        for k in range(n):
            scatter(out, first, k, roots[k])
