"""Products of a few rows with a tall matrix.

BLAS first copies a large matrix into its own order, which takes longer than such a product. It
multiplies small ones in place, so a stack of blocks is up to five times faster.
"""

import numpy as np

_BLOCK_PRODUCTS = 1 << 19
_BLOCK_RESULTS = 1024
_NARROWEST = 32  # smaller blocks gain nothing


def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``rows @ matrix``, for [K, n] and [n, m]."""
    blocks, done = _blocks(matrix, len(rows))
    rest = rows[:, done:] @ matrix[done:]
    if not done:
        return rest
    pieces = rows[:, :done].reshape(len(rows), len(blocks), -1).swapaxes(0, 1)
    return rest + (pieces @ blocks).sum(0)


def times_transposed(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``rows @ matrix.T``, for [K, m] and [n, m]."""
    blocks, done = _blocks(matrix, len(rows))
    rest = rows @ matrix[done:].T
    return np.concatenate([*(rows @ blocks.mT), rest], axis=1) if done else rest


def _blocks(matrix: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """Whole blocks of the matrix's rows, for a product with ``count`` rows, and their rows."""
    width = matrix.shape[1]
    size = min(_BLOCK_PRODUCTS // width, _BLOCK_RESULTS) // count
    done = len(matrix) // size * size if min(size, width) >= _NARROWEST else 0
    return matrix[:done].reshape(-1, size or 1, width), done
