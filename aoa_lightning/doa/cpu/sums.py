"""A quadratic form's sums over baselines, in complex128. NaN in gives NaN out."""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.jit import kernel


def baseline_sums(form: np.ndarray, pairs: np.ndarray, count: int, factored: bool) -> np.ndarray:
    """Add ``Q[i, j]`` to sum l, for each (i, j, l) of ``pairs`` -> [B, count].

    ``form`` is Q [B, M, M], or, if ``factored``, vectors [B, K, M] with ``Q = Σ_k v_k v_kᴴ``.
    """
    out = np.zeros((len(form), count), np.complex128)
    _baseline_sums(form, pairs, factored, out)
    return out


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
