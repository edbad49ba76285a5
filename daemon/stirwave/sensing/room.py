"""Presence and the ambient baseline of one room, which each depend on the other."""

import math
from dataclasses import asdict

import numpy as np

from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.events import BaselineEvent, Event, Occupancy, PresenceEvent
from stirwave.features.rows import ROWS_PER_BLOCK, Rows
from stirwave.layout import Layout
from stirwave.sensing.baseline import Baseline, BaselineStatus, is_old
from stirwave.sensing.baseline_calibration import Calibration
from stirwave.sensing.baseline_rolling import (
    PROVISIONAL_SURVEYS,
    QUEUE_SURVEYS,
    Comparison,
    RollingBaseline,
)
from stirwave.sensing.breathing import Breathing, BreathingDetector
from stirwave.sensing.history import (
    HISTORY_S,
    MIN_ROW_RATE_HZ,
    STEP_ROWS,
    SURVEY_ROWS,
    History,
    join_views,
)
from stirwave.sensing.motion import MotionDetector
from stirwave.sensing.presence import LISTENING, Presence, PresenceSettings

UNHEARD_AFTER_S = 3.0  # longer than a link takes to read as silent
BRIEF_OUTAGE_S = 8.0  # after a longer one, listening starts afresh
_RECOVERY_MARGIN = 1.25  # or a link at the lowest rate would flap
_SILENT = "no link is delivering packets"
_CHECKING = BaselineStatus("checking", 0, "comparing the saved baseline with the room")


