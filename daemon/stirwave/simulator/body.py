"""A human body: from a few numbers that describe its pose to the parts that reflect and shadow."""

import numpy as np

from stirwave.simulator.figure import Cluster, Figure, Screen

# The rows of a pose array. Hands are (forward, inward, up) from rest, in metres.
X, Y, FACING, PRESENCE, SEATED, LYING, SWAY_M, STRIDE_M = range(8)
PLACE, RIGHT_HAND, LEFT_HAND = slice(0, 2), slice(8, 11), slice(11, 14)
POSE_ROWS = 14

_SWAY_TONES = 7
# The trunk's parts are the chest, the hips, the head, and each leg's thigh and shin.
_TRUNK_STRENGTH_M = np.array([0.65, 0.15, 0.08, 0.13, 0.13, 0.11, 0.11])[:, None]
_TRUNK_HEIGHT = np.array([0.1, -0.05, 0.33, -0.2, -0.2, -0.45, -0.45])[:, None]
_TRUNK_LEFT_M = np.array([0, 0, 0, 0.1, -0.1, 0.1, -0.1])[:, None]
_TRUNK_STRIDE = np.array([0, 0, 0, 0.45, -0.45, 1, -1])[:, None]
_TRUNK_BREATH = np.array([1, 0.4, 0, 0, 0, 0, 0])[:, None]
# An arm's are the hand, the forearm and the upper arm, each some way back to the shoulder.
_ARM_STRENGTH_M = np.array([0.17, 0.11, 0.08])[:, None]
_ARM_TO_SHOULDER = np.array([0, 0.3, 0.7])[:, None]


class Body:
    def __init__(self, rng: np.random.Generator) -> None:
        self.height_m = rng.uniform(1.55, 1.9)
        self.width_m = rng.uniform(0.32, 0.46)
        self.breathing_hz = rng.uniform(0.19, 0.32)
        self.breathing_m = rng.uniform(0.0025, 0.0045)  # half of the chest's travel
        self._breathing_start = rng.uniform(0, 2 * np.pi)
        self._sway_hz = np.exp(rng.uniform(np.log(0.03), np.log(0.7), (2, _SWAY_TONES, 1)))
        self._sway_start = rng.random((2, _SWAY_TONES, 1))
        weights = self._sway_hz**-0.5
        self._sway_weights = weights * np.sqrt(2 / (weights**2).sum(1, keepdims=True))

    def figure(self, pose: np.ndarray, t_s: np.ndarray) -> Figure:
        """`pose` is [POSE_ROWS, packets]. Breathing and sway go on whatever it says."""
        presence, lying = pose[PRESENCE], pose[LYING]
        place_m = pose[PLACE] + pose[SWAY_M] * self._sway(t_s)
        breath_m = self._breath_m(t_s)
        top_m = self.height_m * (1 - 0.27 * pose[SEATED]) * (1 - lying) + 0.75 * lying
        cos, sin = np.cos(pose[FACING]), np.sin(pose[FACING])

        def in_room(forward_m: np.ndarray, left_m: np.ndarray, up_m: np.ndarray) -> np.ndarray:
            x_m, y_m = forward_m * cos - left_m * sin, forward_m * sin + left_m * cos
            return np.stack(np.broadcast_arrays(x_m, y_m, up_m))

        centre_m = np.vstack([place_m, top_m * (0.6 + 0.25 * lying)])
        length_m = _TRUNK_HEIGHT * self.height_m
        trunk_m = in_room(
            _TRUNK_STRIDE * pose[STRIDE_M] + length_m * lying,
            _TRUNK_LEFT_M,
            _TRUNK_HEIGHT * top_m * (1 - lying),
        )
        strength = presence * (self.width_m / 0.4)
        clusters = [
            Cluster(centre_m, trunk_m, _TRUNK_STRENGTH_M * strength, _TRUNK_BREATH * breath_m)
        ]
        for hand, side in ((RIGHT_HAND, -1), (LEFT_HAND, 1)):
            forward_m, inward_m, up_m = pose[hand]
            shoulder_m = np.array(side * self.width_m / 2)
            hand_m = in_room(0.2 + forward_m, shoulder_m - side * inward_m, up_m)
            arm_m = in_room(np.array(0.0), shoulder_m, 0.35 * (1 - lying)) - hand_m
            parts_m = _ARM_TO_SHOULDER * arm_m[:, None]
            clusters.append(Cluster(centre_m + hand_m, parts_m, _ARM_STRENGTH_M * strength))
        with_arms_m = self.width_m + 0.1 + 2 * breath_m
        return Figure(clusters, Screen(place_m, with_arms_m, top_m, presence))

    def _sway(self, t_s: np.ndarray) -> np.ndarray:
        """[2, packets], with an rms of 1."""
        turns = self._sway_hz * t_s + self._sway_start
        phase = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        return (self._sway_weights * np.sin(phase)).sum(1)

    def _breath_m(self, t_s: np.ndarray) -> np.ndarray:
        """Pace and depth wander by about a tenth, and the wave is a little lopsided."""
        wander = np.sin(2 * np.pi / 47 * t_s + self._breathing_start)
        phase = 2 * np.pi * self.breathing_hz * t_s + self._breathing_start + 0.7 * wander
        phase += 6 * np.sin(2 * np.pi / 613 * t_s)
        return self.breathing_m * (1 + 0.15 * wander) * (np.sin(phase) + 0.15 * np.sin(2 * phase))
