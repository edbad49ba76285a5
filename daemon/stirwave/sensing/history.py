"""The last 16 s of amplitude rows, as patterns that gain and power do not alter.

Presence looks through *views*: each link's first stream and then, once any link has sent two, each
link's second. Two streams seldom have a blind spot in the same place.
"""

from collections.abc import Sequence

import numpy as np

from stirwave.features.rows import ROW_S, ROW_VALUES, Rows

# Real second streams jitter more from packet to packet, so their scores count for less.
_STREAM_WEIGHTS = (1.0, 0.75)
MAX_STREAMS = len(_STREAM_WEIGHTS)
STEP_ROWS = 6  # motion is judged this often
SURVEY_ROWS = 5 * STEP_ROWS  # and breathing and the baseline this often
SURVEY_S = SURVEY_ROWS * ROW_S
HISTORY_ROWS = 34 * STEP_ROWS
HISTORY_S = HISTORY_ROWS * ROW_S
MIN_ROW_RATE_HZ = 2
TINY = np.float32(1e-30)


def join_views(blocks: Sequence[Rows]) -> tuple[np.ndarray, np.ndarray]:
    """Consecutive blocks' amplitudes [views, rows, 90] and shapes [views, rows]."""
    amplitude = np.concatenate([rows.amplitude for rows in blocks], 1)
    shape = np.concatenate([rows.shape for rows in blocks], 1)
    if all(rows.second_stream is None for rows in blocks):
        return amplitude, shape
    absent = np.zeros_like(blocks[0].amplitude)
    second = np.concatenate(
        [absent if rows.second_stream is None else rows.second_stream for rows in blocks], 1
    )
    return np.concatenate([amplitude, second]), np.concatenate([shape, shape * second.any(2)])


def patterns(amplitude: np.ndarray) -> np.ndarray:
    """Rows [..., 90] scaled to a length of 1, so that a difference's length is its relative rms."""
    return amplitude / np.sqrt(np.vecdot(amplitude, amplitude) + TINY)[..., None]


def smooth_energy(difference: np.ndarray) -> np.ndarray:
    """The part of a difference's energy, summed over the last axis, that is not noise.

    A path that comes or goes changes neighbouring subcarriers alike, while the card's noise is
    independent between them. So the product of neighbours keeps the one and averages out the other.
    """
    return np.vecdot(difference[..., 1:], difference[..., :-1])


def distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` for small whole numbers, which is quicker and does not import `numpy.ma`."""
    return np.bincount(numbers.ravel()).nonzero()[0]


def centred(rows: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Rows [views, rows, values] less the mean of their view and shape. Empty rows stay 0."""
    member = (shape[:, None] == distinct(shape)[:, None]).astype(np.float32)
    means = member @ rows / np.maximum(member.sum(2, keepdims=True), 1)
    return rows - member.mT @ means


def without(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Rows [views, rows, 90] less their parts along orthonormal `directions` [views, n, 90]."""
    return rows - rows @ directions.mT @ directions if directions.size else rows


def widened(array: np.ndarray, views: int, value: int = 0) -> np.ndarray:
    """`array` with views added that hold `value`."""
    if len(array) == views:
        return array
    added = np.full((views - len(array), *array.shape[1:]), value, array.dtype)
    return np.concatenate([array, added])


class History:
    """A ring of rows, written `STEP_ROWS` at a time. Arrays start with [views, HISTORY_ROWS]."""

    def __init__(self, links: int) -> None:
        self._weights = np.repeat(_STREAM_WEIGHTS, links)
        self.amplitude = np.zeros((0, HISTORY_ROWS, ROW_VALUES), np.float32)
        self.pattern = np.zeros_like(self.amplitude)
        self.shape = np.zeros((0, HISTORY_ROWS), np.uint8)
        self.newest = slice(0, 0)
        self.written = 0

    def append(self, amplitude: np.ndarray, shape: np.ndarray) -> None:
        views = len(shape)
        if views > len(self.shape):
            self.amplitude, self.pattern, self.shape = (
                widened(ring, views) for ring in (self.amplitude, self.pattern, self.shape)
            )
        start = self.written % HISTORY_ROWS
        self.newest = place = slice(start, start + STEP_ROWS)
        self.amplitude[:, place] = amplitude = widened(amplitude, len(self.shape))
        self.pattern[:, place] = patterns(amplitude)
        self.shape[:, place] = widened(shape, len(self.shape))
        self.written += STEP_ROWS

    def last(self, rows: int = HISTORY_ROWS) -> np.ndarray:
        """Where the newest `rows` lie in the ring, oldest first."""
        return np.arange(self.written - rows, self.written) % HISTORY_ROWS

    @property
    def weights(self) -> np.ndarray:
        """What to multiply each view's scores by, [views]."""
        return self._weights[: len(self.shape)]

    @property
    def fullness(self) -> float:
        return min(self.written / HISTORY_ROWS, 1)
