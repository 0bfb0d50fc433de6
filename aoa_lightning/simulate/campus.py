"""Uplink CSI of a cart that drives the campus's tracks, built from path lengths.

Antenna a sees ``H[a, f, t] = g_a · Σ_p α_p(t) · exp(-2jπ f d_pa(t) / c) + noise``, over the direct
path and one bounce off each scatterer. α holds spreading, blockage, shadowing and the element's
pattern, and ``g_a`` is the receiver's phase error.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.recording import Recording
from aoa_lightning.simulate import campus_site as site
from aoa_lightning.simulate.campus_site import NEW_TRACKS, TRACKS, Track
from aoa_lightning.threads import in_threads

Change = Literal["obstacle", "phase_drift", "new_track"]
CHANGES: tuple[Change, ...] = get_args(Change)

_ANTENNAS_M = site.antenna_positions_m()
_SEGMENT = 500  # snapshots made at once, each segment with its own noise generator
_KNOT_M = 0.5  # amplitudes are computed this far apart along a track, and interpolated
_NEAR_M = 22.0  # beyond this, ground clutter weakens the leg from the cart to a scatterer
_FAINT = 1e-4  # paths below this share of a segment's power are left out
_CALIBRATION_ERROR_DEG, _FAULT_DEG, _OFFSET_M = 5.0, 75.0, 0.3


@dataclass(frozen=True)
class Campus:
    """The simulator's settings.

    Args:
        subcarriers: Spread over 10 MHz. The paper has 50.
        snapshots: On a 60 m track; others have them in proportion. The paper has 120,000.
        snr_db: Per sample, of a free path from 100 m straight ahead.
        drift_deg: RMS change of each receiver's phase on any pass after the first.
        seed: Draws the scatterers, trees, fading and noise.
    """

    subcarriers: int = 10
    snapshots: int = 6000
    snr_db: float = 25.0
    drift_deg: float = 15.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.subcarriers < 1 or self.snapshots < 120 or min(self.seed, self.drift_deg) < 0:
            raise InputError(
                f"{self} needs subcarriers ≥ 1, snapshots ≥ 120, drift_deg ≥ 0 and seed ≥ 0"
            )

    def tracks(self, changes: tuple[str, ...] = ()) -> dict[str, Track]:
        """The tracks that exist after these changes to the site."""
        if unknown := set(changes) - set(CHANGES):
            raise InputError(f"Unknown site change {min(unknown)!r}; choose from {CHANGES}")
        return TRACKS | NEW_TRACKS if "new_track" in changes else dict(TRACKS)

    def recording(self, track: str, visit: int = 0, changes: tuple[str, ...] = ()) -> Recording:
        """One pass over a track, computed as it is read.

        Args:
            track: Its name, such as ``"11"``.
            visit: 0 is the first pass. Any other has fresh fading and noise, runs about 0.3 m
                to one side, and has receiver phases that drifted by ``drift_deg``.
            changes: Lasting changes to the site. ``obstacle`` is a new building in front of the
                array, ``phase_drift`` a 75° RMS shift of the receivers' phases, and
                ``new_track`` adds track 7.
        """
        if track not in (tracks := self.tracks(changes)):
            raise InputError(f"The campus has no track {track!r}; choose from {list(tracks)}")
        drive = _Drive(self, track, tracks[track], visit, changes)
        shape = (len(_ANTENNAS_M), self.subcarriers, drive.snapshots)
        origin = (asdict(self), track, visit, sorted(set(changes)))
        return Recording(f"t{track}-pass{visit + 1}", shape, drive.read, origin=origin)


@dataclass
class _Drive:
    campus: Campus
    name: str
    track: Track
    visit: int
    changes: tuple[str, ...]

    @property
    def snapshots(self) -> int:
        return round(self.campus.snapshots * self.track.length_m / site.FULL_TRACK_M)

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = start // _SEGMENT, -(-stop // _SEGMENT)
        shape = (last - first, _SEGMENT, self.campus.subcarriers, len(_ANTENNAS_M))
        csi = np.empty(shape, np.complex64)
        in_threads(lambda segment: self._fill(csi[segment - first], segment), range(first, last))
        return csi.reshape(-1, *shape[2:])[start - first * _SEGMENT : stop - first * _SEGMENT].T

    def _fill(self, out: np.ndarray, segment: int) -> None:
        """Write one segment ``[time, subcarrier, antenna]``."""
        distance_m = (segment * _SEGMENT + np.arange(_SEGMENT)) * site.FULL_TRACK_M
        distance_m /= self.campus.snapshots
        cart_m = self._cart_m(distance_m)
        direct, bounced, points_m = self._amplitudes(distance_m)
        legs_m = (
            _distance(cart_m, _ANTENNAS_M),
            _distance(cart_m, points_m),
            _distance(points_m, _ANTENNAS_M),
        )
        spacing_hz = site.BANDWIDTH_HZ / self.campus.subcarriers
        lowest_hz = site.CARRIER_HZ - (site.BANDWIDTH_HZ - spacing_hz) / 2
        straight, inbound, outbound = (_delay(leg, lowest_hz) for leg in legs_m)
        straight *= direct * self._receivers
        inbound *= bounced
        outbound *= self._receivers
        steps = [_delay(leg, spacing_hz) for leg in legs_m]
        noise = out.view(np.float32)
        self._rng(4, segment).standard_normal(dtype=np.float32, out=noise)
        noise *= np.float32(10 ** (-self.campus.snr_db / 20) / np.sqrt(2))
        for subcarrier in range(self.campus.subcarriers):
            out[:, subcarrier] += straight + inbound @ outbound
            for phasor, step in zip((straight, inbound, outbound), steps, strict=True):
                phasor *= step

    def _amplitudes(self, distance_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Direct ``[T, 1]`` and bounced ``[T, P]`` amplitudes, and the P scatterers that matter."""
        knot, share = np.divmod(distance_m.clip(max=self.track.length_m) / _KNOT_M, 1)
        knot, share = knot.astype(int), share[:, None].astype(np.float32)
        power = (self._knots[knot[0] : knot[-1] + 2] ** 2).mean(0)
        heard = np.flatnonzero(power[1:] > _FAINT * power.sum())
        knots = self._knots[:, [0, *heard + 1]]
        paths = knots[knot] * (1 - share) + knots[knot + 1] * share
        return paths[:, :1], paths[:, 1:] * self._fading[heard], self._site.points_m[heard]

    @cached_property
    def _knots(self) -> np.ndarray:
        """Amplitudes ``[knots, 1 + P]`` of the direct path and of each bounce; 1 at 100 m."""
        world, mast_m = self._site, _ANTENNAS_M.mean(0)
        cart_m = self._cart_m(np.arange(0, self.track.length_m + 2 * _KNOT_M, _KNOT_M))
        direct = _towards_array(world, cart_m) / _distance(cart_m, mast_m[None])[:, 0]
        inbound_m = _distance(cart_m, world.points_m)
        bounced = world.strength * _towards_array(world, world.points_m) * world.shadowing(cart_m)
        bounced *= world.transmission(cart_m[:, None], world.points_m)
        bounced /= inbound_m + _distance(mast_m[None], world.points_m)
        bounced /= 1 + (inbound_m / _NEAR_M) ** 2
        return 100 * np.column_stack([direct, bounced]).astype(np.float32)

    @cached_property
    def _site(self) -> site.Site:
        return site.build_site(self.campus.seed, "obstacle" in self.changes)

    @cached_property
    def _fading(self) -> np.ndarray:
        return np.exp(2j * np.pi * self._rng(5).random(len(self._site.points_m))).astype("c8")

    @cached_property
    def _receivers(self) -> np.ndarray:
        """Each receiver's phase error, the same on all tracks of one visit."""
        parts = [
            (_CALIBRATION_ERROR_DEG, [1]),
            (_FAULT_DEG * ("phase_drift" in self.changes), [2]),
            (self.campus.drift_deg * (self.visit > 0), [3, self.visit]),
        ]
        error_deg = sum(
            np.random.default_rng([self.campus.seed, *key]).normal(0, rms, len(_ANTENNAS_M))
            for rms, key in parts
        )
        return np.exp(1j * np.radians(error_deg)).astype(np.complex64)

    def _cart_m(self, distance_m: np.ndarray) -> np.ndarray:
        bearing = self._rng(6).uniform(0, 2 * np.pi)
        offset_m = _OFFSET_M * (self.visit > 0) * np.array([np.cos(bearing), np.sin(bearing), 0])
        return site.along(self.track, distance_m) + offset_m

    def _rng(self, purpose: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.campus.seed, purpose, int(self.name), self.visit, index])


def _towards_array(world: site.Site, points_m: np.ndarray) -> np.ndarray:
    """Blockage from points ``[N, 3]`` to the array, times a patch element's cosine pattern."""
    mast_m, tilt = _ANTENNAS_M.mean(0), np.radians(site.DOWNTILT_DEG)
    ray_m = points_m - mast_m
    cosine = ray_m @ [np.cos(tilt), 0, -np.sin(tilt)] / np.linalg.norm(ray_m, axis=-1)
    return cosine.clip(0.05) * world.transmission(points_m, mast_m)


def _distance(a_m: np.ndarray, b_m: np.ndarray) -> np.ndarray:
    """``[A, B]`` between points ``[A, 3]`` and ``[B, 3]``."""
    return np.sqrt(sum((a_m[:, None, axis] - b_m[:, axis]) ** 2 for axis in range(3)))


def _delay(length_m: np.ndarray, frequency_hz: float) -> np.ndarray:
    """``exp(-2jπ f d / c)``. Whole cycles are removed in float64, and the rest is float32."""
    cycles = length_m * (frequency_hz / site.LIGHT_M_S)
    phase = (-2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    return np.stack([np.cos(phase), np.sin(phase)], axis=-1).view(np.complex64)[..., 0]
