"""A room with optical and Wi-Fi access points, as in the continual fingerprinting paper."""

from dataclasses import dataclass, replace

import numpy as np

from aoa_lightning.io.scans import NO_FLOOR, Scans

RECEIVER_HEIGHT_M = 1.0
WIFI_HEIGHT_M = 0.1
WALL_LOSS_DB = 8.0
SMALL_ROOM_M = (5.0, 5.0, 5.0)
LARGE_ROOM_M = (20.0, 20.0, 10.0)

# Places on the floor plan, as fractions of its length and width.
_LIGHTS = ((0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75))
_WIFI = (
    *((x, y) for x in (0.1, 0.9) for y in (0.1, 0.5, 0.9)),
    *((x, y) for x in (0.37, 0.63) for y in (0.3, 0.7)),
)
_WALL_X = 0.45


@dataclass(frozen=True)
class Room:
    """One state of the room.

    Attributes:
        size_m: Length, width and height.
        missing: The share of readings that is lost, at random.
        optical_snr_db: Of the photodiode's current.
        wifi_std_db: Standard deviation of the log-normal shadowing.
        moved: Whether one light and three Wi-Fi access points have been moved.
        wall: Whether a wall divides the room. It stops light, and costs Wi-Fi `WALL_LOSS_DB`.
        replaced: Whether the last three Wi-Fi access points are new ones, with new names.
    """

    size_m: tuple[float, float, float]
    missing: float
    optical_snr_db: float
    wifi_std_db: float
    moved: bool = False
    wall: bool = False
    replaced: bool = False


_PAPER = [
    Room(size_m, missing, snr_db, std_db)
    for size_m in (SMALL_ROOM_M, LARGE_ROOM_M)
    for missing in (0.2, 0.5)
    for snr_db, std_db in ((40.0, 2.0), (50.0, 5.0))
]
ROOMS = {
    **{str(number): room for number, room in enumerate(_PAPER, start=1)},
    "moved": replace(_PAPER[4], moved=True),
    "wall": replace(_PAPER[4], moved=True, wall=True, replaced=True),
}
"""The paper's data sets 1 to 8, and two changes to the radio map of its data set 5."""


def simulate_survey(room: Room, positions: int, repeats: int, rng: np.random.Generator) -> Scans:
    """``repeats`` scans at each of ``positions`` places drawn evenly over the floor."""
    plan_m = np.array(room.size_m[:2])
    position_m = np.repeat(rng.uniform(size=(positions, 2)) * plan_m, repeats, axis=0)
    lights, wifi = np.array(_LIGHTS), np.array(_WIFI)
    if room.moved:
        lights[0] = (0.45, 0.4)
        wifi[[0, 4, 6]] = ((0.7, 0.1), (0.3, 0.9), (0.8, 0.75))
    wifi_names = [f"wifi{number}" for number in range(1, len(wifi) + 1)]
    if room.replaced:
        wifi[-3:] = ((0.2, 0.3), (0.5, 0.1), (0.55, 0.55))
        wifi_names[-3:] = ["wifi11", "wifi12", "wifi13"]

    gain = optical_gain(_paths_m(position_m, lights * plan_m, room.size_m[2]))
    wifi_db = wifi_level_dbm(_paths_m(position_m, wifi * plan_m, WIFI_HEIGHT_M))
    if room.wall:
        west = position_m[:, :1] < _WALL_X * plan_m[0]
        gain *= west == (lights[:, 0] < _WALL_X)
        wifi_db -= WALL_LOSS_DB * (west != (wifi[:, 0] < _WALL_X))
    # One noise level for the receiver: the SNR holds for the room's mean received power.
    noise = np.sqrt(np.mean(gain**2)) * 10 ** (-room.optical_snr_db / 20)
    power_mw = 1000 * np.where(gain > 0, gain + rng.normal(0, noise, gain.shape), 0)
    optical_db = 10 * np.log10(np.where(power_mw > 0, power_mw, np.nan))
    rss_db = np.hstack([optical_db, rng.normal(wifi_db, room.wifi_std_db)]).astype(np.float32)
    rss_db[rng.uniform(size=rss_db.shape) < room.missing] = np.nan
    names = (*(f"light{number}" for number in range(1, len(lights) + 1)), *wifi_names)
    return Scans(rss_db, names, position_m, np.full(len(rss_db), NO_FLOOR))


def optical_gain(path_m: np.ndarray) -> np.ndarray:
    """Line-of-sight gain of a Lambertian light that faces down, at a detector that faces up.

    H = (m + 1) A / (2π d²) · cosᵐφ · n² / sin²Ψ · cos φ within the field of view Ψ = 70°, with
    m = 1 (a half-angle of 60°), A = 1 cm² and n = 1.5. ``path_m`` is [..., 3].
    """
    order, area_m2, index, view = 1, 1e-4, 1.5, np.radians(70)
    distance_m = np.linalg.norm(path_m, axis=-1)
    cosine = path_m[..., 2] / distance_m
    gain = (order + 1) * area_m2 / (2 * np.pi * distance_m**2) * cosine ** (order + 1)
    return np.where(cosine >= np.cos(view), gain * (index / np.sin(view)) ** 2, 0.0)


def wifi_level_dbm(path_m: np.ndarray) -> np.ndarray:
    """Log-distance level: 20 dBm − 40 dB − 32.3 log₁₀(d / 1 m). ``path_m`` is [..., 3]."""
    return 20 - 40 - 32.3 * np.log10(np.linalg.norm(path_m, axis=-1))


def _paths_m(position_m: np.ndarray, sources_m: np.ndarray, height_m: float) -> np.ndarray:
    """[scans, sources, 3] vectors from each receiver to each source."""
    across_m = sources_m - position_m[:, None]
    return np.dstack([across_m, np.full(across_m.shape[:2], height_m - RECEIVER_HEIGHT_M)])
