"""A person's script. Each step starts when the one before it ends, and returns the person."""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stirwave.simulator import body
from stirwave.simulator.figure import Figure, ease
from stirwave.simulator.hands import perform
from stirwave.simulator.layouts import Spot
from stirwave.simulator.things import VelocityProfile

_STANDING_SWAY_M = 0.005
_SEATED_SWAY_M = 0.0004
_SPEED_UP_S = 0.6
_DOORWAY_S = 0.5

type Motion = Callable[[np.ndarray], np.ndarray]  # elapsed seconds -> poses, [POSE_ROWS, packets]


@dataclass(frozen=True)
class Activity:
    """One stretch of the truth."""

    name: str  # away, doorway, walk, turn, stand, sway, fidget, settle, sit, sleep or gesture
    start_s: float
    end_s: float
    from_m: Spot
    to_m: Spot
    facing_deg: float  # at the end, anticlockwise from the x axis
    label: str | None = None  # of a gesture


class Person:
    """Made by `Scene.add_person`. Away until `enter` or `place`; keeps the last pose for ever."""

    def __init__(self, seed: int, rng: np.random.Generator, door_m: Spot) -> None:
        """`seed` fixes the build and the habits, and `rng` how each movement turns out."""
        traits = np.random.default_rng([seed, 4])
        self.body = body.Body(traits)
        self.speed_m_s = traits.uniform(0.8, 1.25)
        self.now_s = 0.0  # the end of the script so far
        self._seed, self._rng, self._door_m = seed, rng, door_m
        self._pose = np.zeros(body.POSE_ROWS)
        self._pose[body.SWAY_M] = _STANDING_SWAY_M
        self._activities: list[Activity] = []
        self._motions: list[Motion] = []
        self._profiles: list[VelocityProfile] = []
        self._repeat_from_s: float | None = None

    @property
    def position_m(self) -> Spot:
        return float(self._pose[body.X]), float(self._pose[body.Y])

    def place(self, at_m: Spot, facing_deg: float = 0.0) -> Self:
        """Is there at once, without walking in."""
        self._pose = self._changed({body.FACING: math.radians(facing_deg), body.PRESENCE: 1})
        self._pose[body.PLACE] = at_m
        return self

    def enter(self, t_s: float | None = None, at_m: Spot | None = None) -> Self:
        """Stays away until `t_s`, and then appears in the door, or at `at_m`."""
        self._pose = self._changed({body.PRESENCE: 0})
        self._pose[body.PLACE] = at_m or self._door_m
        self.wait_until(t_s or self.now_s)
        return self._shift("doorway", _DOORWAY_S, {body.PRESENCE: 1})

    def leave(self) -> Self:
        return self.walk_to(self._door_m)._shift("doorway", _DOORWAY_S, {body.PRESENCE: 0})

    def wait_until(self, t_s: float) -> Self:
        """Stays as they are: away, standing, sitting or lying."""
        return self._shift(self._resting_name(), t_s - self.now_s, {})

    def walk_to(self, to_m: Spot, speed_m_s: float | None = None) -> Self:
        self._rise()
        start = self._pose
        step_m = np.subtract(to_m, start[body.PLACE])
        distance_m = math.hypot(*step_m)
        if distance_m < 0.01:
            return self
        speed_m_s = speed_m_s or self.speed_m_s * self._rng.uniform(0.9, 1.1)
        cruise_s = max(distance_m / speed_m_s, _SPEED_UP_S)
        turn = self._turn_to(math.atan2(step_m[1], step_m[0]))
        pace_m = 0.38 * self.body.height_m

        def motion(elapsed_s: np.ndarray) -> np.ndarray:
            speeding, slowing = (elapsed_s - np.array([[0], [cruise_s]])) / _SPEED_UP_S
            progress = (_ramp_integral(speeding) - _ramp_integral(slowing)) * _SPEED_UP_S / cruise_s
            swing_m = np.sin(np.pi * progress * distance_m / pace_m) * (pace_m / np.pi)
            swing_m *= ease(speeding) - ease(slowing)
            pose = np.repeat(start[:, None], len(elapsed_s), 1)
            pose[body.PLACE] += step_m[:, None] * progress
            pose[body.FACING] += turn * ease(elapsed_s / (2 * _SPEED_UP_S))
            pose[body.STRIDE_M] = swing_m
            pose[body.RIGHT_HAND][0], pose[body.LEFT_HAND][0] = 0.6 * swing_m, -0.6 * swing_m
            return pose

        return self._add("walk", cruise_s + _SPEED_UP_S, motion)

    def turn(self, facing_deg: float) -> Self:
        turn = self._turn_to(math.radians(facing_deg))
        facing = self._pose[body.FACING] + turn
        return self._shift("turn", 0.5 + abs(turn) / 4, {body.FACING: facing})

    def stand(self, seconds: float) -> Self:
        """Stands quietly, which still means breathing and some millimetres of sway."""
        return self._rise()._shift("stand", seconds, {})

    def sway(self, seconds: float, size_m: float = 0.04) -> Self:
        """Shifts from foot to foot."""
        return self._rise()._wobble("sway", seconds, body.PLACE, size_m, (0.2, 0.8))

    def fidget(self, seconds: float, size_m: float = 0.06) -> Self:
        """Moves a hand aimlessly, in any posture."""
        return self._wobble("fidget", seconds, body.RIGHT_HAND, size_m, (0.3, 1.3))

    def sit(self, seconds: float) -> Self:
        """Sits down where they are, and then does nothing but breathe."""
        return self._settle(seated=1, lying=0, sway_m=_SEATED_SWAY_M)._shift("sit", seconds, {})

    def sleep(self, seconds: float) -> Self:
        """Lies down where they are, breathes, and turns over every 20 to 70 minutes."""
        self._settle(seated=0, lying=1, sway_m=0)
        end_s, bed = self.now_s + seconds, self._pose
        while (still_s := self._rng.uniform(1200, 4200)) < end_s - self.now_s - 4:
            moved = bed[:3] + self._rng.uniform(-0.15, 0.15, 3)
            self._shift("sleep", still_s, {})._shift("settle", 4, dict(enumerate(moved)))
        return self.wait_until(end_s)

    def gesture(self, label: str) -> Self:
        """Makes one of `GESTURES` with the right hand, where they are and as they face."""
        path, start = perform(label, self._seed, self._rng), self._pose

        def motion(elapsed_s: np.ndarray) -> np.ndarray:
            pose = np.repeat(start[:, None], len(elapsed_s), 1)
            pose[body.RIGHT_HAND] = path.offsets_m(elapsed_s)
            pose[body.LEFT_HAND] = pose[body.RIGHT_HAND] * path.both_hands
            return pose

        return self._add("gesture", path.duration_s, motion, label)

    def follow(
        self, label: str, velocities_m_s: np.ndarray, power: np.ndarray, frame_s: float = 0.1
    ) -> Self:
        """Makes a gesture that is given as velocity components; see `VelocityProfile`."""
        start, hand_m = self._pose, (*self.position_m, 0.6 * self.body.height_m)
        profile = VelocityProfile(hand_m, self.now_s, velocities_m_s, power, frame_s, self._rng)
        self._profiles.append(profile)
        return self._add("gesture", len(power) * frame_s, _blend(start, start, 1), label)

    def repeat_from(self, t_s: float) -> Self:
        """Repeats the script from `t_s` for ever. It should end in the pose that it had then."""
        self._repeat_from_s = t_s
        return self

    def activities(self, until_s: float) -> Iterator[Activity]:
        """Those that start before `until_s`, in order."""
        repeat_s = math.inf if self._repeat_from_s is None else self._repeat_from_s
        script, shift_s = self._activities, 0.0
        while script:
            for activity in script:
                start_s, end_s = activity.start_s + shift_s, activity.end_s + shift_s
                if start_s >= until_s:
                    return
                yield replace(activity, start_s=start_s, end_s=end_s)
            script = [activity for activity in script if activity.start_s >= repeat_s]
            shift_s += self.now_s - repeat_s
        if self.now_s < until_s:
            yield self._activity(self._resting_name(), until_s, self.position_m)

    def poses(self, t_s: np.ndarray) -> np.ndarray:
        """[POSE_ROWS, packets]"""
        if (first_s := self._repeat_from_s) is not None:
            t_s = np.where(t_s < first_s, t_s, first_s + (t_s - first_s) % (self.now_s - first_s))
        poses = np.repeat(self._pose[:, None], len(t_s), 1)
        first = bisect.bisect_right(self._activities, t_s.min(), key=lambda each: each.end_s)
        last = bisect.bisect_right(self._activities, t_s.max(), key=lambda each: each.start_s)
        for activity, motion in zip(
            self._activities[first:last], self._motions[first:last], strict=True
        ):
            during = np.flatnonzero((t_s >= activity.start_s) & (t_s < activity.end_s))
            if len(during):
                poses[:, during] = motion(t_s[during] - activity.start_s)
        return poses

    def figure(self, t_s: np.ndarray) -> Figure | None:
        poses = self.poses(t_s)
        if not poses[body.PRESENCE].any():
            return None
        figure = self.body.figure(poses, t_s)
        for profile in self._profiles:
            if extra := profile.figure(t_s):
                figure.clusters.extend(extra.clusters)
        return figure

    def _resting_name(self) -> str:
        if self._pose[body.PRESENCE] < 0.5:
            return "away"
        return "sleep" if self._pose[body.LYING] else "sit" if self._pose[body.SEATED] else "stand"

    def _turn_to(self, facing: float) -> float:
        return math.remainder(facing - self._pose[body.FACING], math.tau)

    def _rise(self) -> Self:
        return self._settle(seated=0, lying=0, sway_m=_STANDING_SWAY_M)

    def _settle(self, seated: float, lying: float, sway_m: float) -> Self:
        """Changes posture, which also takes the hips back to a seat or forward from it."""
        pose = self._pose
        if (pose[body.SEATED], pose[body.LYING]) == (seated, lying):
            return self
        back_m, facing = 0.25 * (seated - pose[body.SEATED]), pose[body.FACING]
        changes = {body.SEATED: seated, body.LYING: lying, body.SWAY_M: sway_m}
        changes[body.X] = pose[body.X] - back_m * math.cos(facing)
        changes[body.Y] = pose[body.Y] - back_m * math.sin(facing)
        seconds = self._rng.uniform(1.4, 2.0) * (2 if lying != pose[body.LYING] else 1)
        return self._shift("settle", seconds, changes)

    def _wobble(
        self, name: str, seconds: float, rows: slice, size_m: float, band_hz: tuple[float, float]
    ) -> Self:
        start = self._pose
        tones_hz = self._rng.uniform(*band_hz, (len(start[rows]), 3, 1))
        phases = self._rng.uniform(0, math.tau, tones_hz.shape)

        def motion(elapsed_s: np.ndarray) -> np.ndarray:
            pose = np.repeat(start[:, None], len(elapsed_s), 1)
            fade = ease(np.minimum(elapsed_s, seconds - elapsed_s) / 0.6)
            pose[rows] += (
                size_m * fade * np.sin(math.tau * tones_hz * elapsed_s + phases).sum(1) / 2
            )
            return pose

        return self._add(name, seconds, motion)

    def _changed(self, changes: dict[int, float]) -> np.ndarray:
        pose = self._pose.copy()
        pose[list(changes)] = list(changes.values())
        return pose

    def _shift(self, name: str, seconds: float, changes: dict[int, float]) -> Self:
        return self._add(name, seconds, _blend(self._pose, self._changed(changes), seconds))

    def _add(self, name: str, seconds: float, motion: Motion, label: str | None = None) -> Self:
        if seconds > 0:
            from_m = self.position_m
            self._pose = motion(np.array([seconds], float))[:, 0]
            self._activities.append(self._activity(name, self.now_s + seconds, from_m, label))
            self._motions.append(motion)
            self.now_s += seconds
        return self

    def _activity(
        self, name: str, end_s: float, from_m: Spot, label: str | None = None
    ) -> Activity:
        facing_deg = math.degrees(self._pose[body.FACING]) % 360
        return Activity(name, self.now_s, end_s, from_m, self.position_m, facing_deg, label)


def _blend(start: np.ndarray, end: np.ndarray, seconds: float) -> Motion:
    return lambda elapsed_s: start[:, None] + (end - start)[:, None] * ease(elapsed_s / seconds)


def _ramp_integral(progress: np.ndarray) -> np.ndarray:
    """The integral of `ease`: distance, where speed eases from 0 to 1."""
    u = np.clip(progress, 0, 1)
    return u**4 * (2.5 + u * (u - 3)) + np.maximum(progress - 1, 0)
