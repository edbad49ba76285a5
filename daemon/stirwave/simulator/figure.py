"""What radio waves see of a person or a thing, over a run of packet times."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Cluster:
    """Reflecting parts so close together that they share one delay and one direction."""

    centre_m: np.ndarray  # [3, packets]
    offsets_m: np.ndarray  # [3, parts, packets]: they change the phase only
    strength_m: np.ndarray  # [parts, packets]: the root of the radar cross-section
    swell_m: np.ndarray | None = None  # [parts, packets]: growth to all sides, as of a chest


@dataclass(frozen=True, eq=False)
class Screen:
    """An upright obstacle that stands on the floor and faces every ray."""

    position_m: np.ndarray  # [2, packets]
    width_m: np.ndarray  # [packets]
    top_m: np.ndarray  # [packets]
    opacity: np.ndarray  # [packets], from 0 to 1


@dataclass(frozen=True, eq=False)
class Figure:
    clusters: list[Cluster]
    screen: Screen | None = None


class Actor(Protocol):
    def figure(self, t_s: np.ndarray) -> Figure | None:
        """None where the actor is absent throughout. `t_s` is float64 [packets], ascending."""


def ease(progress: np.ndarray) -> np.ndarray:
    """From 0 to 1 with the least jerk, which is how people move from rest to rest."""
    u = np.clip(progress, 0, 1)
    return u * u * u * (10 + u * (6 * u - 15))
