"""The ambient baseline: what each link measures in the empty room, for each packet shape."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stirwave.csi.clock import EARLIEST_UNIX_TIME_S
from stirwave.features.rows import ROW_VALUES

FRESH_S = 6 * 3600  # over a longer time, a room may drift as much as a person changes it
MAX_MACHINE_DIRECTIONS = 4
MACHINE_FLOOR = 0.004  # rms share of the amplitude; fainter directions cannot be told from noise


@dataclass(frozen=True, eq=False)
class Ambient:
    link: str
    shape: int  # a key from csi.shape
    amplitude: np.ndarray  # float32 [90] in sqrt(mW), 0 where an antenna is absent
    # complex64 [90]: one packet's first stream as the card gave it, for its phases. 0 for none.
    csi: np.ndarray = field(default_factory=lambda: np.zeros(ROW_VALUES, np.complex64))


@dataclass(frozen=True, eq=False)
class Baseline:
    ambients: tuple[Ambient, ...]
    # By link and stream (0 or 1), the ways in which a fan or the like stirs the empty room's
    # pattern: orthonormal float32 [n, 90].
    machines: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    learned_t: float = 0.0  # the stream time at which the room was last seen empty


def is_old(learned_t: float, t: float) -> bool:
    """Only host times can tell: any other stream time counts from the start of its own take."""
    return min(learned_t, t) > EARLIEST_UNIX_TIME_S and abs(t - learned_t) > FRESH_S


@dataclass(frozen=True)
class BaselineStatus:
    state: Literal["learning", "waiting", "provisional", "checking", "ready", "failed"]
    progress: float
    reason: str
