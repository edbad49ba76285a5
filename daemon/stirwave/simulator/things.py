"""What moves in a room and is not a body."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stirwave.simulator.figure import Cluster, Figure, Screen, ease
from stirwave.simulator.layouts import Spot

_HAND_STRENGTH_M = 0.22


@dataclass
class Furniture:
    """A chair by default. It reflects, and shadows what passes below its top."""

    at_m: Spot
    width_m: float = 0.5
    top_m: float = 0.95
    strength_m: float = 0.6
    _moves: list[tuple[float, float, Spot]] = field(default_factory=list)

    def move(self, t_s: float, to_m: Spot, seconds: float = 2.0) -> Self:
        """Moves must be given in order of time."""
        self._moves.append((t_s, seconds, to_m))
        return self

    def figure(self, t_s: np.ndarray) -> Figure:
        place_m = _moved(np.array(self.at_m), self._moves, t_s)
        ones = np.ones(len(t_s))
        centre_m = np.vstack([place_m, 0.7 * self.top_m * ones])
        echo = Cluster(centre_m, np.zeros((3, 1, 1)), np.full((1, 1), self.strength_m))
        return Figure([echo], Screen(place_m, self.width_m * ones, self.top_m * ones, 0.7 * ones))


@dataclass
class Door:
    """A leaf that swings about its hinge. Shut, it points along the y axis."""

    hinge_m: Spot
    _swings: list[tuple[float, float, tuple[float]]] = field(default_factory=list)

    def swing(self, t_s: float, open_deg: float, seconds: float = 1.5) -> Self:
        """Swings must be given in order of time. 0 degrees shuts the door."""
        self._swings.append((t_s, seconds, (math.radians(open_deg),)))
        return self

    def figure(self, t_s: np.ndarray) -> Figure:
        angle = _moved(np.zeros(1), self._swings, t_s)[0]
        along = np.stack([np.sin(angle), np.cos(angle), 0 * angle])
        centre_m = np.array([*self.hinge_m, 1.0])[:, None] + 0.45 * along
        parts_m = along[:, None] * np.array([-0.3, 0.0, 0.35])[:, None]
        return Figure([Cluster(centre_m, parts_m, np.full((3, 1), 0.5))])


@dataclass
class Fan:
    """Three blades on a level axis. With `sweep_s`, the head also turns to and fro."""

    at_m: Spot
    turns_hz: float = 17.3
    start_s: float = 0.0
    end_s: float = math.inf
    sweep_s: float | None = None
    strength_m: float = 0.12  # of each blade

    def figure(self, t_s: np.ndarray) -> Figure:
        running_s = np.clip(t_s, self.start_s, self.end_s) - self.start_s
        # A motor's speed wanders a little, so the blades never lock to the packet rate.
        turns = (
            self.turns_hz * running_s + 0.4 * np.sin(running_s / 3.1) + 2 * np.sin(running_s / 37)
        )
        angle = math.tau * (turns + np.arange(3)[:, None] / 3)
        heading = 0.6 + (0.7 * np.sin(math.tau * running_s / self.sweep_s) if self.sweep_s else 0)
        level_m, up_m = 0.14 * np.cos(angle), 0.14 * np.sin(angle)
        blades_m = np.stack([level_m * np.cos(heading), level_m * np.sin(heading), up_m])
        centre_m = np.array([*self.at_m, 1.1])[:, None] + np.zeros(len(t_s))
        return Figure([Cluster(centre_m, blades_m, np.full((3, 1), self.strength_m))])


class VelocityProfile:
    """A hand that stays in one place, and whose echo holds any mix of velocities."""

    def __init__(
        self,
        at_m: tuple[float, float, float],
        start_s: float,
        velocities_m_s: np.ndarray,
        power: np.ndarray,
        frame_s: float,
        rng: np.random.Generator,
    ) -> None:
        """`power` is [frames, components]: a frame that sums to 1 is as strong as an arm.

        `velocities_m_s` are true velocities in the room's axes, [components, 2 or 3] or
        [frames, components, 2 or 3]. Each holds for its frame, and power glides between frames.
        """
        used = power.any(0)
        axes = velocities_m_s.shape[-1]
        velocities = np.zeros((3, int(used.sum()), len(power)))
        velocities[:axes] = np.broadcast_to(velocities_m_s, (*power.shape, axes))[:, used].T
        self._at_m, self._start_s, self._frame_s = at_m, start_s, frame_s
        self._velocities_m_s = velocities.astype(np.float32)
        scatter_m = rng.uniform(-0.2, 0.2, (*velocities.shape[:2], 1))
        self._travel_m = (scatter_m + (velocities.cumsum(2) - velocities) * frame_s).astype(
            np.float32
        )
        strength_m = _HAND_STRENGTH_M * np.sqrt(power[:, used].T, dtype=np.float32)
        self._strength_m = np.pad(strength_m, ((0, 0), (1, 1)))

    def figure(self, t_s: np.ndarray) -> Figure | None:
        count = self._travel_m.shape[2]
        first, last = (t_s[[0, -1]] - self._start_s) / self._frame_s
        if last <= -0.5 or first >= count + 0.5:
            return None
        frames = np.clip((t_s - self._start_s) / self._frame_s, -0.5, count + 0.5)
        frame = np.clip(frames, 0, count - 1).astype(int)
        within_s = ((frames - frame) * self._frame_s).astype(np.float32)
        travel_m = self._travel_m[..., frame] + self._velocities_m_s[..., frame] * within_s
        before = np.minimum(frames + 0.5, count).astype(int)
        share = (frames + 0.5 - before).astype(np.float32)
        strength_m = (
            self._strength_m[:, before] * (1 - share) + self._strength_m[:, before + 1] * share
        )
        centre_m = np.array(self._at_m)[:, None] + np.zeros(len(t_s))
        return Figure([Cluster(centre_m, travel_m, strength_m)])


def _moved(start: np.ndarray, moves: list, t_s: np.ndarray) -> np.ndarray:
    """[coordinates, packets], after moves of (start time, seconds, goal)."""
    values = start[:, None] + np.zeros(len(t_s))
    for start_s, seconds, goal in moves:
        if start_s + seconds <= t_s[0]:
            values[:] = np.array(goal)[:, None]
        elif start_s < t_s[-1]:
            values += (np.array(goal)[:, None] - values) * ease((t_s - start_s) / seconds)
    return values
