"""The six gestures, as paths of the hands from rest to rest."""

from dataclasses import dataclass

import numpy as np

from stirwave.simulator.figure import ease

# Where the leading hand pauses, as (forward, inward) in metres from its rest in front of the waist,
# and the seconds that it takes to get there. It then returns to rest in the time given last.
_STROKES: dict[str, tuple[list[tuple[float, float, float]], float]] = {
    "push-pull": ([(0.42, 0.0, 0.6)], 0.6),
    "sweep": ([(0.15, -0.3, 0.45), (0.15, 0.45, 0.7)], 0.55),
    "clap": ([(0.05, -0.18, 0.3), (0.1, 0.18, 0.3)], 0.35),
    "slide": ([(0.0, -0.45, 0.5)], 0.8),
    "draw-o": ([], 1.5),
    "draw-zigzag": (
        [(0.4, 0.2, 0.5), (0.4, -0.2, 0.45), (0.05, 0.2, 0.5), (0.05, -0.2, 0.45)],
        0.35,
    ),
}
GESTURES = tuple(_STROKES)
_CIRCLE_RADIUS_M = 0.2


@dataclass(frozen=True, eq=False)
class HandPath:
    """One performance of a gesture."""

    stops_m: np.ndarray  # [stops, 2], from rest to rest
    times_s: np.ndarray  # [stops]
    circle_m: float  # the radius of a circle that is drawn on top, over the whole time
    to_body: np.ndarray  # [3, 2]: from the plane of the gesture to (forward, inward, up)
    both_hands: bool

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1])

    def offsets_m(self, elapsed_s: np.ndarray) -> np.ndarray:
        """(forward, inward, up) from rest, [3, packets]."""
        strokes = ease((elapsed_s - self.times_s[:-1, None]) / np.diff(self.times_s)[:, None])
        angle = 2 * np.pi * ease(elapsed_s / self.duration_s)
        circle_m = self.circle_m * np.stack([1 - np.cos(angle), np.sin(angle)])
        return self.to_body @ (np.diff(self.stops_m, axis=0).T @ strokes + circle_m)


def perform(label: str, habit_seed: int, rng: np.random.Generator) -> HandPath:
    """Size, pace, slant and each stop vary from person to person, and half as much each time."""
    strokes, return_s = _STROKES[label]
    plan = np.array([(0, 0, 0), *strokes, (0, 0, return_s)], float)
    habit = np.random.default_rng([habit_seed, GESTURES.index(label)])

    def vary(spread: float, *shape: int) -> np.ndarray:
        return habit.uniform(-spread, spread, shape) + rng.uniform(-spread, spread, shape) / 2

    plan[1:-1, :2] += vary(0.04, len(strokes), 2)
    times_s = (plan[:, 2] * np.exp(vary(0.18) + vary(0.1, len(plan)))).cumsum()
    turn, tilt = vary(0.2), 0.15 + vary(0.25)
    cos, sin = np.cos(turn), np.sin(turn)
    axes = np.array([[cos * np.cos(tilt), -sin], [sin * np.cos(tilt), cos], [np.sin(tilt), 0]])
    to_body = axes * np.exp(vary(0.15) + vary(0.08, 2))
    circle_m = _CIRCLE_RADIUS_M if label == "draw-o" else 0.0
    return HandPath(plan[:, :2], times_s, circle_m, to_body, both_hands=label == "clap")
