"""Spots gestures for a clip model, which can name a gesture but not find one.

A burst of motion that has been followed by quiet, and is no longer than the model's input, is cut
out and named. Longer motion, such as walking, is passed over until it has stopped.
"""

import numpy as np

from stirwave.features.bands import BAND_RATE_HZ
from stirwave.features.bursts import find_burst
from stirwave.features.doppler import BINS, FRAME_RATE_HZ
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.model import Model
from stirwave.sensing.spotting import Spot, softmax

MARGIN_S = 0.2
_QUIET_S = 0.7
_SHORTEST_S = 0.3
_FRAMES_PER_LEVEL = FRAME_RATE_HZ // BAND_RATE_HZ


def cut_clip(magnitudes: np.ndarray, span_s: tuple[float, float] | None, frames: int) -> np.ndarray:
    """[links, any, 121] -> a clip model's input, [frames, links, 121], with zeros at the start."""
    if span_s is not None:
        first = max(0, round((span_s[0] - MARGIN_S) * FRAME_RATE_HZ))
        magnitudes = magnitudes[:, first : round((span_s[1] + MARGIN_S) * FRAME_RATE_HZ) + 1]
    kept = magnitudes[:, -frames:].swapaxes(0, 1).astype(np.float32)
    return np.pad(kept, [(frames - len(kept), 0), (0, 0), (0, 0)])


def name_clip(model: Model, settings: GestureSettings, clip: np.ndarray) -> np.ndarray:
    return softmax(model.run(clip[None])[0][0] / settings.temperature)


class ClipSpotter:
    def __init__(self, model: Model, settings: GestureSettings, link_count: int) -> None:
        self._model, self._settings = model, settings
        self._longest_s = settings.frames / FRAME_RATE_HZ + 2 * MARGIN_S
        self._kept = round((self._longest_s + 3 * _QUIET_S) * BAND_RATE_HZ)
        self._magnitudes = np.zeros((link_count, 0, BINS), np.float32)
        self._level = np.zeros(0, np.float32)
        self._last_t = 0.0

    def step(self, t: np.ndarray, magnitudes: np.ndarray, level: np.ndarray) -> list[Spot]:
        """`level` is the block's motion level, at a quarter of the rate of the frames."""
        self._level = np.concatenate([self._level, level])[-self._kept :]
        joined = np.concatenate([self._magnitudes, magnitudes], 1)
        self._magnitudes, self._last_t = joined[:, -self._kept * _FRAMES_PER_LEVEL :], t[-1]
        return self._spot(_QUIET_S)

    def finish(self) -> list[Spot]:
        return self._spot(0)

    def _spot(self, quiet_s: float) -> list[Spot]:
        span_s, length_s = find_burst(self._level), len(self._level) / BAND_RATE_HZ
        if span_s is None or span_s[1] > length_s - quiet_s:
            return []
        clip = cut_clip(self._magnitudes, span_s, self._settings.frames)
        used = round(span_s[1] * BAND_RATE_HZ) + 1
        self._level = self._level[used:]
        self._magnitudes = self._magnitudes[:, used * _FRAMES_PER_LEVEL :]
        if not _SHORTEST_S <= span_s[1] - span_s[0] <= self._longest_s:
            return []
        chances = name_clip(self._model, self._settings, clip)
        if chances.max() < self._settings.threshold:
            return []
        first_t = self._last_t - length_s
        return [Spot(chances, first_t + span_s[0], first_t + span_s[1])]
