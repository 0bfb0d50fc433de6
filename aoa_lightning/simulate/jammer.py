"""The jammer campaign: a 2×2 array at GPS L1 circles on four grids, behind one to four walls."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.constants import speed_of_light
from scipy.spatial.distance import cdist

from aoa_lightning.errors import InputError
from aoa_lightning.io.snapshots import GPS_L1_HZ, SQUARE_M, Labels, joined
from aoa_lightning.simulate import hall
from aoa_lightning.simulate.waveforms import WAVEFORMS

SAMPLE_RATE_HZ = 40.96e6
RADII_M = np.linspace(0.8, 2.0, 5)
HEIGHTS_M = np.linspace(3.3, 4.8, 4)
SETTLING_SAMPLES = 16
POWER_SPREAD_DB = 3.0
LARGEST_BYTES = 16e9


@dataclass(frozen=True)
class Campaign:
    """Options of the simulation; `SimulatedJammer` describes them."""

    walls: tuple[int, ...] = (1, 2, 3, 4)
    samples: int = 32
    spacing_m: float = 0.025
    snr_db: float = 30.0
    gain_error_db: float = 1.0
    phase_error_deg: float = 10.0
    waveforms: tuple[str, ...] = tuple(WAVEFORMS)
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.walls or sorted(self.walls) != sorted({*self.walls} & {1, 2, 3, 4}):
            raise InputError(f"data.walls must be distinct counts from 1 to 4, not {self.walls}")
        if not self.waveforms or {*self.waveforms} - {*WAVEFORMS}:
            raise InputError(f"data.waveforms must be among {[*WAVEFORMS]}, not {self.waveforms}")
        if not 0 < self.spacing_m <= 2:
            raise InputError(f"data.spacing_m must be above 0 and at most 2, not {self.spacing_m}")
        levels = self.snr_db, self.gain_error_db, self.phase_error_deg
        if not (np.abs(levels) <= 200).all() or self.seed < 0:
            raise InputError("data: noise and receiver errors must be within ±200, and seed >= 0")
        rows = len(self.walls) * 16 * 2 * np.pi * RADII_M.sum() / self.spacing_m
        if rows * (32 * self.samples + 500) > LARGEST_BYTES:
            raise InputError(
                f"{rows:.0f} snapshots of {self.samples} samples exceed the simulator's "
                f"{LARGEST_BYTES / 1e9:.0f} GB; raise data.spacing_m or lower data.samples"
            )


def simulate(campaign: Campaign) -> tuple[np.ndarray, Labels]:
    """Snapshots ``[N, 4, samples]`` (complex64) and their labels, one domain per count of walls.

    After the first domain, only the grids that have gained a wall belong to the stream.
    """
    site = np.random.default_rng([campaign.seed, 0])
    scatterers_m = hall.place_scatterers(site)
    gains = 10 ** (campaign.gain_error_db * site.standard_normal(4) / 20)
    gains = gains * np.exp(1j * np.radians(campaign.phase_error_deg * site.standard_normal(4)))
    rngs = [np.random.default_rng([campaign.seed, count]) for count in campaign.walls]
    tracks = [_circles(campaign.spacing_m, rng) for rng in rngs]
    iq, parts = np.empty((len(rngs), len(tracks[0][0]), 4, campaign.samples), np.complex64), []
    for index, count in enumerate(campaign.walls):
        receivers_m, grid, circle = tracks[index]
        paths = hall.trace(receivers_m, count, scatterers_m)
        for rows in np.array_split(np.arange(len(grid)), 1 + len(grid) * campaign.samples // 2**15):
            channel = _channel(paths, rows, receivers_m, campaign.samples + SETTLING_SAMPLES)
            iq[index, rows] = gains[:, None] * _receive(channel, campaign, rngs[index])
        x, y, z = (hall.JAMMER_M - receivers_m).T
        changed = (grid < count) != (grid < campaign.walls[index - 1])
        parts.append(
            Labels(
                domain=np.full(len(grid), f"{count} wall" + "s" * (count > 1)),
                group=circle,
                position_m=np.c_[x, y, z],
                azimuth_deg=np.degrees(np.arctan2(y, x)),
                elevation_deg=np.degrees(np.arctan2(z, np.hypot(x, y))),
                stream=changed | (index == 0),
                los=paths.los.astype(float),
            )
        )
    return iq.reshape(-1, *iq.shape[2:]), joined(parts)


def _circles(spacing_m: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Positions ``[N, 3]``, and the grid and circle of each. All grids name circles alike."""
    points_m, grids, names = [], [], []
    for (grid, (x, y)), radius, height in product(
        enumerate(hall.GRID_CENTRES_M), RADII_M, HEIGHTS_M
    ):
        count = round(2 * np.pi * radius / spacing_m)
        turn = 2 * np.pi * (np.arange(count) + rng.random()) / count
        points_m.append(
            np.c_[x + radius * np.cos(turn), y + radius * np.sin(turn), [height] * count]
        )
        grids += [grid] * count
        names += [f"radius {radius:.1f} m, height {height:.1f} m"] * count
    return np.concatenate(points_m), np.array(grids), np.array(names)


