"""Physical features of UWB channel impulse responses, and the network's input window."""

import numpy as np

from aoa_lightning.io.uwb.record import TAP_M, TAP_S, CIRs
from aoa_lightning.threads import in_threads

TEXTBOOK = (
    *("energy_db", "peak_db", "rise_time_ns", "mean_excess_delay_ns", "delay_spread_ns"),
    *("kurtosis", "rss_dbm", "arrival_ns"),
)
"""The baselines' features."""

FROM_RANGE = ("arrival_ns", "spreading_db", "energy_at_1_m_db", "first_path_at_1_m_db")
"""Features that are NaN for a CIR without a measured range."""

NETWORK_TAPS = 160
_NETWORK_FIRST_PATH = 8
_TAP_NS = TAP_S * 1e9
_NOISE_MARGIN = 6.0  # in power
_SIDELOBE_MARGIN = 10**-2.5  # of the peak's power
_SEARCH_TAPS = 20
_BLOCK_ROWS = 2048


def physical_features(record: CIRs) -> dict[str, np.ndarray]:
    """Named features, each [n]. Delays count from the device's first path.

    The rise time runs from six noise deviations to 60% of the peak.

    Beside `TEXTBOOK` there are the noise floor, the power in parts of the response, power against
    range, and ``missed_m``. The noise floor rises with the power of a strong signal, through the
    preamble code's sidelobes, and goes on rising where the receiver's gain control flattens the
    energy.
    """
    starts = range(0, max(len(record), 1), _BLOCK_ROWS)
    parts = in_threads(lambda at: _features(record[at : at + _BLOCK_ROWS]), starts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _features(record: CIRs) -> dict[str, np.ndarray]:
    magnitude, first = record.cir.astype(float), record.first_path
    power = magnitude**2
    energy, peak = power.sum(1), magnitude.max(1, keepdims=True)
    delay_ns = (np.arange(power.shape[1]) - first) * _TAP_NS
    mean_ns = power @ delay_ns / energy
    squares = np.square(magnitude - magnitude.mean(1, keepdims=True))
    variance = np.maximum(squares.mean(1), 1e-12 * energy)
    onset = np.minimum(6 * np.sqrt(record.noise)[:, None], 0.6 * peak)
    rise = (magnitude >= 0.6 * peak).argmax(1) - (magnitude >= onset).argmax(1)
    energy_db, first_db = _db(energy), _db(power[:, first + 1 : first + 4].sum(1))
    spreading_db = 2 * _db(np.maximum(record.range_m, 0.1))
    return {
        "energy_db": energy_db,
        "peak_db": 2 * _db(peak[:, 0]),
        "rise_time_ns": rise * _TAP_NS,
        "mean_excess_delay_ns": mean_ns,
        "delay_spread_ns": np.sqrt(np.maximum(power @ delay_ns**2 / energy - mean_ns**2, 0)),
        "kurtosis": np.square(squares).mean(1) / variance**2,
        "rss_dbm": record.rss_dbm,
        "arrival_ns": record.range_m / TAP_M * _TAP_NS,
        "noise_db": _db(record.noise),
        "first_path_db": first_db,
        "first_path_share_db": first_db - energy_db,
        "early_share_db": _db(power[:, first : first + 8].sum(1)) - energy_db,
        "late_share_db": _db(power[:, first + 32 :].sum(1)) - energy_db,
        "spreading_db": spreading_db,
        "energy_at_1_m_db": energy_db + spreading_db,
        "first_path_at_1_m_db": first_db + spreading_db,
        "missed_m": missed_m(record),
    }


def missed_m(record: CIRs) -> np.ndarray:
    """How far the signal starts before the device's first path, [n], in metres.

    A weak direct path can stay under the device's threshold, which lengthens the range. This
    searches back up to 20 taps for the start of a stretch that stands out from both the noise and
    the peak's sidelobes. Each tap's vote is capped, so one spike does not carry the search far.
    """
    earlier = np.hstack([record.before, record.cir[:, : record.first_path]])
    power = np.square(earlier[:, -2 : -_SEARCH_TAPS - 1 : -1])  # tap -1 is the pulse's own flank
    level = np.maximum(_NOISE_MARGIN * record.noise, _SIDELOBE_MARGIN * record.cir.max(1) ** 2)
    evidence = np.cumsum(np.minimum(power / level[:, None], 1.5) - 0.5, axis=1)
    return np.where(evidence.max(1) > 0, evidence.argmax(1) + 1, 0) * TAP_M


def network_window(record: CIRs) -> np.ndarray:
    """Magnitudes [n, 160] with the first path at tap 8, padded with zeros."""
    lead = _NETWORK_FIRST_PATH - record.first_path
    window, start = np.zeros((len(record), NETWORK_TAPS), np.float32), max(lead, 0)
    taps = record.cir[:, max(-lead, 0) :][:, : NETWORK_TAPS - start]
    window[:, start : start + taps.shape[1]] = taps
    return window


def _db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 1e-20))
