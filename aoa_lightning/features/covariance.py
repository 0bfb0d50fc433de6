"""Features that keep the multipath which a peak angle discards.

All come from ``L = log(R / tr R + εI)``, the matrix logarithm of a window's covariance. The
logarithm lets a weak echo count about as much as the strongest path.
"""

from typing import NamedTuple

import numpy as np

from aoa_lightning import doa
from aoa_lightning.threads import in_threads

_FLOOR = 1e-5  # ε: above float32's rounding, so that a singular R gives stable features
_DIRECTIONS_PER_ELEMENT = 3
_TASK_ENTRIES = 2**16  # of the matrices that a thread decomposes at a time


class LogCovariance(NamedTuple):
    """``matrix`` is L ``[W, M, M]``, and ``eigenvalues`` ``[W, M]`` are its own, ascending."""

    matrix: np.ndarray
    eigenvalues: np.ndarray


def log_covariance(cov: np.ndarray, keep: np.ndarray | None = None) -> LogCovariance:
    """L for covariances ``[W, M, M]``; NaN where one is not finite or is zero.

    Antennas that ``keep`` (booleans ``[M]``) leaves out are set to the noise floor.
    """
    elements = cov.shape[-1]
    kept = np.arange(elements) if keep is None else np.flatnonzero(keep)
    block = (slice(None), kept[:, None], kept)
    logs, vectors = _log_eigenpairs(cov[block])
    matrix = logs[:, :1, None] * np.eye(elements, dtype=complex)
    matrix[block] = (vectors * logs[:, None]) @ vectors.conj().swapaxes(1, 2)
    return LogCovariance(matrix, np.pad(logs, ((0, 0), (elements - len(kept), 0)), "edge"))


def upper_triangle(log: LogCovariance) -> np.ndarray:
    """``[W, M²]``: the diagonal, then real and imaginary parts above it. Distances are L's own."""
    above = np.sqrt(2) * log.matrix[:, *np.triu_indices(log.matrix.shape[-1], 1)]
    return np.hstack([np.einsum("wii->wi", log.matrix).real, above.real, above.imag])


def log_spectrum(log: LogCovariance, array: doa.Array) -> np.ndarray:
    """``aᴴ L a / M`` above the noise floor for each of `directions`, then the eigenvalues.

    On a line this averages L along its diagonals, so that each receiver's phase error is
    averaged with the others'. The eigenvalues do not depend on those errors at all.
    """
    level = _towards(log.matrix, array).real
    return np.hstack([level - log.eigenvalues[:, :1], log.eigenvalues])


def panel_spectrum(cov: np.ndarray, array: doa.Array) -> np.ndarray:
    """``[W, (2 · rows - 1) · directions]`` from the covariances ``[W, rows · M, rows · M]``.

    L is taken over all the rows at once, above its median eigenvalue, which is noise. For each
    distance k between rows, this is the mean of ``aᴴ L[r + k, r] a / M`` over the rows r. Its
    phase follows each path's elevation, and so tells places apart that share an azimuth. The rows'
    spacing need not be known, but their phases must stay as they were in training.
    """
    elements = array.num_elements
    rows = cov.shape[-1] // elements
    logs, vectors = _log_eigenpairs(cov)
    above = (logs - np.median(logs, axis=1, keepdims=True)).clip(0)
    matrix = (vectors * above[:, None]) @ vectors.conj().swapaxes(1, 2)
    blocks = matrix.reshape(-1, rows, elements, rows, elements)
    levels = [_towards(blocks.diagonal(-k, 1, 3).mean(-1), array) for k in range(rows)]
    return np.hstack([*(level.real for level in levels), *(level.imag for level in levels[1:])])


def directions(array: doa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Azimuths and elevations that cover the array's view; a line's are even in their sine."""
    count = _DIRECTIONS_PER_ELEMENT * array.num_elements
    (low, high), (bottom, top) = array.sector_deg, array.elevation_deg
    even, half_deg = (2 * np.arange(count) + 1) / count - 1, (high - low) / 2
    if array.line is None:
        offsets_deg = even * half_deg
    else:
        offsets_deg = np.degrees(np.arcsin(even * np.sin(np.radians(min(half_deg, 90)))))
    heights = np.array([1, 3, 5]) / 6 if array.measures_elevation else np.zeros(1)
    azimuth, elevation = np.meshgrid(
        low + half_deg + offsets_deg, bottom + heights * (top - bottom)
    )
    return azimuth.ravel(), elevation.ravel()


def _log_eigenpairs(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(all="ignore"):
        unit = cov.astype(np.complex128)
        unit /= np.einsum("wii->w", unit).real[:, None, None]
    valid = np.asarray(np.isfinite(unit).all((1, 2)))
    unit[~valid] = 0
    tasks = np.array_split(unit, -(-unit.size // _TASK_ENTRIES))
    values, vectors = map(np.concatenate, zip(*in_threads(np.linalg.eigh, tasks), strict=True))
    return np.where(valid[:, None], np.log(values.clip(0) + _FLOOR), np.nan), vectors


def _towards(matrix: np.ndarray, array: doa.Array) -> np.ndarray:
    steering = array.steering(*directions(array))
    return ((steering.conj() @ matrix) * steering).mean(-1)
