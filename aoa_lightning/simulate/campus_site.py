"""The simulated campus: its array, tracks, buildings, trees and scatterers.

The array stands at the origin and faces +x. The array and the tracks' names, lengths and regions
follow the Nokia Stuttgart campaign. The map is our own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LIGHT_M_S = 299_792_458.0
CARRIER_HZ = 2.18e9
BANDWIDTH_HZ = 10e6
ROWS, COLUMNS = 4, 16
MAST_M, CART_M, DOWNTILT_DEG = 20.0, 2.0, 10.0
FULL_TRACK_M = 60.0

_CLUSTERS_PER_BUILDING, _POINTS_PER_CLUSTER = 8, 4
_SHADOW_DB, _SHADOW_SCALE_M, _SHADOW_WAVES = 4.0, 25.0, 8


class Track(NamedTuple):
    """A straight path from ``start_m`` (x, y), heading at an angle from +x."""

    region: str
    start_m: tuple[float, float]
    heading_deg: float
    length_m: float


TRACKS = {
    "6": Track("LoS", (88, 13), 40, 60),
    "9": Track("LoS", (172, -28), 95, 60),
    "10": Track("LoS", (112, -54), 50, 61),
    "11": Track("LoS", (58, -45), -30, 61),
    "12": Track("LoS", (135, -70), -14, 59),
    "1": Track("NLoS", (104, 80), 88, 48),
    "2": Track("NLoS", (112, 68), 18, 60),
    "3": Track("NLoS", (104, 140), 5, 60),
    "13": Track("NLoS", (70, -102), -85, 60),
    "20": Track("NLoS", (76, -84), -42, 46),
}
NEW_TRACKS = {"7": Track("LoS", (150, 22), 30, 60)}

# Boxes: x from, x to, y from, y to, height (m), loss per metre inside and at most (dB).
_BUILDINGS = np.array([
    [70, 92, 44, 125, 22, 3, 30],
    [40, 62, -120, -54, 20, 3, 30],
    [215, 235, -110, -10, 24, 3, 30],
    [195, 220, 50, 160, 26, 3, 30],
    [145, 190, -165, -125, 22, 3, 30],
    [95, 170, 165, 185, 24, 3, 30],
], float)  # fmt: skip
# A glass front beside track 12 (x, y, z, strength), whose echo at times beats the direct path.
_GLASS_FRONT = [[134, -91, 9, 1.0], [151, -102, 9, 1.0], [168, -114, 9, 1.0]]
_OBSTACLE = np.array([[46, 58, -34, 4, 19, 3, 30]], float)


@dataclass(frozen=True)
class Site:
    """Boxes that block, and point scatterers in clusters.

    Attributes:
        boxes: ``[B, 7]``, as above.
        points_m: ``[P, 3]``.
        strength: ``[P]``, amplitude reflection coefficients.
        waves: ``[P, K, 3]``, wave vector and phase of the sinusoids that make each cluster's
            shadowing a smooth function of the cart's position.
    """

    boxes: np.ndarray
    points_m: np.ndarray
    strength: np.ndarray
    waves: np.ndarray

    def transmission(self, start_m: np.ndarray, end_m: np.ndarray) -> np.ndarray:
        """Amplitude ``[...]`` left after the boxes between points ``[..., 3]``."""
        step = end_m - start_m
        step = np.where(step == 0, 1e-9, step)[..., None, :]
        sides = [self.boxes[:, 0:2].T, self.boxes[:, 2:4].T, np.outer([0, 1], self.boxes[:, 4])]
        enter, leave = np.zeros(()), np.ones(())  # shares of the way, for each box
        for axis, pair in enumerate(sides):
            faces = [(side - start_m[..., None, axis]) / step[..., axis] for side in pair]
            enter = np.maximum(enter, np.minimum(*faces))
            leave = np.minimum(leave, np.maximum(*faces))
        inside_m = (leave - enter).clip(0) * np.linalg.norm(step, axis=-1)
        loss_db = np.minimum(inside_m * self.boxes[:, 5], self.boxes[:, 6]).sum(-1)
        return 10 ** (-loss_db / 20)

    def shadowing(self, cart_m: np.ndarray) -> np.ndarray:
        """Log-normal amplitude ``[T, P]`` of each scatterer, seen from positions ``[T, 3]``."""
        phase = np.einsum("td,pkd->tpk", cart_m[:, :2], self.waves[..., :2]) + self.waves[..., 2]
        return 10 ** (_SHADOW_DB * np.sqrt(2 / _SHADOW_WAVES) * np.cos(phase).sum(-1) / 20)


def antenna_positions_m() -> np.ndarray:
    """``[64, 3]``: rows one wavelength apart, each along -y at half a wavelength, tilted down."""
    wavelength_m = LIGHT_M_S / CARRIER_HZ
    row, column = np.divmod(np.arange(ROWS * COLUMNS), COLUMNS)
    up_m, tilt = (ROWS / 2 - row) * wavelength_m, np.radians(DOWNTILT_DEG)
    across_m = (COLUMNS / 2 - column) * wavelength_m / 2
    return np.column_stack([up_m * np.sin(tilt), across_m, MAST_M + up_m * np.cos(tilt)])


def build_site(seed: int, obstacle: bool = False) -> Site:
    """Scatterers on roof edges and walls and beside the tracks, and trees along the LoS tracks.

    ``obstacle`` adds a building in front of the array, and leaves all else as it was.
    """
    rng = np.random.default_rng([seed, 0])
    buildings = np.vstack([_BUILDINGS, _OBSTACLE])
    tracks = [*TRACKS.values(), *NEW_TRACKS.values()]
    trees = [_tree(track, rng) for track in tracks if track.region == "LoS" for _ in range(2)]
    clusters = _GLASS_FRONT + [_beside(track, rng) for track in tracks for _ in range(2)]
    clusters += [
        _on_building(box, i, rng) for box in buildings for i in range(_CLUSTERS_PER_BUILDING)
    ]
    centres = np.repeat(clusters, _POINTS_PER_CLUSTER, axis=0)
    points_m = centres[:, :3] + rng.normal(size=(len(centres), 3)) * [0.3, 1.5, 0.1]
    waves = rng.normal(size=(len(clusters), _SHADOW_WAVES, 3)) * 2 * np.pi
    waves[..., :2] /= _SHADOW_SCALE_M
    kept = slice(None if obstacle else -_CLUSTERS_PER_BUILDING * _POINTS_PER_CLUSTER)
    return Site(
        boxes=np.vstack([buildings if obstacle else _BUILDINGS, trees]),
        points_m=points_m[kept],
        strength=centres[kept, 3] / np.sqrt(_POINTS_PER_CLUSTER),
        waves=np.repeat(waves, _POINTS_PER_CLUSTER, axis=0)[kept],
    )


def along(track: Track, distance_m: np.ndarray) -> np.ndarray:
    """The cart's antenna ``[..., 3]`` after it has travelled so far."""
    heading = np.radians(track.heading_deg)
    direction = np.array([np.cos(heading), np.sin(heading), 0])
    return np.array([*track.start_m, CART_M]) + np.multiply.outer(distance_m, direction)


