"""UWB links in three rooms and outdoors, with clustered multipath and obstacles.

Each image source of the room starts a cluster of diffuse rays (Saleh and Valenzuela). An obstacle
weakens and delays the direct path, rings inside its slab, and shades nearby directions. A
leading-edge detector then measures the range, so range errors follow from the channel.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb.record import LOS, OUTDOOR, TAP_M, CIRs, from_accumulators


class Room(NamedTuple):
    size_m: tuple[float, float, float]
    wall_gain: float  # amplitude kept by a wall or the ceiling; the floor keeps _FLOOR_GAIN
    ray_decay_m: float


class Material(NamedTuple):
    loss_db: float
    loss_spread_db: float
    refraction: float
    thickness_m: float


ROOMS = {
    "big": Room((10.0, 5.0, 3.0), 0.55, 1.8),
    "medium": Room((5.0, 5.0, 3.0), 0.5, 1.4),
    "small": Room((5.0, 3.5, 2.6), 0.5, 1.0),
    OUTDOOR: Room((12.0, 12.0, 30.0), 0.04, 0.6),
}
MATERIALS = {
    LOS: Material(0.0, 0.0, 1.0, 0.0),
    "glass": Material(3.0, 1.0, 2.6, 0.02),
    "wood": Material(6.0, 1.5, 1.5, 0.1),
    "wall": Material(13.0, 3.0, 2.4, 0.25),
    "metal": Material(24.0, 4.0, 1.0, 0.0),
}

_IMAGES = np.array([o for o in product(range(-3, 4), repeat=3) if sum(map(abs, o)) <= 3])
_TAPS = 512
_ARRIVAL_TAP = 200
_CARRIER_PER_TAP = 4.0  # 3993.6 MHz
_FLOOR_GAIN = 0.4
_RAYS_PER_CLUSTER = 6
_RAY_GAIN = 0.25
_SHADE_RAD = 0.5
_AMPLITUDE_AT_1_M = 200.0
_FULL_SCALE = 80.0  # the automatic gain control compresses the peak towards this
_SIDELOBES = 0.012  # the preamble code's floor, relative to the peak
_THRESHOLD = 6.0  # noise deviations
_SEARCH_TAPS = 16  # the detector's window opens this long before the signal
_UPSAMPLING = 8
_SWAY_M = 0.002
_CLOCK_JITTER_M = 0.02
_MOST_CIRS = 1_000_000


@dataclass(frozen=True)
class Campaign:
    """What is measured: each material on ``links`` links of each room, ``repeats`` times."""

    rooms: tuple[str, ...] = tuple(ROOMS)
    materials: tuple[str, ...] = tuple(MATERIALS)
    links: int = 18
    repeats: int = 8
    snr_db: float = 66.0
    seed: int = 0

    def __post_init__(self) -> None:
        for option, known in (("rooms", ROOMS), ("materials", MATERIALS)):
            chosen = getattr(self, option)
            if not chosen or len(set(chosen) & set(known)) != len(chosen):
                raise InputError(f"data.{option} needs distinct names of {[*known]}; got {chosen}")
        count = len(self.rooms) * len(self.materials) * self.links * self.repeats
        if min(self.links, self.repeats) < 1 or count > _MOST_CIRS:
            raise InputError(
                f"data.links and data.repeats must be positive and give at most {_MOST_CIRS:,} "
                f"CIRs; got {self.links} and {self.repeats}"
            )
        if not -100 < self.snr_db < 200 or self.seed < 0:
            raise InputError("data.snr_db must lie within -100 to 200, and data.seed be 0 or more")


def simulate(campaign: Campaign) -> CIRs:
    """The campaign's CIRs. A link depends only on the seed, its room, material and number."""
    parts = []
    for room, material, number in product(
        campaign.rooms, campaign.materials, range(campaign.links)
    ):
        key = [campaign.seed, list(ROOMS).index(room), list(MATERIALS).index(material), number]
        rng = np.random.default_rng(key)
        distance_m, excess_m, gains = _paths(ROOMS[room], MATERIALS[material], rng)
        taps, first_path, error_m, rss_dbm = _receive(excess_m, gains, campaign, rng)
        names = {"label": material, "room": room, "link": f"{room}/{material}/{number}"}
        measured = {"range_m": distance_m + error_m, "error_m": error_m, "rss_dbm": rss_dbm}
        parts.append(from_accumulators(taps, first_path, np.ones(len(taps)), **names, **measured))
    return CIRs.joined(parts)


