"""Leading eigenpairs of Hermitian matrices, eight at a time in float64.

Householder reflections make the matrix real and tridiagonal, Sturm counts bracket each wanted
eigenvalue, and inverse iteration gives its vector. Unlike power iteration, neither the time nor
the accuracy depends on the gap between eigenvalues.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.checks import MAX_ELEMENTS, smallest_power
from aoa_lightning.doa.cpu.jit import helper, kernel
from aoa_lightning.doa.cpu.lanes import (
    LANES,
    Packs,
    conj,
    gather,
    maximum,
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

_LARGEST = 2 * MAX_ELEMENTS  # total least squares decomposes a matrix of twice the sources
_PROBES = 4  # trial values in each round of the search, which hide each other's divisions


def leading_eigenpairs(
    cov: np.ndarray, count: int, with_vectors: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """[B, M, M] -> descending shares of the trace [B, K], and unit vectors [B, K, M]."""
    batch, size = cov.shape[:2]
    values = np.empty((batch, count))
    vectors = np.empty((batch, count * with_vectors, size), np.complex128)
    rounds = 16 if cov.dtype == np.complex64 else 23
    _eigenpairs(
        cov.reshape(batch, size * size), size, smallest_power(cov), rounds,
        scratch(size * (size + 1)), scratch(count * size),
        values, vectors.reshape(batch, vectors.shape[1] * size),
    )  # fmt: skip
    return values, vectors


@helper
def _row(i: int) -> int:
    """Where row i of a packed lower triangle starts."""
    return (i * (i + 1)) >> 1


@helper
def _load(cov: np.ndarray, first: int, size: int, smallest: float, a: Packs) -> Packs:
    """Scale to unit trace. Returns 0, or NaN for what is no covariance."""
    trace, skew = pack(0.0), pack(0.0)
    for i in range(size):
        trace += real(gather(cov, first, i * size + i))
    scale = 0.5 / trace
    for i in range(size):
        for j in range(i + 1):
            lower = gather(cov, first, i * size + j) * scale
            upper = conj(gather(cov, first, j * size + i)) * scale
            a[_row(i) + j] = lower + upper
            skew += power(lower - upper)
    return where((trace > smallest) & (scale > 0.0) & (skew < 1e-5), 0.0, np.nan)


@helper
def _tridiagonalise(a: Packs, size: int, diagonal: Packs, off: Packs, phases: Packs) -> None:
    """Column k of ``a`` is left holding v of the reflection ``I - v vᴴ``."""
    v, w = stack(pack(0j), _LARGEST), stack(pack(0j), _LARGEST)
    phases[0] = pack(1 + 0j)
    for k in range(size - 1):
        squares = pack(0.0)
        for i in range(k + 1, size):
            v[i] = a[_row(i) + k]
            squares += power(v[i])
        norm, lead = sqrt(squares), sqrt(power(v[k + 1]))
        phase = where(lead > 1e-100, v[k + 1] / lead, 1 + 0j)
        scale = where(norm > 1e-30, 1.0 / sqrt(squares + norm * lead), 0.0)
        diagonal[k], off[k], phases[k + 1] = real(a[_row(k) + k]), norm, -phases[k] * phase
        v[k + 1] += phase * norm
        for i in range(k + 1, size):
            v[i] *= scale
            a[_row(i) + k] = v[i]
        _reflect(a, k + 1, size, v, w)
    diagonal[size - 1], off[size - 1] = real(a[_row(size) - 1]), pack(0.0)


@helper
def _reflect(a: Packs, low: int, size: int, v: Packs, w: Packs) -> None:
    """``A -= v wᴴ + w vᴴ``, with ``w = A v - (vᴴ A v / 2) v``."""
    for i in range(low, size):
        row, vi = _row(i), v[i]
        total = real(a[row + i]) * vi
        for j in range(low, i):
            total += a[row + j] * v[j]
            w[j] += conj(a[row + j]) * vi
        w[i] = total
    quadratic = pack(0.0)
    for i in range(low, size):
        quadratic += real(conj(v[i]) * w[i])
    for i in range(low, size):
        w[i] -= 0.5 * quadratic * v[i]
        row, vi, wi = _row(i), v[i], w[i]
        for j in range(low, i + 1):
            a[row + j] -= vi * conj(w[j]) + wi * conj(v[j])


@helper
def _eigenvalue(diagonal: Packs, off: Packs, size: int, k: int, rounds: int) -> Packs:
    """The k-th largest. As many eigenvalues exceed x as ``T - x I`` has positive pivots."""
    low, step = pack(-0.01), 1.02
    pivot, above = stack(low, _PROBES), stack(low, _PROBES)
    for _ in range(rounds):
        step /= _PROBES + 1
        for p in range(_PROBES):
            pivot[p], above[p] = pack(1.0), pack(0.0)
        coupling = pack(0.0)
        for i in range(size):
            for p in range(_PROBES):
                pivot[p] = diagonal[i] - low - (p + 1) * step - coupling / pivot[p]
                above[p] += where(pivot[p] >= 0.0, 1.0, 0.0)
            coupling = maximum(off[i] * off[i], 1e-100)
        for p in range(_PROBES):
            low += where(above[p] > k + 0.5, step, 0.0)
    return low + 0.5 * step


@helper
def _solve_shifted(diagonal: Packs, off: Packs, size: int, shift: Packs, y: Packs) -> None:
    """``y = (T - shift I)⁻¹ y``, by elimination with row exchanges."""
    first, second = stack(shift, _LARGEST), stack(shift, _LARGEST)
    p, q, b = diagonal[0] - shift, off[0], y[0]
    for i in range(size - 1):
        swap, d = off[i] > abs(p), diagonal[i + 1] - shift
        inverse = 1.0 / _nonzero(where(swap, off[i], p))
        first[i] = where(swap, d, q) * inverse
        second[i] = where(swap, off[i + 1], 0.0) * inverse
        y[i] = where(swap, y[i + 1], b) * inverse
        other = where(swap, p, off[i])
        p = where(swap, q, d) - other * first[i]
        q = where(swap, 0.0, off[i + 1]) - other * second[i]
        b = where(swap, b, y[i + 1]) - other * y[i]
    y[size - 1], beyond = b / _nonzero(p), pack(0.0)
    for i in range(size - 2, -1, -1):
        y[i] -= first[i] * y[i + 1] + second[i] * beyond
        beyond = y[i + 1]


@helper
def _nonzero(pivot: Packs) -> Packs:
    return where(abs(pivot) < 1e-17, 1e-17, pivot)


@helper
def _orthonormalise(y: Packs, found: Packs, k: int, size: int) -> None:
    """Make y a unit vector at right angles to the first k of ``found``, and add it to them."""
    for other in range(0, k * size, size):
        overlap = pack(0.0)
        for i in range(size):
            overlap += y[i] * found[other + i]
        for i in range(size):
            y[i] -= overlap * found[other + i]
    squares = pack(0.0)
    for i in range(size):
        squares += y[i] * y[i]
    scale = 1.0 / sqrt(squares)
    for i in range(size):
        y[i] *= scale
        found[k * size + i] = y[i]


@helper
def _undo_reflections(a: Packs, size: int, z: Packs) -> None:
    for k in range(size - 2, -1, -1):
        overlap = pack(0j)
        for i in range(k + 1, size):
            overlap += conj(a[_row(i) + k]) * z[i]
        for i in range(k + 1, size):
            z[i] -= overlap * a[_row(i) + k]


@kernel
def _eigenpairs(
    cov: np.ndarray, size: int, smallest: float, rounds: int, matrix_room: np.ndarray,
    vector_room: np.ndarray, values: np.ndarray, vectors: np.ndarray,
) -> None:  # fmt: skip
    a, found = view(pack(0j), matrix_room), view(pack(0.0), vector_room)
    diagonal, off = stack(pack(0.0), _LARGEST), stack(pack(0.0), _LARGEST)
    phases, z = stack(pack(0j), _LARGEST), stack(pack(0j), _LARGEST)
    y = stack(pack(0.0), _LARGEST)
    for first in range(0, len(cov), LANES):
        flag = _load(cov, first, size, smallest, a)
        _tridiagonalise(a, size, diagonal, off, phases)
        for k in range(values.shape[1]):
            value = _eigenvalue(diagonal, off, size, k, rounds) + flag
            scatter(values, first, k, value)
            if vectors.shape[1] == 0:
                continue
            for i in range(size):  # a start that no structure is at right angles to
                y[i] = pack((((i + 7) * (i + 3 + 11 * k) * 40503) & 1023) - 511.5)
            for _ in range(3):
                _solve_shifted(diagonal, off, size, value, y)
                _orthonormalise(y, found, k, size)
            for i in range(size):
                z[i] = phases[i] * y[i]
            _undo_reflections(a, size, z)
            for i in range(size):
                scatter(vectors, first, k * size + i, z[i])
