"""The last 16 s of every link's amplitude rows, as patterns that gain and power do not alter."""

import numpy as np

from stirwave.csi.shape import NO_SHAPE
from stirwave.features.rows import ROW_S, ROW_VALUES

STEP_ROWS = 6  # motion is judged this often
SURVEY_ROWS = 5 * STEP_ROWS  # and breathing and the baseline this often
SURVEY_S = SURVEY_ROWS * ROW_S
HISTORY_ROWS = 34 * STEP_ROWS
HISTORY_S = HISTORY_ROWS * ROW_S
TINY = np.float32(1e-30)


def patterns(amplitude: np.ndarray) -> np.ndarray:
    """Rows [..., 90] scaled to a length of 1, so that a difference's length is its relative rms."""
    return amplitude / np.sqrt(np.vecdot(amplitude, amplitude) + TINY)[..., None]


def smooth_energy(difference: np.ndarray) -> np.ndarray:
    """The part of a difference's energy, summed over the last axis, that is not noise.

    A path that comes or goes changes neighbouring subcarriers alike, while the card's noise is
    independent between them. So the product of neighbours keeps the one and averages out the other.
    """
    return np.vecdot(difference[..., 1:], difference[..., :-1])


def centred(rows: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Rows [links, rows, values] less the mean of their link and shape. Empty rows stay 0."""
    member = (shape[:, None] == np.unique(shape)[:, None]).astype(np.float32)
    means = member @ rows / np.maximum(member.sum(2, keepdims=True), 1)
    return rows - member.mT @ means


def without(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Rows [links, rows, 90] less their parts along orthonormal `directions` [links, n, 90]."""
    return rows - rows @ directions.mT @ directions if directions.size else rows


class History:
    """A ring of rows, written `STEP_ROWS` at a time. Arrays start with [links, HISTORY_ROWS]."""

    def __init__(self, links: int) -> None:
        self.amplitude = np.zeros((links, HISTORY_ROWS, ROW_VALUES), np.float32)
        self.pattern = np.zeros_like(self.amplitude)
        self.shape = np.full((links, HISTORY_ROWS), NO_SHAPE, np.uint8)
        self.newest = slice(0, 0)
        self.written = 0

    def append(self, amplitude: np.ndarray, shape: np.ndarray) -> None:
        start = self.written % HISTORY_ROWS
        self.newest = place = slice(start, start + STEP_ROWS)
        self.amplitude[:, place] = amplitude
        self.pattern[:, place] = patterns(amplitude)
        self.shape[:, place] = shape
        self.written += STEP_ROWS

    def last(self, rows: int = HISTORY_ROWS) -> np.ndarray:
        """Where the newest `rows` lie in the ring, oldest first."""
        return np.arange(self.written - rows, self.written) % HISTORY_ROWS

    @property
    def fullness(self) -> float:
        return min(self.written / HISTORY_ROWS, 1)