class Room:
    """With `trust_baseline`, the user vouches for `baseline`; without, it is checked first."""

    def __init__(
        self,
        layout: Layout,
        settings: PresenceSettings,
        baseline: Baseline | None = None,
        trust_baseline: bool = False,
    ) -> None:
        self.settings = settings
        self.state: Occupancy = "unknown"
        self.motion = False
        self._reason = ""
        self._names = layout.link_names
        self._presence = Presence()
        self._baseline = RollingBaseline(self._names)
        self._calibration: Calibration | None = None
        self._status = BaselineStatus("learning", 0, "listening to the room")
        self._reported_status: BaselineStatus | None = None
        self._learned_t = baseline.learned_t if baseline else 0.0
        if baseline is not None:
            self._baseline.adopt(baseline, trust_baseline)
        if self._baseline.has_any:
            self._status = BaselineStatus("ready", 1, "given") if trust_baseline else _CHECKING
        self._rows: list[Rows] = []
        self._heard_s = np.full(len(self._names), -math.inf)
        self._usable = np.zeros(len(self._names), bool)
        self._sensed_s = -math.inf
        self._last_known: Occupancy = "unknown"
        self._problem: str | None = None  # why the room cannot be sensed
        self._comparison = Comparison()
        self._start_history()

    @property
    def doubts_baseline(self) -> bool:
        """The room differs from ambients that may be out of date, more than people explain."""
        comparison = self._comparison
        is_outdated = comparison.differs_widely and is_old(self._learned_t, self._sensed_s)
        return is_outdated or (comparison.in_doubt and self.state == "unknown")

    @property
    def has_confirmed_baseline(self) -> bool:
        return self._baseline.has_confirmed

    @property
    def score(self) -> float:
        """The strongest evidence of a person, where 1 is enough."""
        return round(self._presence.score, 3)

    def shows_life(self, t: float) -> bool:
        return self._presence.is_moving(t) or self._presence.is_breathing(t)

    def step(self, block: Block, rows: Rows, alive: np.ndarray) -> list[Event]:
        t = block.end_s
        if self._reason in ("", _SILENT) and not self._rows and not rows.shape.any():
            # Steps count from the first packet, so that a daemon and a replay judge the same rows.
            return self._report_silence(t)
        self._rows.append(rows)
        if len(self._rows) * ROWS_PER_BLOCK < STEP_ROWS:
            return [] if self._reason else self._report(t, "unknown", LISTENING, motion=False)
        amplitude, shape = join_views(self._rows)
        self._rows = []
        self._heard_s[shape[: len(alive)].any(1)] = t
        # Nobody leaves in the moment that a bursty link pauses, but a vacancy needs live links.
        heard = (alive | (self.state == "occupied")) & (self._heard_s > t - UNHEARD_AFTER_S)
        if not heard.any():
            return self._report_silence(t)

        self._bridge_outage(block)
        self._history.append(amplitude, shape)
        self._look_for_motion(t)
        self._baseline.note_packets(block.csi[:, 0, 0], block.shape[:, 0])
        comparison = None if self._history.written % SURVEY_ROWS else self._survey(t, heard)
        state, reason = self._presence.decide(t, self.settings.vacant_after_s)
        if state != "occupied" and self._problem is not None:
            state, reason = "unknown", self._problem
        if state != "unknown":
            self._last_known = state
        if comparison is not None:
            self._tend_baseline(state, comparison)
        return self._report(t, state, reason, self._presence.is_moving(t))

    def interrupt(self, t: float) -> list[Event]:
        """Ends a segment, which says nothing of the room. The next block shows the gap."""
        self._rows = []
        return []

    def calibrate(self, t: float) -> list[Event]:
        self._calibration = Calibration(self._names)
        self._status = self._calibration.status
        self._reported_status = None
        events = self._report_baseline(t)
        if self._reason == _SILENT:
            self._status = BaselineStatus("waiting", 0, _SILENT)
        return events + self._report_baseline(t)

    def ambient_db(self, shape: np.ndarray) -> np.ndarray:
        """float32 [links, rows, 90] for rows of `shape` [links, rows]; NaN where there is none."""
        return self._baseline.ambient_db(shape)

    def ambient_csi(self, shape: np.ndarray) -> np.ndarray:
        """A packet of the empty room in each link's `shape`, complex64 [links, 90]; 0 for none."""
        return self._baseline.ambient_csi(shape)

    def snapshot(self) -> Baseline | None:
        """What is worth saving: provisional ambients are left out."""
        return self._baseline.snapshot(self._learned_t)

    def _start_history(self) -> None:
        self._history = History(len(self._names))
        self._motion = MotionDetector()
        self._breathing = BreathingDetector()

    def _bridge_outage(self, block: Block) -> None:
        gap_s, self._sensed_s = block.end_s - self._sensed_s, block.end_s
        if gap_s > BRIEF_OUTAGE_S:
            self._start_history()
            self._problem = None
            self._presence.start_listening(block.start_s, closely=self._last_known == "occupied")
            self._baseline.lose_sight(was_vacant=self._last_known == "vacant")
        elif gap_s > UNHEARD_AFTER_S or self._reason == _SILENT:
            self._presence.resume(block.end_s)

    def _look_for_motion(self, t: float) -> None:
        score = self._motion.step(self._history, self._baseline.machines, self.settings.sensitivity)
        if self._presence.see_motion(t, score):
            self._baseline.disturb(clearly=self._presence.is_moving_clearly(t))
        if self._presence.is_moving_clearly(t):
            self._breathing.forget()

    def _survey(self, t: float, heard: np.ndarray) -> Comparison:
        history, sensitivity = self._history, self.settings.sensitivity
        amplitude, shape = history.amplitude[: len(heard)], history.shape[: len(heard)]
        rates_hz = (shape != NO_SHAPE).sum(1) / (HISTORY_S * history.fullness)
        needed_hz = MIN_ROW_RATE_HZ * (_RECOVERY_MARGIN if self._problem else 1)
        self._usable = heard & (rates_hz >= needed_hz)
        self._problem = _coverage_problem(self._usable)
        if self._problem and self._last_known == "vacant":
            self._baseline.lose_sight_of(~self._usable)

        rows = history.last(SURVEY_ROWS)
        comparison = self._baseline.survey(amplitude[:, rows], shape[:, rows], sensitivity)
        self._comparison = comparison
        if self._presence.see_change(t, comparison):
            self._baseline.disturb(clearly=True)
        breathing = Breathing()
        if history.fullness == 1 and not self._presence.is_moving_clearly(t):
            breathing = self._breathing.step(
                history, self._usable, self._baseline.machines, sensitivity
            )
        if self._presence.see_breathing(t, breathing):
            self._baseline.regret()
        return comparison

    def _tend_baseline(self, state: Occupancy, comparison: Comparison) -> None:
        learned = state != "occupied" and self._baseline.learn(vacant=state == "vacant")
        if learned:
            self._learned_t = self._sensed_s
        if self._calibration is None:
            self._status = self._rolling_status(state, comparison, learned)
            return
        baseline = self._calibration.survey(
            self._history, self._usable, self._problem, self.settings.sensitivity
        )
        self._status = self._calibration.status
        if baseline is not None:
            self._baseline.adopt(baseline, trusted=True)
            self._learned_t = self._sensed_s
            self._presence.forget()
            self._breathing.forget()
            self._motion = MotionDetector()
        if self._status.state in ("ready", "failed"):
            self._calibration = None

    def _rolling_status(
        self, state: Occupancy, comparison: Comparison, learned: bool
    ) -> BaselineStatus:
        baseline, status = self._baseline, self._status
        if status.state == "checking" and not learned:
            if comparison.agrees:
                return BaselineStatus("ready", 1, "the saved baseline fits the room")
            if comparison.in_doubt:
                return BaselineStatus("checking", 0, "the room differs from the saved baseline")
            return status
        if baseline.has_confirmed:
            if status.state == "ready":
                return status
            reason = "learned from the vacant room" if learned else "the last baseline stays"
            return BaselineStatus("ready", 1, reason)
        if baseline.has_any:
            reason = "in use, to be confirmed once the room is vacant"
            return BaselineStatus("provisional", PROVISIONAL_SURVEYS / QUEUE_SURVEYS, reason)
        if state == "occupied":
            return BaselineStatus("waiting", 0, "the room is occupied")
        return BaselineStatus("learning", baseline.queued / QUEUE_SURVEYS, "listening to the room")

    def _report_silence(self, t: float) -> list[Event]:
        if self._calibration is not None or not self._baseline.has_any:
            self._status = BaselineStatus("waiting", 0, _SILENT)
        return self._report(t, "unknown", _SILENT, motion=False)

    def _report(self, t: float, state: Occupancy, reason: str, motion: bool) -> list[Event]:
        events = self._report_baseline(t)
        if (state, reason, motion) != (self.state, self._reason, self.motion):
            self.state, self._reason, self.motion = state, reason, motion
            events.append(
                PresenceEvent(t=t, state=state, motion=motion, reason=reason, score=self.score)
            )
        return events

    def _report_baseline(self, t: float) -> list[Event]:
        if self._status is self._reported_status or self._status == self._reported_status:
            return []
        self._reported_status = self._status
        return [BaselineEvent(t=t, **asdict(self._status))]


def _coverage_problem(usable: np.ndarray) -> str | None:
    if not usable.any():
        return f"no link delivers {MIN_ROW_RATE_HZ} packets a second"
    if 2 * usable.sum() < len(usable):
        return "most links are silent or too slow"
    return None
