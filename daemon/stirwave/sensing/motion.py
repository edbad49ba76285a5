"""Motion: the channel keeps going where it has not been in the last 16 s.

Each new row is compared with the most similar earlier row of its view and shape. Whatever repeats
finds a close match: an empty room, a fan, steady breathing, a radio that flips between two filters.
A moving body does not, and what is left over is smooth across subcarriers, which noise is not. That
holds at any packet rate. A view's score is the median over its last rows, so stray packets and
single steps, such as a change of channel, count for nothing. A score over 1 is motion.
"""

import numpy as np

from stirwave.csi.shape import NO_SHAPE
from stirwave.sensing.history import (
    HISTORY_ROWS,
    STEP_ROWS,
    History,
    smooth_energy,
    widened,
    without,
)

# Rms change, as a share of the amplitude. A strong link also shows fainter things behind walls.
MOTION_FLOOR = 0.015
# In noise alone, smooth energy is 0 give or take the noise's energy over the root of the values
# in all the rows that vote.
NOISE_DEVIATIONS = 7.5
_MIN_AGE_ROWS = 4  # a slow movement needs this long to show
_MIN_EARLIER_ROWS = 8
_WINDOW_ROWS = 42
_MAX_VOTERS = 24
_MIN_VOTES = 5
# [new rows, the ring twice over]. The rows of a step are never compared with later ones of it.
_AGES = (np.arange(STEP_ROWS)[:, None] - np.arange(2 * HISTORY_ROWS)) % HISTORY_ROWS
_OLD_ENOUGH = (_AGES >= _MIN_AGE_ROWS) & (_AGES <= HISTORY_ROWS - STEP_ROWS)


def row_scores(
    difference: np.ndarray, pattern: np.ndarray, votes: np.ndarray | int, sensitivity: float
) -> np.ndarray:
    """Scores differences [..., 90] from `pattern`, of which `votes` must be over 1 for motion."""
    smooth = np.maximum(smooth_energy(difference), 0)
    noise = np.vecdot(difference, difference) - smooth
    deviation = noise / np.sqrt((pattern > 0).sum(-1) * votes + 1)
    return np.sqrt(smooth / ((MOTION_FLOOR / sensitivity) ** 2 + NOISE_DEVIATIONS * deviation))


class MotionDetector:
    def __init__(self) -> None:
        self._scores = np.zeros((0, _WINDOW_ROWS))  # newest first; -1 where a row has none
        self._votes = np.zeros((0, 1), int)

    def step(self, history: History, machines: np.ndarray, sensitivity: float) -> float:
        """The best score of any view, after the history's newest rows."""
        views = np.arange(len(history.shape))[:, None]
        self._scores = widened(self._scores, len(views), -1)
        self._votes = widened(self._votes, len(views), _MIN_VOTES)
        machines = machines[: len(views)]
        new = history.newest
        pattern, shape = history.pattern[:, new], history.shape[:, new, None]
        old_enough = _OLD_ENOUGH[:, HISTORY_ROWS - new.start : 2 * HISTORY_ROWS - new.start]
        eligible = (shape == history.shape[:, None]) & old_enough
        closeness = pattern @ history.pattern.mT  # all patterns are equally long
        nearest = (closeness * eligible).argmax(2)
        difference = without(pattern - history.pattern[views, nearest], machines)
        scores = row_scores(difference, pattern, self._votes, sensitivity)
        scores[(shape[..., 0] == NO_SHAPE) | (eligible.sum(2) < _MIN_EARLIER_ROWS)] = -1

        self._scores = np.concatenate([scores[:, ::-1], self._scores[:, :-STEP_ROWS]], 1)
        seen = (self._scores >= 0).cumsum(1)
        ranked = np.sort(np.maximum(self._scores, 0) * (seen <= _MAX_VOTERS))
        self._votes = np.maximum(np.minimum(seen[:, -1:], _MAX_VOTERS) // 2, _MIN_VOTES)
        return float((ranked[views, -self._votes][:, 0] * history.weights).max())