def _paths(
    room: Room, material: Material, rng: np.random.Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """The true range, and each path's length beyond it and its amplitude."""
    size = np.array(room.size_m)
    low, high = [0.3, 0.3, 0.8], [size[0] - 0.3, size[1] - 0.3, 1.8]
    anchor, tag = rng.uniform(low, high, (2, 3))
    while (distance_m := float(np.linalg.norm(tag - anchor))) < 1:
        tag = rng.uniform(low, high)
    rays = _IMAGES * size + np.where(_IMAGES % 2, size - tag, tag) - anchor
    lengths_m = np.linalg.norm(rays, axis=1)
    bounces = np.abs(_IMAGES).sum(1)
    floors = (np.abs(_IMAGES[:, 2]) + (_IMAGES[:, 2] < 0)) // 2
    gains = room.wall_gain ** (bounces - floors) * _FLOOR_GAIN**floors * (-1.0) ** bounces
    gains *= 10 ** (rng.normal(0, 3, len(gains)) * (bounces > 0) / 20) / lengths_m

    off_axis_rad = np.arccos(np.clip(rays @ (tag - anchor) / lengths_m / distance_m, -1, 1))
    shade = np.exp(-((off_axis_rad / _SHADE_RAD) ** 2))
    loss_db = max(rng.normal(material.loss_db, material.loss_spread_db), 0)
    thickness_m = material.thickness_m * rng.uniform(0.6, 1.4)
    gains *= 10 ** (-(loss_db * shade + rng.normal(0, 1)) / 20)  # antennas differ by direction
    lengths_m += (material.refraction - 1) * thickness_m * (shade > 0.5)

    delays_m = rng.exponential(room.ray_decay_m, (len(gains), _RAYS_PER_CLUSTER))
    diffuse = _RAY_GAIN * rng.normal(size=delays_m.shape) * np.exp(-delays_m / room.ray_decay_m / 2)
    echo = ((material.refraction - 1) / (material.refraction + 1)) ** 2  # off the slab's two faces
    direct = bounces == 0
    lengths = [
        lengths_m,
        (lengths_m[:, None] + delays_m).ravel(),
        lengths_m[direct] + 2 * material.refraction * thickness_m,
    ]
    amplitudes = [gains, (gains[:, None] * diffuse).ravel(), gains[direct] * echo]
    excess_m = np.concatenate(lengths) - distance_m
    inside = excess_m < (_TAPS - _ARRIVAL_TAP - 20) * TAP_M
    return distance_m, excess_m[inside], _AMPLITUDE_AT_1_M * np.concatenate(amplitudes)[inside]


def _receive(
    excess_m: np.ndarray, gains: np.ndarray, campaign: Campaign, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Accumulators [repeats, 512], detected first paths, range errors and received power."""
    repeats = campaign.repeats
    frequency = np.fft.fftfreq(_TAPS)
    pulse = np.exp(-((frequency / 0.27) ** 2))  # about 500 MHz wide at -10 dB, with no sidelobes
    pulse *= _TAPS / pulse.sum()
    moved_m = excess_m + rng.normal(0, _SWAY_M, (repeats, len(gains)))
    weights = gains * np.exp(-2j * np.pi * _CARRIER_PER_TAP * moved_m / TAP_M)
    arrival = _ARRIVAL_TAP + rng.uniform(size=repeats)
    spectrum = weights.astype(np.complex64) @ _delays(excess_m / TAP_M, frequency)
    spectrum = spectrum * pulse * _delays(arrival, frequency)

    peak = np.abs(np.fft.ifft(spectrum)).max(1, keepdims=True)
    deviation = np.hypot(_AMPLITUDE_AT_1_M * 10 ** (-campaign.snr_db / 20), _SIDELOBES * peak)
    noise = rng.normal(size=(repeats, _TAPS, 2)) @ [1, 1j] * pulse
    spectrum += noise * deviation * _TAPS / np.sqrt(2 * np.sum(pulse**2))
    first_path = _leading_edge(spectrum, _THRESHOLD * deviation)
    error_m = (first_path - arrival) * TAP_M + rng.normal(0, _CLOCK_JITTER_M, repeats)

    taps = np.fft.ifft(spectrum) / np.hypot(1, peak / _FULL_SCALE)
    rss_dbm = 10 * np.log10(np.square(np.abs(taps)).sum(1)) - 122
    return taps, first_path - 1, error_m, rss_dbm


def _delays(taps: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    phase = (-2 * np.pi * np.outer(taps, frequency)).astype(np.float32)
    return np.cos(phase) + 1j * np.sin(phase)


def _leading_edge(spectrum: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """The tap at which a lone pulse would peak, from where the first one reaches half height."""
    gap = np.zeros((len(spectrum), _TAPS * (_UPSAMPLING - 1)))
    padded = np.hstack([spectrum[:, : _TAPS // 2], gap, spectrum[:, _TAPS // 2 :]])
    fine = np.abs(np.fft.ifft(padded)) * _UPSAMPLING
    fine[:, : (_ARRIVAL_TAP - _SEARCH_TAPS) * _UPSAMPLING] = 0
    start = (fine >= np.minimum(threshold, fine.max(1, keepdims=True))).argmax(1)
    near = (start[:, None] + np.arange(-2 * _UPSAMPLING, 2 * _UPSAMPLING)) % fine.shape[1]
    edge = np.take_along_axis(fine, near, axis=1)
    half = (edge >= edge.max(1, keepdims=True) / 2).argmax(1)
    return near[np.arange(len(near)), half] / _UPSAMPLING + 1
