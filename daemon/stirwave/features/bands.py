"""Doppler bands: what the default gesture network sees, 25 frames a second.

Each band is the echoes' power, summed over every antenna, stream and subcarrier group. The sum has
far less speckle than one principal series, and does not depend on how the antennas stand. Bands are
narrow near zero, where a hand spends most of its time, and widen with frequency.
"""

import functools

import numpy as np

from stirwave.features.directions import GROUPS, SLOT_RATE_HZ, SLOTS_PER_BLOCK
from stirwave.features.doppler import FREQUENCIES_HZ
from stirwave.features.echoes import Echoes, widen

BANDS = 32
BAND_RATE_HZ = 25
_HOP = SLOT_RATE_HZ // BAND_RATE_HZ
BAND_FRAMES_PER_BLOCK = SLOTS_PER_BLOCK // _HOP
_TAPS = 41  # a Hann window of 0.2 s
_KEPT = _TAPS - _HOP
_STARTS = np.arange(0, SLOTS_PER_BLOCK, _HOP)
_CENTRES_S = (_STARTS + _TAPS // 2 - _KEPT) / SLOT_RATE_HZ
_KNEE_HZ, _TOP_HZ = 14, 58
CENTRES_HZ = _KNEE_HZ * np.sinh(np.linspace(-1, 1, BANDS) * np.arcsinh(_TOP_HZ / _KNEE_HZ))


class BandStream:
    def __init__(self, link_count: int) -> None:
        self._kept = np.zeros((link_count, _KEPT, 0), np.complex64)

    def step(self, echoes: Echoes) -> tuple[np.ndarray, np.ndarray]:
        """Frame centres [4], and power, float32 [links, 4, 32]; 0 where a link is not heard."""
        samples = np.concatenate([widen(self._kept, echoes.samples), echoes.samples], 1)
        self._kept = samples[:, SLOTS_PER_BLOCK:]
        # A band and its mirror image share one cosine and one sine, which halves the products.
        parts = _transform() @ _windows(samples.view(np.float32))
        cosines, sines = parts[:, :, : BANDS // 2], parts[:, :, BANDS // 2 :]
        squares = np.vecdot(parts, parts)
        both = squares[..., : BANDS // 2] + squares[..., BANDS // 2 :]
        lean = 2 * np.vecdot(cosines.view(np.complex64), sines.view(np.complex64)).imag
        power = np.concatenate([(both - lean)[..., ::-1], both + lean], 2)
        # Rounding can take the weaker of a pair below zero.
        return echoes.first_s + _CENTRES_S, np.abs(power) * heard_frames(echoes)[..., None]


def _windows(samples: np.ndarray) -> np.ndarray:
    """A view of [links, samples, columns] as [links, frames, taps, columns]."""
    link, sample, column = samples.strides
    shape = len(samples), BAND_FRAMES_PER_BLOCK, _TAPS, samples.shape[2]
    return np.ndarray(shape, samples.dtype, samples, 0, (link, _HOP * sample, sample, column))


def heard_frames(echoes: Echoes) -> np.ndarray:
    """bool [links, 4]."""
    return echoes.heard.reshape(-1, BAND_FRAMES_PER_BLOCK, _HOP).max(2)


def bins_to_bands(power: np.ndarray) -> np.ndarray:
    """Power [..., 121] in bins of 1 Hz -> [..., 32]."""
    return power @ _pooling()


@functools.cache
def _pooling() -> np.ndarray:
    weights = np.stack([np.interp(FREQUENCIES_HZ, CENTRES_HZ, band) for band in np.eye(BANDS)], 1)
    return (weights / weights.sum(0)).astype(np.float32)


@functools.cache
def _transform() -> np.ndarray:
    """Windowed cosines, then sines, of the positive bands: [bands, taps]."""
    window = np.hanning(_TAPS + 2)[1:-1]
    window /= window.sum() * np.sqrt(GROUPS)
    angles = 2 * np.pi * np.outer(CENTRES_HZ[BANDS // 2 :], np.arange(_TAPS)) / SLOT_RATE_HZ
    return (window * np.concatenate([np.cos(angles), np.sin(angles)])).astype(np.float32)
