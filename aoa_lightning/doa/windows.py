"""From samples to covariances, and from a recording to the angles of its windows."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoa_lightning.doa import checks
from aoa_lightning.doa.arrays import ULA, Array, check_array
from aoa_lightning.doa.devices import placed
from aoa_lightning.doa.estimators import METHODS
from aoa_lightning.errors import InputError

_CHUNK_ENTRIES = {False: 2**22, True: 2**25}  # of covariances held at once, on CPU and GPU
_UPLOAD_SAMPLES = 2**26
_half_wavelength_row = functools.cache(ULA)


def covariance(x: Any, *, device: str | None = None) -> Any:
    """``X Xᴴ / T`` for samples [..., M, T] -> [..., M, M]. The mean is not removed."""
    with placed(x, device) as job:
        checks.snapshots(job.data)
        *batch, size, length = job.data.shape
        cov = job.backend.windowed_covariance(job.data, length, length)
        return job.restore(cov.reshape(*batch, size, size))


def windowed_covariance(
    x: Any, window: int, hop: int | None = None, *, device: str | None = None
) -> Any:
    """Samples [..., M, T] -> the covariances [..., W, M, M] of windows ``hop`` apart.

    There are ``W = (T - window) // hop + 1`` whole windows. By default they do not overlap.
    """
    with placed(x, device) as job:
        checks.snapshots(job.data)
        *batch, size, length = job.data.shape
        window, hop, count = _windows(length, window, hop)
        cov = job.backend.windowed_covariance(job.data, window, hop)
        return job.restore(job.xp.moveaxis(cov.reshape(count, *batch, size, size), 0, -3))


def row_covariances(
    csi: Any, rows: int, window: int, hop: int | None = None, *, device: str | None = None
) -> Any:
    """CSI [rows * M, S, T] -> covariances [W, rows, S, M, M]. Any memory order is read in place."""
    with placed(csi, device) as job:
        size, subcarriers, length = _layout(job.data, rows)
        window, hop, count = _windows(length, window, hop)
        x = job.data.reshape(rows, size, subcarriers, length).swapaxes(1, 2)
        cov = job.backend.windowed_covariance(x, window, hop)
        return job.restore(cov.reshape(count, rows, subcarriers, size, size))


def aoa_features(
    csi: Any,
    rows: int = 4,
    window: int = 2000,
    hop: int = 1000,
    method: str = "music",
    *,
    array: Array | None = None,
    num_sources: int = 1,
    subcarrier_mask: ArrayLike | None = None,
    device: str | None = None,
) -> Any:
    """The azimuth that each row and subcarrier sees in each window.

    Args:
        csi: [rows * M, S, T], complex. Row r is antennas r M to r M + M - 1.
        method: A key of `METHODS`.
        array: The geometry of one row. By default, a line at half a wavelength.
        subcarrier_mask: The subcarriers to use, as booleans or indices.
        device: None (where the data lies), "auto", "cpu" or "cuda".

    Returns:
        Degrees [windows, rows * S * num_sources], row-major, and NaN where invalid.
    """
    estimator = checks.choice("method", method, METHODS)
    csi = csi if hasattr(csi, "ndim") else checks.as_array("csi", csi)
    with placed(csi[..., :1] if csi.ndim else csi, device) as probe:
        size, subcarriers, _ = _layout(probe.data, rows, tuple(csi.shape))
    array = _row_array(array, size, rows, tuple(csi.shape))
    window, hop, count = _windows(csi.shape[-1], window, hop)
    kept: Any = slice(None)
    if subcarrier_mask is not None:
        kept = checks.selection("subcarrier_mask", subcarrier_mask, subcarriers).tolist()
    on_gpu = probe.xp is not np
    step = _CHUNK_ENTRIES[on_gpu] // (rows * subcarriers * size * size)
    if on_gpu and isinstance(csi, np.ndarray):
        step = min(step, _UPLOAD_SAMPLES // (rows * subcarriers * size * hop))
    step, parts = max(step, 1), []
    for first in range(0, count, step):
        chunk = csi[..., first * hop : (min(first + step, count) - 1) * hop + window]
        with placed(chunk, device) as job:
            cov = row_covariances(job.data, rows, window, hop)[:, :, kept]
            parts.append(estimator(cov, array, num_sources).angles_deg.reshape(len(cov), -1))
            if first + step >= count:
                angles = job.restore(job.xp.concatenate(parts))
    return angles


def pool(cov: Any, mask: ArrayLike | None = None) -> Any:
    """Average covariances [..., S, M, M] over S, such as subcarriers or rows -> [..., M, M].

    ``mask`` keeps some of the S, as booleans or indices. Covariances that are not finite are left
    out, and the result is NaN if all are.
    """
    with placed(cov) as job:
        xp, data = job.xp, job.data
        checks.covariances(data)
        if data.ndim < 3:
            raise InputError(f"cov must have shape [..., S, M, M], not {tuple(data.shape)}.")
        if mask is not None:
            data = data.take(xp.asarray(checks.selection("mask", mask, data.shape[-3])), axis=-3)
        mean = data.sum(axis=-3) / data.shape[-3]
        if not xp.isfinite(mean).all():
            finite = xp.isfinite(data).all(axis=(-1, -2), keepdims=True)
            mean = xp.where(finite, data, 0).sum(axis=-3) / finite.sum(-3, dtype=data.real.dtype)
        return job.restore(mean)


def _windows(length: int, window: int, hop: int | None) -> tuple[int, int, int]:
    window = checks.count("window", window)
    hop = window if hop is None else checks.count("hop", hop)
    if window > length:
        raise InputError(
            f"window={window} is longer than the {length} snapshots on the last axis: shorten "
            "it, or put time last if the axes are swapped."
        )
    return window, min(hop, length), (length - window) // hop + 1


def _layout(csi: Any, rows: int, shape: tuple[int, ...] | None = None) -> tuple[int, int, int]:
    """Elements in a row, subcarriers and snapshots."""
    shape = shape or tuple(csi.shape)
    checks.complex_valued("csi", csi, shape)
    size, spare = divmod(shape[0] if shape else 0, checks.count("rows", rows))
    if len(shape) != 3 or spare or not 2 <= size <= checks.MAX_ELEMENTS or not shape[1]:
        raise InputError(
            f"csi must have shape [rows * M, subcarriers, snapshots] with M from 2 to "
            f"{checks.MAX_ELEMENTS}, not {shape} with rows={rows}: set rows, or transpose csi if "
            "the axes are swapped."
        )
    return size, shape[1], shape[2]


def _row_array(array: Array | None, size: int, rows: int, shape: tuple[int, ...]) -> Array:
    if array is not None and check_array(array).num_elements != size:
        raise InputError(
            f"array has {array.num_elements} elements, but csi of shape {shape} has {size} in "
            f"each of rows={rows}: array describes one row."
        )
    return array or _half_wavelength_row(size)
