"""Finds where a burst of motion starts and ends, from its power alone."""

import numpy as np

from stirwave.features.bands import BAND_RATE_HZ, CENTRES_HZ

_MOVING = np.abs(CENTRES_HZ) < 35
_SMOOTHING_FRAMES = 5
_ABOVE_QUIET = 2.5
_BELOW_PEAK = 0.04
_TAIL_SHARE = 0.01


def motion_level(power: np.ndarray) -> np.ndarray:
    """Band power [links, frames, 32] -> [frames]; 0 where no link is heard."""
    level = power[..., _MOVING].mean(2)
    return level.sum(0) / np.maximum(np.count_nonzero(level, 0), 1)


def find_burst(level: np.ndarray) -> tuple[float, float] | None:
    """Seconds from the first frame to the start and end of all that stands out in `level`."""
    if np.count_nonzero(level) < _SMOOTHING_FRAMES:
        return None
    padded = np.pad(level, _SMOOTHING_FRAMES // 2, "edge")
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING_FRAMES), 1)
    quiet = np.quantile(level[level > 0], 0.1)
    excess = np.sqrt(np.maximum(smooth - max(_ABOVE_QUIET * quiet, _BELOW_PEAK * smooth.max()), 0))
    if not excess.any():
        return None
    first, last = np.searchsorted(excess.cumsum() / excess.sum(), [_TAIL_SHARE, 1 - _TAIL_SHARE])
    return first / BAND_RATE_HZ, last / BAND_RATE_HZ
