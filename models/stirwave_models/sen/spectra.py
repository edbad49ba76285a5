"""Synthetic training pairs: a few tones, and the leaky spectrum that a window makes of them."""

import functools

import numpy as np
from scipy.signal.windows import gaussian

from stirwave.features.doppler import BINS, FREQUENCIES_HZ, WINDOW_RATE_HZ

FINE_HZ = np.arange(-72, 72.1, 0.25)
NOISE = 0.01
MAX_TONES = 5


@functools.cache
def transform(window: int) -> np.ndarray:
    """complex [window, 121]: turns samples into a frame, in which a unit tone peaks at 1."""
    weights = gaussian(window, (window - 1) / np.sqrt(8 * np.log(200)))
    return (weights / weights.sum())[:, None] * _tones(FREQUENCIES_HZ, window).conj().T


def leakage(window: int, tones_hz: np.ndarray = FREQUENCIES_HZ) -> np.ndarray:
    """complex64 [tones, 121]: the frame of each unit tone."""
    return (_tones(tones_hz, window) @ transform(window)).astype(np.complex64)


def _tones(tones_hz: np.ndarray, samples: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.outer(tones_hz, np.arange(samples)) / WINDOW_RATE_HZ)


def random_tones(count: int, rng: np.random.Generator, fewest: int = 0) -> np.ndarray:
    """complex64 [count, 121]: up to five tones at distinct bins, with amplitudes up to 1."""
    bins = rng.random((count, BINS), np.float32).argpartition(MAX_TONES, axis=1)[:, :MAX_TONES]
    present = np.arange(MAX_TONES) < rng.integers(fewest, MAX_TONES + 1, (count, 1))
    values = present * rng.random(bins.shape) * np.exp(2j * np.pi * rng.random(bins.shape))
    ideal = np.zeros((count, BINS), np.complex64)
    np.put_along_axis(ideal, bins, values, axis=1)
    return ideal


def noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """complex64, with a root mean square of 1."""
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * 0.5**0.5


def observe(ideal: np.ndarray, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The published model of a measured frame: leakage, and a little noise on each bin."""
    return ideal @ matrix + NOISE * noise(ideal.shape, rng)


def untidy_pairs(
    count: int, fine_matrix: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Frames and ideal magnitudes as measurements give them, which the published pairs leave out.

    Tones lie between bins and past the band's edges, a frame may be far weaker than the loudest
    near it, and noise comes through the window too. `fine_matrix` is the leakage of `FINE_HZ`.
    """
    which = rng.integers(len(FINE_HZ), size=(count, MAX_TONES))
    present = np.arange(MAX_TONES) < rng.integers(MAX_TONES + 1, size=(count, 1))
    amplitudes = present * rng.random(which.shape) * rng.uniform(0.05, 1, (count, 1))
    signal = noise((count, len(FINE_HZ)), rng) * rng.uniform(0, 0.002, (count, 1))
    phases = np.exp(2j * np.pi * rng.random(which.shape))
    np.add.at(signal, (np.arange(count)[:, None], which), amplitudes * phases)
    shares = np.maximum(0, 1 - np.abs(FINE_HZ[which][..., None] - FREQUENCIES_HZ))
    ideal = (amplitudes[..., None] * shares).sum(1)
    return signal.astype(np.complex64) @ fine_matrix, ideal.astype(np.float32)
