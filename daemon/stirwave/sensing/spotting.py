"""Turns a stream model's answers into one spot per gesture.

The model says, every 80 ms, which gesture has just ended and when it began. Once the chance of a
gesture passes the threshold, and one label has enough of that chance, the answers are gathered for
the model's patience and averaged. Later answers about the same stretch of time are the same
gesture, and are passed over.

The two limits are apart because they guard against different things. A high threshold keeps walkers
out. The same limit on one label would drop most gestures of a new person, whose labels are less
sure though mostly right.
"""

import math
from dataclasses import dataclass

import numpy as np

from stirwave.features.bands import BAND_RATE_HZ
from stirwave.inference.gesture import STEP_FRAMES, STEP_S, GestureSettings
from stirwave.inference.model import Model

FLUSH_FRAMES = 20  # of silence, shown to the model when the input ends
_SHORTEST_S = 0.2
_REPEAT_S = 0.6


@dataclass(frozen=True, eq=False)
class Spot:
    probabilities: np.ndarray  # [labels]; what they leave of 1 is the chance of no gesture
    start: float
    end: float


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def label_chances(answers: np.ndarray, temperature: float) -> np.ndarray:
    """[steps, labels]: the chance that each gesture has just ended."""
    return softmax(answers[:, :-3] / temperature) * sigmoid(answers[:, -3:-2])


class Decider:
    def __init__(self, settings: GestureSettings) -> None:
        self._settings = settings
        self._gathered: list[np.ndarray] = []  # rows of probabilities, start and end
        self._last_end = -np.inf
        self._least_logit = math.log((settings.threshold + 1e-9) / (1 + 1e-9 - settings.threshold))

    def step(self, t: np.ndarray, answers: np.ndarray) -> list[Spot]:
        """`answers` is [steps, labels + 3], given at the times `t`."""
        if not self._gathered and answers[:, -3].max() < self._least_logit:
            return []
        chances = label_chances(answers, self._settings.temperature)
        passed = answers[:, -3] >= self._least_logit
        passed &= chances.max(1) >= self._settings.least_confidence
        spots = []
        for row, has_passed in zip(
            np.c_[chances, t[:, None] - answers[:, -2:]], passed, strict=True
        ):
            start, end = row[-2:]
            is_new = (start + end) / 2 > self._last_end and end > self._last_end + _REPEAT_S
            if has_passed and is_new:
                self._gathered.append(row)
            else:
                # The model took it back, as when a pause turns out to be inside a gesture.
                self._gathered = []
            if len(self._gathered) > round(self._settings.patience_s / STEP_S):
                spots.append(self._decide())
        return spots

    def _decide(self) -> Spot:
        mean, self._gathered = np.mean(self._gathered, 0), []
        start, self._last_end = max(mean[-2], self._last_end), mean[-1]
        return Spot(mean[:-2], min(start, mean[-1] - _SHORTEST_S), mean[-1])


class StreamSpotter:
    """Runs a stream model over one segment, which has silence before and after it."""

    def __init__(self, model: Model, settings: GestureSettings, link_count: int) -> None:
        self._model = model
        self._decider = Decider(settings)
        self._silence = np.zeros((link_count, FLUSH_FRAMES, settings.values), np.float32)
        before = np.zeros((1, link_count, settings.frames, settings.values), np.float32)
        self._memory = model.run(before, np.zeros(model.input_shapes[1], np.float32))[1]
        self._t = 0.0

    def step(self, t: np.ndarray, values: np.ndarray) -> list[Spot]:
        self._t = t[-1]
        return self._decider.step(t[STEP_FRAMES - 1 :: STEP_FRAMES], self.answer(values))

    def finish(self) -> list[Spot]:
        return self.step(self._t + np.arange(1, FLUSH_FRAMES + 1) / BAND_RATE_HZ, self._silence)

    def answer(self, values: np.ndarray) -> np.ndarray:
        """[links, frames, values] -> [steps, labels + 3]."""
        answers, self._memory = self._model.run(values[None], self._memory)
        return answers[0]
