"""Small dense algebra in complex128, one matrix at a time. NaN in gives NaN out."""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.jit import helper, kernel


def baseline_sums(form: np.ndarray, pairs: np.ndarray, count: int, factored: bool) -> np.ndarray:
    """Add ``Q[i, j]`` to sum l, for each (i, j, l) of ``pairs`` -> [B, count].

    ``form`` is Q [B, M, M], or, if ``factored``, vectors [B, K, M] with ``Q = Σ_k v_k v_kᴴ``.
    """
    out = np.zeros((len(form), count), np.complex128)
    _baseline_sums(form, pairs, factored, out)
    return out


def eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """[B, N, N] -> [B, N], of any square matrices."""
    matrices = matrices.copy()
    _triangularise(matrices, np.empty((matrices.shape[1], 2), np.complex128))
    return matrices.diagonal(0, 1, 2)


@kernel
def _baseline_sums(form: np.ndarray, pairs: np.ndarray, factored: bool, out: np.ndarray) -> None:
    for b in range(len(form)):
        for p in range(len(pairs)):
            i, j, total = np.uintp(pairs[p, 0]), np.uintp(pairs[p, 1]), 0j
            if factored:
                for k in range(form.shape[1]):
                    total += form[b, k, i] * form[b, k, j].conjugate()
            else:
                total = form[b, i, j]
            out[b, np.uintp(pairs[p, 2])] += total


@helper
def _power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@helper
def _rotation(x: complex, y: complex) -> tuple[complex, complex]:
    """The unit pair (c, s) of the rotation that turns (x, y) into (length, 0)."""
    length = np.sqrt(_power(x) + _power(y))
    return (1 + 0j, 0j) if length < 1e-150 else (x * (1 / length), y * (1 / length))


@helper
def _rotate_rows(a: np.ndarray, i: int, size: int, c: complex, s: complex) -> None:
    for j in range(size):
        x, y = a[i, j], a[i + 1, j]
        a[i, j], a[i + 1, j] = c.conjugate() * x + s.conjugate() * y, c * y - s * x


@helper
def _shift(a: np.ndarray, n: int) -> complex:
    """Wilkinson's: the eigenvalue of the last 2×2 block that is nearer to its corner."""
    half = 0.5 * (a[n - 1, n - 1] - a[n, n])
    root = np.sqrt(half * half + a[n, n - 1] * a[n - 1, n])
    return a[n, n] + (half - root if _power(half - root) < _power(half + root) else half + root)


@kernel
def _triangularise(matrices: np.ndarray, rotations: np.ndarray) -> None:
    """Leave the eigenvalues on the diagonal: Hessenberg form, then shifted QR steps."""
    size = matrices.shape[1]
    for b in range(len(matrices)):
        a = matrices[b]
        for j in range(size - 2):
            for i in range(size - 2, j, -1):
                c, s = _rotation(a[i, j], a[i + 1, j])
                _rotate_rows(a, i, size, c, s)
                _rotate_rows(a.T, i, size, c.conjugate(), s.conjugate())
        for n in range(size - 1, 0, -1):
            for step in range(60):
                if _power(a[n, n - 1]) <= 1e-28 * (_power(a[n, n]) + _power(a[n - 1, n - 1])):
                    break
                shift = _shift(a, n) + (step % 10 == 9) * a[n, n - 1]  # a jolt ends any cycle
                for i in range(n + 1):
                    a[i, i] -= shift
                for i in range(n):
                    c, s = rotations[i, 0], rotations[i, 1] = _rotation(a[i, i], a[i + 1, i])
                    _rotate_rows(a, i, n + 1, c, s)
                for i in range(n):
                    c, s = rotations[i, 0].conjugate(), rotations[i, 1].conjugate()
                    _rotate_rows(a.T, i, n + 1, c, s)
                for i in range(n + 1):
                    a[i, i] += shift
            else:
                a[n, n] = np.nan
