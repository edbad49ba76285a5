"""A calibration that the user asked for: it waits for an empty room, and says what stops it."""

from collections.abc import Sequence

import numpy as np

from stirwave.sensing.baseline import Baseline, BaselineStatus
from stirwave.sensing.baseline_taking import take_baseline
from stirwave.sensing.breathing import BreathingDetector
from stirwave.sensing.history import HISTORY_S, SURVEY_S, History

CALIBRATION_LIMIT_S = 120
_DOUBT = 0.7  # to wait a little costs less than to take in a person
# A fan's sweep gives some link a faint line for good. On one of several, a person gives a loud one.
_DOUBT_BESIDE_MACHINE, _MANY_LINKS = 0.9, 4
CALIBRATING = BaselineStatus("learning", 0, "calibrating: keep the room empty")


class Calibration:
    def __init__(self, links: Sequence[str]) -> None:
        self.status = CALIBRATING
        self._names = links
        self._surveys = 0
        self._breathing = BreathingDetector()

    def survey(
        self, history: History, links: np.ndarray, problem: str | None, sensitivity: float
    ) -> Baseline | None:
        """`links` is bool [links], the usable ones. `problem` is why the room cannot be sensed."""
        elapsed_s = self._surveys * SURVEY_S  # the first survey began before the request
        self._surveys += 1
        if problem is None and (progress := min(elapsed_s / HISTORY_S, history.fullness)) < 1:
            self.status = BaselineStatus("learning", round(progress, 2), CALIBRATING.reason)
            return None
        if problem is None:
            order = history.last()
            shape = history.shape[:, order] * np.resize(links, len(history.shape))[:, None]
            baseline, moved = take_baseline(
                self._names, history.amplitude[:, order], shape, sensitivity
            )
            if moved:
                problem = "something is moving in the room"
                self._breathing.forget()
            elif self._hears_breathing(history, links, sensitivity, bool(baseline.machines)):
                problem = "somebody is breathing in the room"
            else:
                silent = [name for name, used in zip(self._names, links, strict=True) if not used]
                reason = "calibrated" + (", with a steady machine" if baseline.machines else "")
                reason += f", but for {', '.join(silent)}: too few packets" if silent else ""
                self.status = BaselineStatus("ready", 1, reason)
                return baseline
        if elapsed_s < CALIBRATION_LIMIT_S:
            self.status = BaselineStatus("waiting", 0, problem)
        else:
            self.status = BaselineStatus("failed", 0, f"after {CALIBRATION_LIMIT_S} s, {problem}")
        return None

    def _hears_breathing(
        self, history: History, links: np.ndarray, sensitivity: float, with_machine: bool
    ) -> bool:
        if with_machine:
            # A fan can alias to the pace of breathing, but unlike a person it soon wanders off it.
            self._breathing.forget()
        breathing = self._breathing.step(history, links, history.pattern[:, :0], sensitivity)
        is_well_heard = with_machine and links.sum() >= _MANY_LINKS
        doubt = _DOUBT_BESIDE_MACHINE if is_well_heard else _DOUBT
        return breathing.score > doubt or breathing.in_doubt
