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
_WINDOWS = np.arange(0, SLOTS_PER_BLOCK, _HOP)[:, None] + np.arange(_TAPS)
_KNEE_HZ, _TOP_HZ = 14, 58
CENTRES_HZ = _KNEE_HZ * np.sinh(np.linspace(-1, 1, BANDS) * np.arcsinh(_TOP_HZ / _KNEE_HZ))


class BandStream:
    def __init__(self, link_count: int) -> None:
        self._kept = np.zeros((link_count, _KEPT, 0), np.complex64)

    def step(self, echoes: Echoes) -> tuple[np.ndarray, np.ndarray]:
        """Frame centres [4], and power, float32 [links, 4, 32]; 0 where a link is not heard."""
        samples = np.concatenate([widen(self._kept, echoes.samples), echoes.samples], 1)
        self._kept = samples[:, SLOTS_PER_BLOCK:]
        parts = (_transform() @ samples[:, _WINDOWS]).view(np.float32)
        power = np.vecdot(parts, parts) * heard_frames(echoes)[..., None]
        return echoes.first_s + (_WINDOWS[:, _TAPS // 2] - _KEPT) / SLOT_RATE_HZ, power


def heard_frames(echoes: Echoes) -> np.ndarray:
    """bool [links, 4]."""
    return echoes.heard.reshape(-1, BAND_FRAMES_PER_BLOCK, _HOP).any(2)


def bins_to_bands(power: np.ndarray) -> np.ndarray:
    """Power [..., 121] in bins of 1 Hz -> [..., 32]."""
    return power @ _pooling()


@functools.cache
def _pooling() -> np.ndarray:
    weights = np.stack([np.interp(FREQUENCIES_HZ, CENTRES_HZ, band) for band in np.eye(BANDS)], 1)
    return (weights / weights.sum(0)).astype(np.float32)


@functools.cache
def _transform() -> np.ndarray:
    window = np.hanning(_TAPS + 2)[1:-1]
    window /= window.sum() * np.sqrt(GROUPS)
    turns = np.outer(CENTRES_HZ, np.arange(_TAPS)) / SLOT_RATE_HZ
    return (window * np.exp(-2j * np.pi * turns)).astype(np.complex64)