def _channel(paths: hall.Paths, rows: np.ndarray, receivers_m: np.ndarray, bins: int) -> np.ndarray:
    """Frequency responses ``[rows, 4, bins]``.

    The carrier's phase follows each element's own path length; the delay is the array centre's.
    A bin's frequency is a coarse step plus a fine one, so its phase is a product of two, and
    each path needs few sines.
    """
    reach = paths.gains[rows].any(0)
    elements_m = receivers_m[rows, None] + (SQUARE_M - np.mean(SQUARE_M, axis=0))
    lengths_m = paths.lead_m[reach] + cdist(elements_m.reshape(-1, 3), paths.sources_m[reach])
    delays_s = lengths_m.reshape(len(rows), 4, -1) / speed_of_light
    cycles = GPS_L1_HZ * delays_s
    gains = paths.gains[rows][:, None, reach].astype(np.float32)
    at_carrier = gains * _lag(cycles - np.floor(cycles))
    per_bin = (delays_s.mean(1, keepdims=True) * SAMPLE_RATE_HZ / bins).astype(np.float32)
    stride = math.isqrt(3 * bins)
    coarse = _lag(per_bin * (np.arange(0, bins, stride, dtype=np.float32)[:, None] - bins // 2))
    fine = _lag(per_bin * np.arange(stride, dtype=np.float32)[:, None])
    shifted = (at_carrier[:, :, None] * coarse[:, None]).reshape(len(rows), -1, reach.sum())
    return np.fft.ifftshift((shifted @ fine.mT).reshape(len(rows), 4, -1)[..., :bins], -1)


def _lag(cycles: np.ndarray) -> np.ndarray:
    """``exp(−2jπ cycles)``; single-precision sines are many times quicker."""
    phase = (-2 * np.pi * cycles).astype(np.float32, copy=False)
    lag = np.empty(phase.shape, np.complex64)
    lag.real, lag.imag = np.cos(phase), np.sin(phase)
    return lag


def _receive(channel: np.ndarray, campaign: Campaign, rng: np.random.Generator) -> np.ndarray:
    """A random waveform, phase and power for each snapshot; the SNR holds at 5 m in free space."""
    count, _, bins = channel.shape
    kinds = rng.integers(len(campaign.waveforms), size=count)
    sent = np.empty((count, bins), complex)
    for kind, name in enumerate(campaign.waveforms):
        sent[kinds == kind] = WAVEFORMS[name](rng, int(np.sum(kinds == kind)), bins)
    level = 5 * 10 ** (rng.uniform(-POWER_SPREAD_DB, POWER_SPREAD_DB, count) / 20)
    sent *= (level * _lag(rng.random((count,))) / np.sqrt(np.mean(np.abs(sent) ** 2, axis=1)))[
        :, None
    ]
    clean = np.fft.ifft(channel * np.fft.fft(sent)[:, None])[..., SETTLING_SAMPLES:]
    hiss = rng.standard_normal((*clean.shape, 2)).view(complex)[..., 0]
    return clean + hiss * np.sqrt(0.5 * 10 ** (-campaign.snr_db / 10))
