"""How much of a ray gets round a body.

The body is a rectangular screen across the ray. By Babinet's principle it removes the field that an
opening of its shape would pass, which is a product of two Fresnel integrals: one across its width
and one up to its top. That is several dB on the ray, and ripples beside it. The integral is damped
far from the ray, where its small-angle form no longer holds and the body's echo takes over.
"""

import functools

import numpy as np

from stirwave.simulator.figure import Screen
from stirwave.simulator.room import NEAR_FIELD_M

_LIMIT = 10.0
_STEPS = 1 << 15
_DAMPING = 3.5
_FADE_M = 0.3  # a body's depth: it takes this far to pass a leg's end


class Rays:
    """Paths of two straight legs each, from one sender by a bounce point to one receiver."""

    def __init__(self, tx_m: np.ndarray, bounce_m: np.ndarray, rx_m: np.ndarray) -> None:
        starts_m = np.vstack([np.broadcast_to(tx_m, bounce_m.shape), bounce_m])
        steps_m = np.vstack([bounce_m - tx_m, rx_m - bounce_m])
        length_m = np.linalg.norm(steps_m[:, :2], axis=1)
        out_m, back_m = np.split(length_m, 2)
        direction = steps_m / np.maximum(length_m, 1e-6)[:, None]
        columns = [*starts_m.T, *direction.T, length_m]
        columns += [np.r_[0 * out_m, out_m], np.tile(out_m + back_m, 2)]
        self._legs = np.array(columns, np.float32)[..., None]

    def transmission(self, screen: Screen, wavelength_m: float) -> np.ndarray:
        """complex64 [paths, packets]"""
        x_m, y_m, z_m, east, north, climb, length_m, before_m, total_m = self._legs
        position_m = screen.position_m.astype(np.float32)
        dx_m, dy_m = position_m[0] - x_m, position_m[1] - y_m
        along_m, beside_m = dx_m * east + dy_m * north, dy_m * east - dx_m * north
        within = np.clip(np.minimum(along_m, length_m - along_m) / _FADE_M + 0.5, 0, length_m > 0)
        out_m = np.maximum(before_m + along_m, NEAR_FIELD_M)
        back_m = np.maximum(total_m - out_m, NEAR_FIELD_M)
        per_m = np.sqrt((2 / wavelength_m) * (1 / out_m + 1 / back_m))

        half_m = screen.width_m.astype(np.float32) / 2
        blocked = _opening((beside_m + half_m) * per_m) - _opening((beside_m - half_m) * per_m)
        blocked *= _opening((screen.top_m.astype(np.float32) - z_m - climb * along_m) * per_m)
        blocked *= within * screen.opacity.astype(np.float32)
        first, second = np.split(1 - blocked, 2)
        return first * second


def _opening(edge: np.ndarray) -> np.ndarray:
    """The share of the field that passes on the near side of an edge, given in Fresnel units."""
    index = (edge * (_STEPS / (2 * _LIMIT)) + _STEPS / 2).astype(np.intp)
    return _fresnel_table().take(index, mode="clip")


@functools.cache
def _fresnel_table() -> np.ndarray:
    squared = np.linspace(-_LIMIT, _LIMIT, _STEPS) ** 2
    integral = np.exp(-squared * (0.5j * np.pi + _DAMPING**-2)).cumsum()
    return (integral / integral[-1]).astype(np.complex64)
