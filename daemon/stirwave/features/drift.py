"""Slow change in the channel, 25 frames a second: what an arm does, more than a quick hand.

At 2.4 GHz an arm shifts the channel by only a few hertz, too little for a 0.2 s window to give its
sign. So the first values are slow Doppler bands from a 0.6 s window.

The rest are the motion's pattern: the covariance of the change across streams and antennas, which
depends on the directions in which the moving limb lies from both ends. A few centimetres turn an
echo's phase, so the change itself differs from one person to the next. They turn all its values
alike, and the covariance does not see that. Phases count from those of the channel at rest, which
cancels the offsets of both cards.

All are made of differences over time, so a still room gives zeros whatever its channel is.
"""

import functools

import numpy as np

from stirwave.csi.block import BLOCK_S
from stirwave.csi.records import ANTENNAS
from stirwave.features.bands import BAND_FRAMES_PER_BLOCK, BAND_RATE_HZ, heard_frames
from stirwave.features.directions import GROUPS
from stirwave.features.echoes import Echoes, widen

SLOW_CENTRES_HZ = np.array([-9, -6.5, -4.5, -3, -2, -1, 1, 2, 3, 4.5, 6.5, 9])
SLOW_BANDS = len(SLOW_CENTRES_HZ)
PATTERN_SIDE = 2 * ANTENNAS  # of the first two streams
PATTERN = PATTERN_SIDE**2
_TAPS = 15
_WINDOWS = np.arange(BAND_FRAMES_PER_BLOCK)[:, None] + np.arange(_TAPS)
_CHANGE_FRAMES = 2
_PATTERN_S = 0.3  # the time constant of the covariance
_RETURN = np.float32(np.exp(-BLOCK_S / 2))  # a pose that is held for some 2 s becomes the rest
_FADED = np.float32(0.1)  # a value weaker than this has no steady phase, and counts for less


class DriftStream:
    def __init__(self, link_count: int) -> None:
        self._path = np.zeros((link_count, _TAPS - 1, 0), np.complex64)  # relative to the present
        self._from_rest = np.zeros((link_count, 1, 0), np.complex64)
        self._pattern = np.zeros((link_count, 1, PATTERN), np.float32)

    def step(self, echoes: Echoes) -> np.ndarray:
        """float32 [links, 4, 12 + 36]: slow bands' power, then the pattern; 0 where not heard."""
        walk = echoes.steps.cumsum(1)
        new = walk.reshape(len(walk), BAND_FRAMES_PER_BLOCK, -1, walk.shape[2]).mean(2)
        path = np.concatenate([widen(self._path, new), new], 1)
        self._path = path[:, BAND_FRAMES_PER_BLOCK:] - walk[:, -1:]
        parts = (_transform() @ path[:, _WINDOWS]).view(np.float32)

        # Steps hold no jump, so after one the rest is right at once. The small term keeps a silent
        # link from decaying into subnormal numbers, which are slow.
        self._from_rest = _RETURN * widen(self._from_rest, new) + walk[:, -1:] + np.float32(1e-12)
        rest = echoes.channel[:, -1:] - self._from_rest
        change = new - path[:, -BAND_FRAMES_PER_BLOCK - _CHANGE_FRAMES : -_CHANGE_FRAMES]
        patterns = _covariance(change * (rest.conj() / (np.abs(rest) + _FADED)))
        patterns = _smoothing() @ np.concatenate([self._pattern, patterns], 1)
        self._pattern = patterns[:, -1:] + np.float32(1e-20)
        features = np.concatenate([np.vecdot(parts, parts), patterns], 2)
        return features * heard_frames(echoes)[..., None]


def _covariance(change: np.ndarray) -> np.ndarray:
    """[links, frames, columns] -> [links, frames, 36], with zeros for a stream that is not sent.

    The real part is symmetric and the imaginary part antisymmetric, so their sum holds both.
    """
    values = change.reshape(*change.shape[:2], -1, GROUPS)[:, :, :PATTERN_SIDE]
    products, side = values @ values.conj().mT, values.shape[2]
    packed = np.zeros((*change.shape[:2], PATTERN_SIDE, PATTERN_SIDE), np.float32)
    packed[..., :side, :side] = products.real + products.imag
    return packed.reshape(*change.shape[:2], PATTERN)


@functools.cache
def _smoothing() -> np.ndarray:
    """A one-pole filter as one product: [last pattern; a block's covariances] -> its patterns."""
    keep = np.exp(-1 / (BAND_RATE_HZ * _PATTERN_S))
    age = np.arange(1, BAND_FRAMES_PER_BLOCK + 1)[:, None] - np.arange(BAND_FRAMES_PER_BLOCK + 1)
    weights = np.where(age >= 0, keep**age, 0)
    weights[:, 1:] *= (1 - keep) / GROUPS
    return weights.astype(np.float32)


@functools.cache
def _transform() -> np.ndarray:
    """Hann-windowed tones [bands, taps], less the part that would pass the path's mean."""
    window = np.hanning(_TAPS + 2)[1:-1]
    window /= window.sum()
    tones = np.exp(-2j * np.pi * np.outer(SLOW_CENTRES_HZ, np.arange(_TAPS)) / BAND_RATE_HZ)
    return (window * (tones - (tones @ window)[:, None]) / np.sqrt(GROUPS)).astype(np.complex64)
