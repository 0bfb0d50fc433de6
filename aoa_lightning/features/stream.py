"""A recording's windowed covariances, a chunk at a time, as its layout describes them."""

from collections.abc import Iterator

import numpy as np

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.recording import Recording

CHUNK_BYTES = 192 << 20


def count_windows(recording: Recording, layout: Layout) -> int:
    """How many windows it has. Raises unless the recording fits the layout."""
    antennas, subcarriers, snapshots = recording.shape
    has = f"{recording.name} has {recording.shape} antennas, subcarriers and snapshots"
    if layout.channels is not None:
        usable = set(layout.channels) & set(range(antennas))
        if not len(usable) == len(layout.channels) == layout.antennas:
            raise InputError(
                f"{has}; channels must list {layout.antennas} different ones, counting from 0"
            )
    elif antennas < layout.antennas or (antennas > layout.antennas and not layout.cut):
        raise InputError(
            f"{has}, but the geometry has {layout.rows} rows × {layout.antennas // layout.rows} "
            "elements; correct the option rows or elements, or the order of axes"
        )
    wanted = layout.subcarriers or subcarriers
    if subcarriers < max(wanted, 1) or (subcarriers > wanted and not layout.cut):
        raise InputError(f"{has}, but the option subcarriers is {wanted}; correct it or the axes")
    if snapshots < layout.window:
        raise InputError(
            f"{has}, fewer than one window of {layout.window}; lower the option window, or check "
            "the order of axes"
        )
    return (snapshots - layout.window) // layout.step + 1


def cut_note(recording: Recording, layout: Layout) -> str | None:
    """What of the recording the layout leaves unused without having named it."""
    antennas, subcarriers, _ = recording.shape
    used = (antennas if layout.channels else layout.antennas, layout.subcarriers or subcarriers)
    if used == (antennas, subcarriers):
        return None
    return f"cut from {antennas} antennas × {subcarriers} subcarriers to {used[0]} × {used[1]}"


def covariances(recording: Recording, layout: Layout, device: str = "auto") -> Iterator[np.ndarray]:
    """Calibrated ``[windows, sub-arrays, kept subcarriers, M, M]`` for one chunk after another."""
    windows = count_windows(recording, layout)
    window, hop, rows = layout.window, layout.step, layout.subarrays
    subcarriers = layout.subcarriers or recording.shape[1]
    keep = layout.kept_subcarriers(subcarriers)
    calibration = _calibration(layout, subcarriers)
    snapshots = CHUNK_BYTES // (8 * recording.shape[0] * recording.shape[1])
    # A window's covariances take the room of M snapshots, and estimators copy them.
    per_chunk = max(
        1, min((snapshots - window) // hop + 1, snapshots * rows // (4 * layout.antennas))
    )
    try:
        for first in range(0, windows, per_chunk):
            last = min(first + per_chunk, windows) - 1
            csi = recording.read(first * hop, last * hop + window)
            csi = csi[layout.channels or slice(layout.antennas), :subcarriers]
            cov = doa.row_covariances(csi, rows, window, hop, device=device)
            del csi
            if calibration is not None:
                cov = calibration.apply(cov)
            yield cov if keep.all() else cov[:, :, keep]
    finally:
        recording.close()


def _calibration(layout: Layout, subcarriers: int) -> doa.Calibration | None:
    """Gains ``[sub-arrays, subcarriers or 1, M]``."""
    gains = layout.gains()
    if gains is None:
        return None
    rows, antennas = layout.subarrays, layout.antennas
    if gains.shape in ((antennas,), (1, antennas), (subcarriers, antennas)):
        gains = gains.reshape(-1, rows, antennas // rows).swapaxes(0, 1)
    elif gains.shape not in ((rows, 1, antennas // rows), (rows, subcarriers, antennas // rows)):
        raise InputError(
            f"calibration has gains of shape {gains.shape}; expected ({antennas},) or "
            f"({subcarriers}, {antennas}), one for each antenna in element order"
        )
    return doa.Calibration(gains)