def _tree(track: Track, rng: np.random.Generator) -> list[float]:
    """A crown between some point of the track and the array."""
    x, y, _ = along(track, rng.uniform(0, track.length_m, ())) * rng.uniform(0.88, 0.96)
    radius_m = rng.uniform(1.5, 3)
    return [x - radius_m, x + radius_m, y - radius_m, y + radius_m, rng.uniform(4, 7), 2.0, 6]


def _beside(track: Track, rng: np.random.Generator) -> list[float]:
    """A car, a lamp post or a fence: x, y, z and strength."""
    x, y, _ = along(track, rng.uniform(0, track.length_m, ())) + rng.normal(size=3) * 15
    return [x, y, rng.uniform(1, 6), rng.uniform(0.2, 0.5)]


def _on_building(box: np.ndarray, index: int, rng: np.random.Generator) -> list[float]:
    """Spread along the building, in turn on its far roof edge and on the wall facing the array."""
    y = box[2] + (box[3] - box[2]) * (index + rng.random()) / _CLUSTERS_PER_BUILDING
    if index % 2:
        return [box[0] - 1.5, y, rng.uniform(4, box[4]), rng.uniform(0.1, 0.3)]
    return [box[1] + 1, y, box[4] + 1.5, rng.uniform(0.5, 1.0)]
