"""A calibration that the user asked for: it waits for an empty room, and says what stops it.

A machine's directions may include those of somebody who breathes beside it. So breathing is sought
in all but the directions that change from one row to the next, as blades make them do and a chest
cannot. That also takes out most of a fan's sweep, which is as slow as breathing, and part of a
person's echo, so on few links the room must stay quiet for longer.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stirwave.csi.shape import NO_SHAPE
from stirwave.features.rows import ROW_VALUES
from stirwave.sensing.baseline import MAX_MACHINE_DIRECTIONS, Baseline, BaselineStatus
from stirwave.sensing.baseline_taking import take_baseline
from stirwave.sensing.breathing import BreathingDetector
from stirwave.sensing.history import HISTORY_S, SURVEY_S, History, centred

CALIBRATION_LIMIT_S = 120
_DOUBT = 0.7  # to wait a little costs less than to take in a person
# A fan's sweep gives some link a faint line for good. On one of several, a person gives a loud one.
_DOUBT_BESIDE_MACHINE, _MANY_LINKS = 0.9, 4
_QUIET_SURVEYS_BESIDE_MACHINE = 12
_FAST_OVER_NOISE = 2  # in energy
CALIBRATING = BaselineStatus("learning", 0, "calibrating: keep the room empty")


class Calibration:
    def __init__(self, links: Sequence[str]) -> None:
        self.status = CALIBRATING
        self._names = links
        self._surveys = 0
        self._start_listening()

    def _start_listening(self) -> None:
        self._quiet_surveys = 0
        self._breathing = BreathingDetector()
        self._machines: dict[tuple[str, int], np.ndarray] = {}

    def survey(
        self, history: History, links: np.ndarray, problem: str | None, sensitivity: float
    ) -> Baseline | None:
        """`links` is bool [links], the usable ones. `problem` is why the room cannot be sensed."""
        elapsed_s = self._surveys * SURVEY_S  # the first survey began before the request
        self._surveys += 1
        if problem is not None or history.fullness < 1:
            self._start_listening()  # after an outage, the history may have other views
        if problem is None and (progress := min(elapsed_s / HISTORY_S, history.fullness)) < 1:
            self.status = BaselineStatus("learning", round(progress, 2), CALIBRATING.reason)
            return None
        if problem is None:
            order = history.last()
            shape = history.shape[:, order] * np.resize(links, len(history.shape))[:, None]
            baseline, moved = take_baseline(
                self._names, history.amplitude[:, order], shape, sensitivity
            )
            self._machines |= baseline.machines  # a faint one is found in some surveys only
            if moved:
                problem = "something is moving in the room"
                self._start_listening()
            elif self._hears_breathing(history, links, sensitivity):
                problem = "somebody is breathing in the room"
            elif self._must_listen_on(links):
                problem = "it is not yet sure that nobody breathes beside the machine"
            else:
                silent = [name for name, used in zip(self._names, links, strict=True) if not used]
                reason = "calibrated" + (", with a steady machine" if self._machines else "")
                reason += f", but for {', '.join(silent)}: too few packets" if silent else ""
                self.status = BaselineStatus("ready", 1, reason)
                return replace(baseline, machines=self._machines)
        if elapsed_s < CALIBRATION_LIMIT_S:
            self.status = BaselineStatus("waiting", 0, problem)
        else:
            self.status = BaselineStatus("failed", 0, f"after {CALIBRATION_LIMIT_S} s, {problem}")
        return None

    def _must_listen_on(self, links: np.ndarray) -> bool:
        is_faint = bool(self._machines) and links.sum() < _MANY_LINKS
        return is_faint and self._quiet_surveys < _QUIET_SURVEYS_BESIDE_MACHINE

    def _hears_breathing(self, history: History, links: np.ndarray, sensitivity: float) -> bool:
        ignored = np.zeros((len(history.shape), MAX_MACHINE_DIRECTIONS, ROW_VALUES), np.float32)
        for (name, stream), directions in self._machines.items():
            view = stream * len(self._names) + self._names.index(name)
            fast = _fast_directions(history, view, directions)
            ignored[view, : len(fast)] = fast
        breathing = self._breathing.step(history, links, ignored, sensitivity)
        is_well_heard = self._machines and links.sum() >= _MANY_LINKS
        doubt = _DOUBT_BESIDE_MACHINE if is_well_heard else _DOUBT
        is_heard = breathing.score > doubt or breathing.in_doubt
        self._quiet_surveys = 0 if is_heard else self._quiet_surveys + 1
        return is_heard


def _fast_directions(history: History, view: int, directions: np.ndarray) -> np.ndarray:
    """The part of `directions` [n, 90] in which second differences stand over the noise."""
    order = history.last()
    rows = order[history.shape[view, order] != NO_SHAPE]
    stir = centred(history.pattern[None, view, rows], history.shape[None, view, rows])[0]
    steps = np.diff(stir, 2, axis=0)
    along = steps @ directions.T
    values = np.count_nonzero(stir.any(0))
    noise = ((steps**2).sum() - (along**2).sum()) / (values - len(directions))
    energies, axes = np.linalg.eigh(along.T @ along)
    return axes.T[energies > _FAST_OVER_NOISE * noise] @ directions
