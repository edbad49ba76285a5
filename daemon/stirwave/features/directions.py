"""The channel's direction across streams and antennas, every 5 ms.

A card adds a random phase, a timing offset and a gain to each packet. All three scale a
subcarrier's values across streams and antennas alike, so the direction of that vector is clean.
Products with one reference antenna cancel the phases, which lets packets and neighbouring
subcarriers be averaged. What is left is the card's habit of turning single antennas by multiples of
90 degrees: between two packets a body turns them far less, so each step is rounded and undone.

A slot averages two packets at most. At 400 packets/s the noise is already below a hand's echo, and
the cost then does not grow with the rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.csi.shape import NO_SHAPE

SLOT_RATE_HZ = 200
SLOTS_PER_BLOCK = round(BLOCK_S * SLOT_RATE_HZ)
GROUPS = SUBCARRIERS // 3  # of neighbouring subcarriers
MAX_STREAMS = 3
TINY = np.float32(1e-20)
_HALVES = 2 * SLOTS_PER_BLOCK
_UNDO_TURNS = np.array([1, -1j, -1, 1j], np.complex64)[:, None].repeat(GROUPS, 1)
_TURNS_PER_RADIAN = np.float32(2 / np.pi)
_SWITCH_RATIO = 2  # so that two shapes that alternate do not take turns
_STRAYS_TO_SWITCH = 4
_WEAK_REFERENCE = 0.1
_REFERENCE_CHECK_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Directions:
    vectors: np.ndarray  # complex64 [links, slots, streams * antennas, groups]; 0 in an empty slot
    position: np.ndarray  # float32 [links, slots]: the packets' mean time in slots, or NaN
    restarted: list[int]  # the links that cannot be compared with their last block


class DirectionStream:
    """Follows each link's commonest shape, and passes over packets of any other."""

    def __init__(self, links: Sequence[int]) -> None:
        count = len(links)
        self._links = np.array(links)
        self._each = np.arange(count)
        self._shape = np.full((count, 1), -1)
        self._strays = np.zeros(count, int)
        self._reference = np.zeros(count, int)
        self._last = np.zeros((count, 1, MAX_STREAMS, ANTENNAS, GROUPS), np.complex64)
        self._streams = 1
        self._blocks = 0

    def step(self, block: Block) -> Directions:
        used, restarted = self._follow_shapes(block.shape.take(self._links, 0))
        halves = block.offset_s * np.float32(2 * SLOT_RATE_HZ)
        packets, present = _pick_packets(halves.take(self._links, 0), used)
        packets += self._links[:, None] * used.shape[1]  # counted over the whole block
        csi = block.csi.reshape(-1, *block.csi.shape[2:]).take(packets, 0)[:, :, : self._streams]
        if missing := self._streams - csi.shape[2]:
            csi = np.pad(csi, [(0, 0), (0, 0), (0, missing), (0, 0), (0, 0)])
        heard = np.asarray(present.any(1))
        self._blocks += 1
        if restarted or self._blocks % _REFERENCE_CHECK_BLOCKS == 0:
            restarted = self._choose_references(csi[:, 0, 0], heard, restarted)

        csi *= csi[self._each, :, 0, self._reference].conj()[:, :, None, None]
        products = csi[..., ::3] + csi[..., 1::3] + csi[..., 2::3]
        self._undo_quarter_turns(products, heard)

        halves = halves.take(packets)
        if np.count_nonzero(present) < present.size:
            products *= present[..., None, None, None]
            halves[~present] = np.nan
        vectors = (products[:, ::2] + products[:, 1::2]).reshape(
            len(csi), SLOTS_PER_BLOCK, -1, GROUPS
        )
        first, second = halves[:, ::2], halves[:, 1::2]
        return Directions(vectors, (np.fmin(first, second) + np.fmax(first, second)) / 4, restarted)

    def _follow_shapes(self, shapes: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Which packets to use, and the links that have changed to another shape."""
        used = shapes == self._shape
        if np.count_nonzero(used) == np.count_nonzero(shapes):
            self._strays[:] = 0
            return used, []
        strays = ~used & (shapes != NO_SHAPE)
        self._strays = np.maximum(self._strays + strays.sum(1) - _SWITCH_RATIO * used.sum(1), 0)
        is_due = (self._strays >= _STRAYS_TO_SWITCH) | (self._shape[:, 0] < 0)
        switched = np.flatnonzero(is_due & strays.any(1)).tolist()
        for link in switched:
            shape = int(np.bincount(shapes[link, strays[link]]).argmax())
            self._shape[link], self._strays[link] = shape, 0
            self._streams = max(self._streams, shape & MAX_STREAMS)
        return shapes == self._shape, switched

    def _choose_references(self, first: np.ndarray, heard: np.ndarray, new: list[int]) -> list[int]:
        """A link starts with its strongest antenna, and keeps it until it has faded."""
        power = np.vecdot(first, first).real
        changed = heard & (power[self._each, self._reference] < _WEAK_REFERENCE * power.max(1))
        changed[new] = True
        self._reference[changed] = power.argmax(1)[changed]
        return np.flatnonzero(changed).tolist()

    def _undo_quarter_turns(self, products: np.ndarray, heard: np.ndarray) -> None:
        last = self._last[:, :, : self._streams]
        steps = np.vecdot(np.concatenate([last, products[:, :-1]], 1), products)
        if np.count_nonzero(np.abs(steps.imag) > steps.real):
            turns = np.rint(np.arctan2(steps.imag, steps.real) * _TURNS_PER_RADIAN).astype(int)
            products *= _UNDO_TURNS.take(turns.cumsum(1) & 3, axis=0)
        np.copyto(last, products[:, -1:], where=heard[:, None, None, None, None])


def _pick_packets(halves: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A packet for each half slot, [links, 64], and whether it is its own or a neighbour's."""
    links, packets = used.shape
    picked = np.full((links, _HALVES + 1), -1)  # the last column takes what is not used
    half = np.where(used, np.minimum(halves.astype(int), _HALVES - 1), _HALVES)
    picked[np.arange(links)[:, None], half] = np.arange(packets)
    picked = picked[:, :_HALVES]
    present = picked >= 0
    return np.maximum(np.maximum.accumulate(picked, 1), used.argmax(1)[:, None]), present
