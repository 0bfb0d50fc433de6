"""Features that keep the multipath which a peak angle discards.

All come from ``L = log(R / tr R + εI)``, the matrix logarithm of a window's covariance. The
logarithm lets a weak echo count about as much as the strongest path.
"""

from typing import NamedTuple

import numpy as np

from aoa_lightning import doa

_FLOOR = 1e-5  # ε: above float32's rounding, so that a singular R gives stable features
_DIRECTIONS_PER_ELEMENT = 3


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
    with np.errstate(all="ignore"):
        unit = cov[block].astype(np.complex128)
        unit /= np.einsum("wii->w", unit).real[:, None, None]
    valid = np.asarray(np.isfinite(unit).all((1, 2)))
    values, vectors = np.linalg.eigh(np.where(valid[:, None, None], unit, 0))
    logs = np.where(valid[:, None], np.log(values.clip(0) + _FLOOR), np.nan)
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
    steering = array.steering(*directions(array))
    level = ((steering.conj() @ log.matrix) * steering).real.mean(-1)
    return np.hstack([level - log.eigenvalues[:, :1], log.eigenvalues])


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
