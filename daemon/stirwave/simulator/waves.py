"""Phase from path length, at the carrier and across the 30 subcarriers."""

import functools

import numpy as np

from stirwave.csi.records import SUBCARRIER_INDICES, SUBCARRIER_SPACING_HZ
from stirwave.layout import SPEED_OF_LIGHT_M_S

# The phases across the subcarriers repeat at this length, so one table holds every delay.
_PERIOD_M = SPEED_OF_LIGHT_M_S / SUBCARRIER_SPACING_HZ
_STEPS = 1 << 15


def phasor(phase: np.ndarray) -> np.ndarray:
    """exp(j phase) as complex64. Two real functions are several times faster than one complex."""
    phase = phase.astype(np.float32, copy=False)
    result = np.empty(phase.shape, np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result


def subcarrier_phasors(length_m: np.ndarray, width_mhz: int) -> np.ndarray:
    """What a path's length does to each subcarrier beyond the carrier: complex64 [..., 30]."""
    index = np.rint(length_m * (_STEPS / _PERIOD_M)).astype(np.intp)
    return _delay_table(width_mhz).take(index, axis=0, mode="wrap")


@functools.cache
def _delay_table(width_mhz: int) -> np.ndarray:
    turns = np.outer(np.arange(_STEPS), SUBCARRIER_INDICES[width_mhz]) % _STEPS
    return phasor(np.arange(_STEPS) * (-2 * np.pi / _STEPS)).take(turns)
