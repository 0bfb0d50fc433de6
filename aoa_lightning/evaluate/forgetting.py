"""Summaries of a matrix ``errors[i, j]``: the error on domain j after learning domain i."""

import numpy as np
from numpy.typing import ArrayLike


def forgetting(errors: ArrayLike) -> float:
    """Mean rise of each earlier domain's final error above its best since it was learned.

    It is negative if the last domain helps the earlier ones, and zero for a single domain.

    >>> forgetting([[1.0, 9.0], [4.0, 2.0]])
    3.0
    """
    matrix = np.asarray(errors, dtype=float)
    rises = [matrix[-1, j] - matrix[j:-1, j].min() for j in range(len(matrix) - 1)]
    return float(np.mean(rises)) if rises else 0.0
