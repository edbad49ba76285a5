"""Judges a SEN on the tones that it recovers: silence alone already has a small error."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from stirwave.features.doppler import BINS, FREQUENCIES_HZ
from stirwave_models.sen.spectra import leakage, observe, random_tones

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Enhancer = Callable[[np.ndarray], np.ndarray]  # complex [frames, 121] -> magnitudes
PAIR_GAP_HZ = 8


def score(enhance: Enhancer, window: int, seed: int, count: int = 5000) -> dict[str, float]:
    """On fresh spectra: how many times all zeros' squared error exceeds ours, and close pairs."""
    rng = np.random.default_rng([seed, 2])
    matrix = leakage(window)
    ideal = random_tones(count, rng, fewest=1)
    error = np.mean((enhance(observe(ideal, matrix, rng)) - np.abs(ideal)) ** 2)
    lower = rng.integers(BINS - PAIR_GAP_HZ, size=count)
    pairs = _pairs(lower, rng) * rng.uniform(0.5, 1, (count, 1))
    return {
        "times_below_zeros": float(np.mean(np.abs(ideal) ** 2) / error),
        "pairs_resolved": float(resolved(enhance(observe(pairs, matrix, rng)), lower).mean()),
    }


def resolved(spectra: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Whether the two highest peaks are within 1 Hz of the tones, with a dip below half between."""
    padded = np.pad(spectra, ((0, 0), (1, 1)))
    peaks = spectra * ((spectra > padded[:, :-2]) & (spectra >= padded[:, 2:]))
    highest = np.sort(peaks.argsort(1)[:, -2:], axis=1)
    placed = (np.abs(highest - lower[:, None] - [0, PAIR_GAP_HZ]) <= 1).all(1)
    between = (np.arange(BINS) > highest[:, :1]) & (np.arange(BINS) < highest[:, 1:])
    dip = np.where(between, spectra, np.inf).min(1)
    return placed & (dip < np.take_along_axis(peaks, highest, 1).min(1) / 2)


def draw_example(enhance: Enhancer, window: int, axes: Axes) -> None:
    rng = np.random.default_rng(0)
    ideal = 0.8 * _pairs(np.array([75]), rng) + 0.4 * (FREQUENCIES_HZ == -25)
    frame = observe(ideal, leakage(window), rng)
    axes.plot(FREQUENCIES_HZ, np.abs(frame[0]), color="grey", label="measured")
    axes.plot(FREQUENCIES_HZ, enhance(frame)[0], label="enhanced")
    tones = np.flatnonzero(ideal[0])
    axes.plot(FREQUENCIES_HZ[tones], np.abs(ideal[0, tones]), "kx", label="true tones")
    axes.set(title="Three tones", xlabel="Doppler shift (Hz)")
    axes.legend()


def _pairs(lower: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    ideal = np.zeros((len(lower), BINS), np.complex64)
    bins = lower[:, None] + [0, PAIR_GAP_HZ]
    np.put_along_axis(ideal, bins, np.exp(2j * np.pi * rng.random(bins.shape)), axis=1)
    return ideal
