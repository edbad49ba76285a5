"""The channel's direction across streams and antennas, every 5 ms.

A card adds a random phase, a timing offset and a gain to each packet. All three scale a
subcarrier's values across streams and antennas alike, so the direction of that vector is clean.
Products with one reference antenna cancel the phases, which lets packets and neighbouring
subcarriers be averaged. What is left is the card's habit of turning single antennas by multiples of
90 degrees: between two packets a body turns them far less, so each step is rounded and undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT

SLOT_RATE_HZ = 200
SLOTS_PER_BLOCK = round(BLOCK_S * SLOT_RATE_HZ)
GROUPS = 10  # of neighbouring subcarriers
TINY = np.float32(1e-20)
_GROUPING = np.kron(np.eye(GROUPS).repeat(SUBCARRIERS // GROUPS, 0), np.eye(2)).astype(np.float32)
_SLOTS = np.arange(SLOTS_PER_BLOCK, dtype=np.int8)[:, None]
_UNDO_TURNS = np.array([1, -1j, -1, 1j], np.complex64)
_VOTE_MEMORY = 0.5
_SWITCH_RATIO = 2  # so that two shapes that alternate do not take turns
_WEAK_REFERENCE = 0.1


@dataclass(frozen=True, eq=False)
class Directions:
    vectors: np.ndarray  # complex64 [links, slots, streams * antennas, groups]; 0 in an empty slot
    position: np.ndarray  # float32 [links, slots]: the packets' mean time, in slots
    counts: np.ndarray  # float32 [links, slots]
    restarted: np.ndarray  # bool [links]: these cannot be compared with the last block's


class DirectionStream:
    """Follows each link's commonest shape, and passes over packets of any other."""

    def __init__(self, links: Sequence[int]) -> None:
        count = len(links)
        is_run = list(links) == list(range(links[0], links[0] + count))
        self._links = slice(links[0], links[0] + count) if is_run else np.array(links)
        self._each = np.arange(count)
        self._votes = np.zeros((count, SHAPE_COUNT))
        self._reference = np.zeros(count, int)
        self._last = np.zeros((count, 3, ANTENNAS, SUBCARRIERS), np.complex64)
        self._streams = 1
        self.shape = np.full(count, NO_SHAPE, np.uint8)

    def step(self, block: Block) -> Directions:
        shapes = block.shape[self._links]
        restarted = self._follow_shapes(shapes)
        csi, offset_s = block.csi[self._links], block.offset_s[self._links]
        if (missing := self._streams - csi.shape[2]) > 0:
            csi = np.pad(csi, [(0, 0), (0, 0), (0, missing), (0, 0), (0, 0)])
        csi = csi[:, :, : self._streams]
        used = (shapes == self.shape[:, None]) & (shapes != NO_SHAPE)
        if (used[:, 1:] > used[:, :-1]).any():
            order = self._each[:, None], np.argsort(~used, axis=1, kind="stable")
            csi, offset_s, used = csi[order], offset_s[order], used[order]

        restarted |= self._choose_references(csi[:, 0, 0], used[:, 0], restarted)
        products = csi * csi[self._each, :, 0, self._reference].conj()[:, :, None, None]
        self._undo_quarter_turns(products, used)
        return _average(products, offset_s, used, restarted)

    def _follow_shapes(self, shapes: np.ndarray) -> np.ndarray:
        cells = (self._each[:, None] * SHAPE_COUNT + shapes).ravel()
        self._votes *= _VOTE_MEMORY
        self._votes += np.bincount(cells, minlength=self._votes.size).reshape(self._votes.shape)
        self._votes[:, NO_SHAPE] = 0
        switched = self._votes.max(1) > _SWITCH_RATIO * self._votes[self._each, self.shape]
        if switched.any():
            self.shape[switched] = self._votes.argmax(1)[switched]
            self._streams = max(self._streams, int((self.shape & 3).max()))
        return switched

    def _choose_references(
        self, first: np.ndarray, heard: np.ndarray, restarted: np.ndarray
    ) -> np.ndarray:
        """A link starts with its strongest antenna, and keeps it until it has faded."""
        power = np.vecdot(first, first).real
        faded = power[self._each, self._reference] < _WEAK_REFERENCE * power.max(1)
        changed = heard & (faded | restarted)
        if changed.any():
            self._reference[changed] = power.argmax(1)[changed]
        return changed

    def _undo_quarter_turns(self, products: np.ndarray, used: np.ndarray) -> None:
        last = self._last[:, : self._streams]
        steps = np.empty(products.shape[:-1], np.complex64)
        np.vecdot(last, products[:, 0], out=steps[:, 0])
        np.vecdot(products[:, :-1], products[:, 1:], out=steps[:, 1:])
        if (np.abs(steps.imag) > steps.real).any():
            turns = np.rint(np.angle(steps) * np.float32(2 / np.pi)).astype(int)
            products *= _UNDO_TURNS[turns.cumsum(1) & 3][..., None]
        heard = used[:, 0]
        last[heard] = products[self._each, used.sum(1) - 1][heard]


def _average(
    products: np.ndarray, offset_s: np.ndarray, used: np.ndarray, restarted: np.ndarray
) -> Directions:
    links, packets = used.shape
    position = offset_s * np.float32(SLOT_RATE_HZ)
    slot = np.where(used, np.minimum(position.astype(np.int8), SLOTS_PER_BLOCK - 1), -1)
    member = (slot[:, None] == _SLOTS).astype(np.float32)
    sums = member @ products.reshape(links, packets, -1).view(np.float32)
    grouped = sums.reshape(-1, 2 * SUBCARRIERS) @ _GROUPING
    counts, position_sums = np.moveaxis(
        member @ np.stack([np.ones_like(position), position], 2), 2, 0
    )
    vectors = grouped.view(np.complex64).reshape(links, SLOTS_PER_BLOCK, -1, GROUPS)
    return Directions(vectors, position_sums / np.maximum(counts, 1), counts, restarted)
