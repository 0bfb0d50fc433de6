"""What jammers send. Each gives ``[count, samples]``; frequencies are in cycles a sample."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator


def _cycles(turns: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * turns)


def _gaussian(rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]


def chirp(rng: Generator, count: int, samples: int) -> np.ndarray:
    """A sawtooth sweep, repeated every 0.6 to 6 µs."""
    period, width = rng.uniform(24, 240, (count, 1)), rng.uniform(0.4, 0.95, (count, 1))
    progress = (np.arange(samples) / period + rng.random((count, 1))) % 1
    return _cycles(np.cumsum(width * (progress - 0.5), axis=1))


def noise(rng: Generator, count: int, samples: int) -> np.ndarray:
    """Band-limited Gaussian noise."""
    band = np.abs(np.fft.fftfreq(samples)) < rng.uniform(0.15, 0.5, (count, 1))
    return np.fft.ifft(_gaussian(rng, count, samples) * band)


def multitone(rng: Generator, count: int, samples: int) -> np.ndarray:
    """Eight tones of equal power."""
    tones = rng.uniform(-0.45, 0.45, (8, count, 1))
    return np.sum([_cycles(f * np.arange(samples) + rng.random((count, 1))) for f in tones], axis=0)


def hopping(rng: Generator, count: int, samples: int) -> np.ndarray:
    """One tone that jumps every 0.2 to 0.8 µs."""
    hops = rng.uniform(-0.45, 0.45, (count, samples // 8 + 1))
    slots = np.arange(samples) // rng.integers(8, 33, (count, 1))
    return _cycles(np.cumsum(np.take_along_axis(hops, slots, axis=1), axis=1))


def bpsk(rng: Generator, count: int, samples: int) -> np.ndarray:
    """A random code at 10 or 20 Mchip/s, like a navigation signal."""
    chips = rng.choice([-1.0 + 0j, 1.0], (count, samples))
    return np.take_along_axis(chips, np.arange(samples) // rng.choice([2, 4], (count, 1)), axis=1)


def pulsed(rng: Generator, count: int, samples: int) -> np.ndarray:
    """Bursts of noise."""
    progress = (np.arange(samples) / rng.uniform(8, 16, (count, 1)) + rng.random((count, 1))) % 1
    return _gaussian(rng, count, samples) * (progress < rng.uniform(0.3, 0.7, (count, 1)))


WAVEFORMS: dict[str, Callable[[Generator, int, int], np.ndarray]] = {
    send.__name__: send for send in (chirp, noise, multitone, hopping, bpsk, pulsed)
}
