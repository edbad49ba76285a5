"""Decides whether anybody is in the room, from motion, breathing and change.

Any of the three makes the room occupied at once, and each holds it so for its own time, which is
the hysteresis. Nobody leaves without moving, so breathing that merely fades holds for minutes,
while motion that ends holds only until breathing would have shown. The room is vacant when every
hold has run out and the links have been heard for long enough to know.
"""

import math

from pydantic import Field

from stirwave.events import Occupancy
from stirwave.schema import Schema
from stirwave.sensing.baseline_rolling import Comparison
from stirwave.sensing.breathing import Breathing
from stirwave.sensing.history import HISTORY_S

LISTEN_S = 21.5  # three looks for breathing
CLOSE_LISTEN_S = 60.0  # enough for faint breathing
STILL_HOLD_S = 180.0
MOTION_HOLD_S = 3.0
_BREATH_PAUSE_S = 20.0
_RESUME_S = 5.0
CLEAR_MOTION = 2.0  # a weaker score may be deep breathing, or somebody behind a wall
LISTENING = "listening for a person who keeps still"
_MOTION_OVER_BREATHING = 1.5
_KEEP_SCORE = 0.75
_FAINT_CHANGE = 0.15


class PresenceSettings(Schema):
    """The site file's [presence] table."""

    sensitivity: float = Field(1.0, ge=0.01, le=10)
    vacant_after_s: float = Field(20.0, ge=1, le=86_400)


class Presence:
    """Times are stream times in seconds, and scores are 1 at their thresholds."""

    def __init__(self) -> None:
        self.forget()
        self._listening_s = math.inf
        self._listen_for_s = LISTEN_S
        self._resumed_s = -math.inf
        self._vacant = False

    def forget(self) -> None:
        """Drops all evidence, for a room that has just been shown to be empty."""
        self._moved_s = self._moved_clearly_s = self._breathed_s = self._changed_s = -math.inf
        self._motion_score, self._breathing, self._comparison = 0.0, Breathing(), Comparison()
        self._changed = False
        self._listening_s = -math.inf

    @property
    def score(self) -> float:
        return max(self._motion_score, self._breathing.score, self._comparison.change)

    def start_listening(self, t: float, closely: bool) -> None:
        """Nothing is known of the time just before `t`."""
        self._listening_s, self._vacant = t, False
        self._listen_for_s = CLOSE_LISTEN_S if closely else LISTEN_S
        self._motion_score, self._breathing, self._comparison = 0.0, Breathing(), Comparison()

    def resume(self, t: float) -> None:
        """After a brief outage, somebody who came in during it needs a moment to show."""
        self._resumed_s = t

    def see_motion(self, t: float, score: float) -> bool:
        self._motion_score = score
        if score > CLEAR_MOTION:
            self._moved_clearly_s = t
        breathes_deeply = self._breathing.in_doubt and self._breathing.score > 1
        if found := score > (_MOTION_OVER_BREATHING if breathes_deeply else 1):
            self._moved_s = t
        return found

    def see_breathing(self, t: float, breathing: Breathing) -> bool:
        self._breathing = breathing
        expected = not self._vacant and t - self._breathed_s < STILL_HOLD_S
        if found := breathing.score > (_KEEP_SCORE if expected else 1):
            self._breathed_s = t
        return found

    def see_change(self, t: float, comparison: Comparison) -> bool:
        """True at the start of a change, which must show in two surveys running."""
        lasting = min(comparison.change, self._comparison.change) > 1
        started = lasting and not self._changed
        self._changed = lasting or (self._changed and comparison.change > _KEEP_SCORE)
        self._comparison = comparison
        if started:
            self._changed_s = t
        return started

    def is_moving(self, t: float) -> bool:
        return t - self._moved_s < MOTION_HOLD_S

    def is_moving_clearly(self, t: float) -> bool:
        return t - self._moved_clearly_s < MOTION_HOLD_S

    def is_breathing(self, t: float) -> bool:
        """Somebody breathed a moment ago, or did earlier and has not moved since."""
        return t - self._breathed_s < _BREATH_PAUSE_S or self._is_lying_still()

    def decide(self, t: float, vacant_after_s: float) -> tuple[Occupancy, str]:
        state: Occupancy = "occupied"
        reason = self._reason_to_be_occupied(t, vacant_after_s)
        if reason is None:
            listen_s = CLOSE_LISTEN_S if self._is_in_doubt() else self._listen_for_s
            if self._vacant or t - self._listening_s >= listen_s:
                state, reason = "vacant", "no sign of a person"
            else:
                state, reason = "unknown", LISTENING
        self._vacant = state == "vacant"
        if self._vacant and t - self._resumed_s < _RESUME_S:
            return "unknown", "listening again after an outage"
        return state, reason

    def _is_in_doubt(self) -> bool:
        return self._comparison.in_doubt or self._breathing.in_doubt

    def _is_lying_still(self) -> bool:
        return self._breathed_s - self._moved_s > HISTORY_S

    def _reason_to_be_occupied(self, t: float, vacant_after_s: float) -> str | None:
        since_motion_s, since_breath_s = t - self._moved_s, t - self._breathed_s
        breathing = since_breath_s < _BREATH_PAUSE_S
        if self.is_moving(t):
            return "motion and breathing" if breathing else "motion"
        if breathing:
            return "breathing"
        if self._is_lying_still() and since_breath_s < max(STILL_HOLD_S, vacant_after_s):
            return "breathing, and nobody has left since"
        if since_motion_s < vacant_after_s:
            return "recent motion"
        quiet_s = min(since_motion_s, since_breath_s, t - self._changed_s)
        if self._changed and quiet_s < STILL_HOLD_S:
            return "the room differs from its baseline"
        if since_motion_s < CLOSE_LISTEN_S and not self._vacant and self._may_have_stayed(t):
            return "recent motion"
        return None

    def _may_have_stayed(self, t: float) -> bool:
        """Whether to give faint breathing the time that it needs to show."""
        turned_over = self._moved_s - self._breathed_s < STILL_HOLD_S
        came_in = t - self._moved_clearly_s < CLOSE_LISTEN_S
        left_a_trace = self._comparison.change > _FAINT_CHANGE
        return turned_over or (came_in and left_a_trace) or self._is_in_doubt()
