"""Slow change in the channel, 25 frames a second: what a pose does, more than a quick hand.

At 2.4 GHz an arm shifts the channel by only a few hertz, too little for a 0.2 s window to give its
sign. So these features add slow Doppler bands from a 0.6 s window, and how fast the amplitude and
the phase of each stream and antenna, and the received power, are rising or falling. All are
differences over time, so a still room gives zeros whatever its channel is.
"""

import functools
from collections.abc import Sequence

import numpy as np

from stirwave.csi.block import Block
from stirwave.features.bands import BAND_FRAMES_PER_BLOCK, BAND_RATE_HZ, heard_frames
from stirwave.features.directions import GROUPS
from stirwave.features.echoes import Echoes, widen

SLOW_CENTRES_HZ = np.array([-9, -6.5, -4.5, -3, -2, -1, 1, 2, 3, 4.5, 6.5, 9])
SLOW_BANDS = len(SLOW_CENTRES_HZ)
_VALUES = 9  # three streams by three antennas at most
SLOPES = 2 * _VALUES + 1
_TAPS = 15
_WINDOWS = np.arange(BAND_FRAMES_PER_BLOCK)[:, None] + np.arange(_TAPS)
_SLOPE_FRAMES = 4
_RSS_PER_DB = 0.02  # brings the received power to the scale of the other slopes


class DriftStream:
    def __init__(self, links: Sequence[int]) -> None:
        self._links = list(links)
        self._path = np.zeros((len(links), _TAPS - 1, 0), np.complex64)  # relative to the present
        self._rss_db = np.full((len(links), _SLOPE_FRAMES), np.nan)

    def step(self, block: Block, echoes: Echoes) -> np.ndarray:
        """float32 [links, 4, 12 + 19]: slow bands' power, then slopes; 0 where not heard."""
        links = len(self._links)
        walk = echoes.steps.cumsum(1)
        new = walk.reshape(links, BAND_FRAMES_PER_BLOCK, -1, walk.shape[2]).mean(2)
        path = np.concatenate([widen(self._path, new), new], 1)
        self._path = path[:, BAND_FRAMES_PER_BLOCK:] - walk[:, -1:]
        parts = (_transform() @ path[:, _WINDOWS]).view(np.float32)

        by_value = links, BAND_FRAMES_PER_BLOCK, -1, GROUPS
        change = new - path[:, -BAND_FRAMES_PER_BLOCK - _SLOPE_FRAMES : -_SLOPE_FRAMES]
        static = echoes.channel[:, :: walk.shape[1] // BAND_FRAMES_PER_BLOCK].reshape(by_value)
        # Along a value is its amplitude, and across it is its phase.
        slopes = np.vecdot(static, change.reshape(by_value))
        slopes /= np.sqrt(GROUPS * np.vecdot(static, static).real + np.float32(0.03))

        features = np.zeros((links, BAND_FRAMES_PER_BLOCK, SLOW_BANDS + SLOPES), np.float32)
        features[..., :SLOW_BANDS] = np.vecdot(parts, parts)
        features[..., SLOW_BANDS : SLOW_BANDS + 2 * slopes.shape[2]] = slopes.view(np.float32)
        features[..., -1] = _RSS_PER_DB * self._rss_slopes_db(block)
        return features * heard_frames(echoes)[..., None]

    def _rss_slopes_db(self, block: Block) -> np.ndarray:
        rss_mw = block.rss_mw[self._links]
        frame = (block.offset_s[self._links] * BAND_RATE_HZ).astype(int)
        member = (frame[:, None] == _WINDOWS[:, :1]) & (rss_mw > 0)[:, None]
        counts = member.sum(2)
        sums_db = np.vecdot(member, 10 * np.log10(rss_mw + 1e-30)[:, None])
        new_db = np.where(counts, sums_db / np.maximum(counts, 1), np.nan)
        rss_db = np.concatenate([self._rss_db, new_db], 1)
        self._rss_db = rss_db[:, -_SLOPE_FRAMES:]
        return np.nan_to_num(new_db - rss_db[:, :-_SLOPE_FRAMES])


@functools.cache
def _transform() -> np.ndarray:
    """Hann-windowed tones [bands, taps], less the part that would pass the path's mean."""
    window = np.hanning(_TAPS + 2)[1:-1]
    window /= window.sum()
    tones = np.exp(-2j * np.pi * np.outer(SLOW_CENTRES_HZ, np.arange(_TAPS)) / BAND_RATE_HZ)
    return (window * (tones - (tones @ window)[:, None]) / np.sqrt(GROUPS)).astype(np.complex64)
