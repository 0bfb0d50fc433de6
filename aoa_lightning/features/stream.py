"""A recording's windowed covariances, a chunk at a time, as its layout describes them."""

from collections.abc import Iterator, Sequence

import numpy as np

from aoa_lightning import doa
from aoa_lightning.errors import InputError
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.recording import Recording

CHUNK_BYTES = 192 << 20
_BLOCK_BYTES = 8 << 20  # of covariances; less would not repay the estimators' fixed costs


def count_windows(recording: Recording, layout: Layout) -> int:
    """How many windows it has. Raises unless the recording fits the layout."""
    antennas, subcarriers, snapshots = recording.shape
    has = f"{recording.name} has {recording.shape} antennas, subcarriers and snapshots"
    option = "--data." if layout.cut else "the layout's "
    if layout.channels is not None:
        usable = set(layout.channels) & set(range(antennas))
        if not len(usable) == len(layout.channels) == layout.antennas:
            raise InputError(
                f"{has}; channels must list {layout.antennas} different ones, counting from 0"
            )
    elif antennas < layout.antennas or (antennas > layout.antennas and not layout.cut):
        raise InputError(
            f"{has}, but the geometry has {layout.rows} rows × {layout.antennas // layout.rows} "
            f"elements; correct {option}rows or {option}elements, or the order of axes"
        )
    wanted = layout.subcarriers or subcarriers
    if subcarriers < max(wanted, 1) or (subcarriers > wanted and not layout.cut):
        raise InputError(
            f"{has}, but {option}subcarriers is {wanted}; set it to {subcarriers}, or correct the "
            "order of axes"
        )
    if snapshots < layout.window:
        raise InputError(
            f"{has}, fewer than one window of {layout.window}; lower --data.window, or check "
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


def read(recording: Recording, layout: Layout, start: int, stop: int) -> np.ndarray:
    """The layout's antennas and subcarriers, from one snapshot to another."""
    csi = recording.read(start, stop)
    return csi[layout.channels or slice(layout.antennas), : layout.subcarriers]


def covariance_blocks(
    recordings: Sequence[Recording], layout: Layout, parts: int, device: str
) -> Iterator[np.ndarray]:
    """The `covariances` of all the recordings' windows, in order and some at a time."""
    waiting, size = [], 0
    for recording in recordings:
        for csi in _chunks(recording, layout, parts):
            waiting.append(covariances(csi, layout, parts, device))
            del csi  # before the next chunk is read
            if (size := size + waiting[-1].nbytes) >= _BLOCK_BYTES:
                yield waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
                waiting, size = [], 0
    if waiting:
        yield np.concatenate(waiting)


def _chunks(recording: Recording, layout: Layout, parts: int) -> Iterator[np.ndarray]:
    """`read` whole windows, as many at a time as `covariances` in so many parts has room for."""
    windows = count_windows(recording, layout)
    window, hop = layout.window, layout.step
    snapshots = CHUNK_BYTES // (8 * recording.shape[0] * recording.shape[1])
    # A window's covariances take the room of M snapshots, and estimators copy them.
    per_chunk = max(
        1, min((snapshots - window) // hop + 1, snapshots * parts // (4 * layout.antennas))
    )
    try:
        for first in range(0, windows, per_chunk):
            last = min(first + per_chunk, windows) - 1
            yield read(recording, layout, first * hop, last * hop + window)
    finally:
        recording.close()


def covariances(csi: np.ndarray, layout: Layout, parts: int, device: str = "auto") -> np.ndarray:
    """Calibrated ``[windows, parts, kept subcarriers, M, M]``, of equal parts of the antennas.

    Dropped antennas are zero, whatever the file holds for them.
    """
    cov = doa.row_covariances(csi, parts, layout.window, layout.step, device=device)
    if (gains := _gains(layout, csi.shape[1])) is not None:
        cov = doa.Calibration(gains.reshape(len(gains), parts, -1).swapaxes(0, 1)).apply(cov)
    for part, antenna in (divmod(one, cov.shape[-1]) for one in layout.drop_antennas or ()):
        cov[:, part, :, antenna] = cov[:, part, :, :, antenna] = 0
    return cov[:, :, layout.kept_subcarriers(csi.shape[1])] if layout.drop_subcarriers else cov


def _gains(layout: Layout, subcarriers: int) -> np.ndarray | None:
    """``[subcarriers or 1, antennas]``."""
    gains = layout.gains()
    if gains is None:
        return None
    rows, antennas = layout.subarrays, layout.antennas
    if gains.shape in ((rows, 1, antennas // rows), (rows, subcarriers, antennas // rows)):
        gains = gains.swapaxes(0, 1)
    elif gains.shape not in ((antennas,), (1, antennas), (subcarriers, antennas)):
        raise InputError(
            f"calibration has gains of shape {gains.shape}; expected ({antennas},) or "
            f"({subcarriers}, {antennas}), one for each antenna in element order"
        )
    return gains.reshape(-1, antennas)
