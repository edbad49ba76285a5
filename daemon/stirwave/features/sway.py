"""The complex channel over one image, and how it varies as people sway and breathe."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import Block
from stirwave.csi.records import ANTENNAS, SUBCARRIER_INDICES, SUBCARRIER_SPACING_HZ, SUBCARRIERS
from stirwave.csi.shape import SHAPE_COUNT, Shape
from stirwave.features.mltf import MIN_HEARD_SHARE, nearest_heard
from stirwave.features.rows import ROW_VALUES, ROWS_PER_BLOCK
from stirwave.features.shadows import size

MODES = 6  # cosines over an image of 7.2 s, which reach 0.4 Hz
SUBCARRIER_HZ = SUBCARRIER_INDICES[20] * SUBCARRIER_SPACING_HZ
_TWO_APART = np.flatnonzero(np.diff(SUBCARRIER_INDICES[20]) == 2)
# With less of its power in the mean than this, a link's phase jumps between packets.
_MIN_COHERENCE = 0.75
_HAS_BEARINGS = np.array(
    [
        shape.ordered and len(shape.antennas) == ANTENNAS and shape.width_mhz == 20
        for shape in map(Shape.from_key, range(SHAPE_COUNT))
    ]
)


@dataclass(frozen=True, eq=False)
class Sway:
    channel: np.ndarray  # complex64 [links, 90]: the mean, with the card's mean detection delay
    modes: np.ndarray  # complex64 [links, MODES, 90]: the slow variation about it
    shape: np.ndarray  # uint8 [links]: of the packets used
    steady: np.ndarray  # bool [links]: three antennas at 20 MHz, and no jumps in their phases


class SwayStream:
    """Keeps one packet a row. Sway is so slow that it matters little which."""

    def __init__(self, links: Sequence[int], rows: int) -> None:
        self._links = np.array(links)[:, None]
        self._least_rows = MIN_HEARD_SHARE * rows
        self._csi: deque[np.ndarray] = deque(maxlen=rows // ROWS_PER_BLOCK)
        self._shape: deque[np.ndarray] = deque(maxlen=rows // ROWS_PER_BLOCK)

    def step(self, block: Block) -> None:
        first_and_last = (block.counts[self._links] - 1) * np.arange(ROWS_PER_BLOCK)
        self._csi.append(block.csi[self._links, first_and_last, 0])
        self._shape.append(block.shape[self._links, first_and_last])

    def latest(self) -> Sway:
        shapes = np.concatenate(self._shape, 1)
        links, rows = shapes.shape
        shape = np.array([np.bincount(row, row > 0).argmax() for row in shapes], np.uint8)
        heard = shapes == shape[:, None]
        csi = np.concatenate(self._csi, 1).reshape(links, rows, ROW_VALUES)
        csi = csi[np.arange(links)[:, None], nearest_heard(heard)]
        csi /= size(csi)[..., None]

        # Each packet has its own phase and detection delay. The mean delay is kept, because the
        # paths' own delays count from it.
        csi, delays_ns = aligned(csi, csi[:, rows // 2, None])
        csi = delayed(csi, delays_ns.mean(1, keepdims=True))
        channel = csi.mean(1)
        cosines = np.cos(np.outer(np.arange(1, MODES + 1), np.arange(rows) + 0.5) * np.pi / rows)
        is_coherent = size(channel) ** 2 > _MIN_COHERENCE
        steady = _HAS_BEARINGS[shape] & is_coherent & (heard.sum(1) >= self._least_rows)
        return Sway(channel, cosines.astype(np.float32) @ csi, shape, steady)


def aligned(csi: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`csi` [..., 90] with the reference's phase and delay, and the delay taken out, in ns."""
    delays_ns = group_delay_ns(_by_antenna(csi * reference.conj()).sum(-2))
    csi = delayed(csi, -delays_ns)
    return csi * np.exp(1j * np.angle(np.vecdot(csi, reference)))[..., None], delays_ns


def delayed(csi: np.ndarray, delays_ns: np.ndarray) -> np.ndarray:
    return (_by_antenna(csi) * delay_response(delays_ns)[..., None, :]).reshape(csi.shape)


def delay_response(delays_ns: np.ndarray) -> np.ndarray:
    """A path's phase on each subcarrier: complex64 [..., 30]."""
    radians = (-2e-9 * np.pi * np.multiply.outer(delays_ns, SUBCARRIER_HZ)).astype(np.float32)
    return np.cos(radians) + 1j * np.sin(radians)


def group_delay_ns(csi: np.ndarray) -> np.ndarray:
    """From the slope of phase over the subcarriers. The last axis holds one or more antennas."""
    csi = _by_antenna(csi)
    step = np.vecdot(csi[..., _TWO_APART + 1], csi[..., _TWO_APART]).sum(-1)
    return np.angle(step) / (2e-9 * np.pi * 2 * SUBCARRIER_SPACING_HZ)


def _by_antenna(csi: np.ndarray) -> np.ndarray:
    return csi.reshape(*csi.shape[:-1], -1, SUBCARRIERS)
