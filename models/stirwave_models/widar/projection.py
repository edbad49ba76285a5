"""Projects Widar3.0's velocity profiles onto any links, for a person at any place and facing.

A profile says, ten times a second, how a gesture's echo is spread over velocities in the body's
own axes. On a link, a velocity v lands at a . v / wavelength Hz, where a is the sum of the unit
vectors from the sender and from the receiver to the person. A published profile holds minus the
true velocity, so a shortening path comes out positive, as it is measured.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.errors import UserError
from stirwave.features.bands import bins_to_bands
from stirwave.features.doppler import FREQUENCIES_HZ
from stirwave.layout import SPEED_OF_LIGHT_M_S, Link

FRAME_RATE_HZ = 10
SIDE = 20
# [400, 2], in the order of a flattened profile.
VELOCITIES_M_S = (np.indices((SIDE, SIDE)).reshape(2, -1).T - 9) * 0.2
FORWARD_DEG = 225.0  # in a profile's axes: at orientation 0, Widar's users face the sender
HAND_HEIGHT_M = 1.1
SMOOTHING_HZ = 3.0
_EDGE_HZ = 70  # what falls beyond this is lost
_SMOOTHING = np.exp(
    -0.5 * ((np.arange(-_EDGE_HZ, _EDGE_HZ + 1)[:, None] - FREQUENCIES_HZ) / SMOOTHING_HZ) ** 2
)
_SMOOTHING = np.where(_SMOOTHING > 0.01, _SMOOTHING, 0).astype(np.float32)
_SMOOTHING_TO_BANDS = bins_to_bands(_SMOOTHING)

ENTRY = np.dtype([("frame", "u2"), ("cell", "u2"), ("power", "f2")])


@dataclass(frozen=True)
class Pose:
    x_m: float
    y_m: float
    facing_deg: float  # anticlockwise from the x axis


def to_entries(profile: np.ndarray) -> np.ndarray:
    """[20, 20, frames] -> its cells that are not zero, in time order; nine in ten are."""
    frames = profile.reshape(SIDE * SIDE, -1).T
    frame, cell = np.nonzero(frames > 1e-4 * frames.max())
    entries = np.empty(len(frame), ENTRY)
    entries["frame"], entries["cell"] = frame - frame[0], cell
    entries["power"] = frames[frame, cell] / frames.max()
    return entries


def room_velocities_m_s(facing_deg: float) -> np.ndarray:
    """[400, 2]: each cell's true velocity in the room's axes."""
    turn = math.radians(facing_deg - FORWARD_DEG)
    cos, sin = math.cos(turn), math.sin(turn)
    return VELOCITIES_M_S @ np.array([[-cos, -sin], [sin, -cos]])


class Projector:
    def __init__(self, links: Sequence[Link]) -> None:
        ends_m, wavelengths_m = [], []
        for link in links:
            if link.tx_m is None or link.rx_m is None or link.frequency_hz is None:
                raise UserError(f"link {link.name} needs tx_m, rx_m and channel in the site file")
            ends_m.append([(*end_m, HAND_HEIGHT_M)[:3] for end_m in (link.tx_m, link.rx_m)])
            wavelengths_m.append([SPEED_OF_LIGHT_M_S / link.frequency_hz])
        self.ends_m = np.array(ends_m)  # [links, 2, 3]
        self._wavelengths_m = np.array(wavelengths_m)

    def project(self, entries: np.ndarray, pose: Pose, in_bands: bool = False) -> np.ndarray:
        """Power, float32 [links, frames, 121], or 32 bands."""
        rays = (pose.x_m, pose.y_m, HAND_HEIGHT_M) - self.ends_m
        rays /= np.sqrt(np.vecdot(rays, rays))[..., None] + 1e-6
        hz_per_m_s = -rays.sum(1)[:, :2] / self._wavelengths_m
        shifts_hz = hz_per_m_s @ room_velocities_m_s(pose.facing_deg).T
        width = len(_SMOOTHING)
        bins = np.minimum(np.maximum(shifts_hz + (_EDGE_HZ + 0.5), 0), width - 1).astype(int)

        links, frames = len(bins), int(entries["frame"][-1]) + 1
        bins += np.arange(links)[:, None] * (frames * width)
        places = bins.take(entries["cell"], axis=1) + entries["frame"].astype(int) * width
        weights = np.tile(entries["power"].astype(float), links)
        lines = np.bincount(places.ravel(), weights, links * frames * width).astype(np.float32)
        smoothing = _SMOOTHING_TO_BANDS if in_bands else _SMOOTHING
        return (lines.reshape(-1, width) @ smoothing).reshape(links, frames, -1)
