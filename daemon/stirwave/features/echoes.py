"""Echoes: the part of the channel that moves, at 200 samples/s, with the true Doppler sign.

Around its recent mean, the channel's direction changes by the moving paths alone, each turning at
its own Doppler frequency and with no mirror image. So each direction is scaled to unit length,
turned to the mean's phase and interpolated onto a regular grid. The filter is fed with the grid's
steps, which has two gains: it starts at rest whatever the static channel is, and a lone jump (a bad
packet, a gap, two logs joined) can be clipped before it rings. Power is relative to the static
channel's, so nothing of the room's fingerprint is left.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stirwave.csi.block import Block
from stirwave.features.directions import (
    GROUPS,
    SLOT_RATE_HZ,
    SLOTS_PER_BLOCK,
    TINY,
    Directions,
    DirectionStream,
)

HIGH_PASS_HZ = 2.0
HIGH_PASS_ORDER = 3
LAG_SLOTS = 6  # the wait for the next packet to interpolate towards; enough for 33 packets/s
_KEPT_SLOTS = 16
_SLOTS = np.arange(_KEPT_SLOTS + SLOTS_PER_BLOCK)
_GRID = np.arange(SLOTS_PER_BLOCK + 1) + _KEPT_SLOTS - LAG_SLOTS
_USUAL_STEP_RANK = SLOTS_PER_BLOCK * 3 // 4
_BEFORE, _AFTER = np.s_[:, _GRID[0] - 1 : _GRID[-1]], np.s_[:, _GRID[0] : _GRID[-1] + 1]
_GRID_F32 = _GRID.astype(np.float32)
_ALL_SLOTS = np.ones((1, len(_SLOTS)), np.float32)
_FADE = np.float32(0.1 / GROUPS)
_JUMP_POWER_RATIO = np.float32(8)


@dataclass(frozen=True, eq=False)
class Echoes:
    first_s: float  # the time of the first sample
    samples: np.ndarray  # complex64 [links, 32, columns]
    channel: np.ndarray  # the same shape, before the filter
    steps: np.ndarray  # the same shape: the channel's change since the sample before
    heard: np.ndarray  # bool [links, 32]: a packet came within about 50 ms


class EchoStream:
    """For one segment: make a new one after a gap in the blocks."""

    def __init__(self, links: Sequence[int]) -> None:
        self._directions = DirectionStream(links)
        self._vectors = np.zeros((len(links), _KEPT_SLOTS, 0, GROUPS), np.complex64)
        self._position = np.full((len(links), _KEPT_SLOTS), np.nan, np.float32)
        self._state = np.zeros((len(links), HIGH_PASS_ORDER, 0), np.float32)

    def step(self, block: Block) -> Echoes:
        vectors, position = self._extend(self._directions.step(block))
        grid, heard = _interpolate(_level(vectors), position)
        steps = _clip_jumps(grid[:, 1:] - grid[:, :-1])
        filtered = _high_pass_matrix() @ np.concatenate([steps, widen(self._state, steps)], 1)
        # A silent link's state would decay into subnormal numbers, which are slow.
        self._state = filtered[:, SLOTS_PER_BLOCK:] + np.float32(1e-12)
        first_s = block.start_s + (1 - LAG_SLOTS) / SLOT_RATE_HZ
        parts = filtered[:, :SLOTS_PER_BLOCK], grid[:, 1:], steps
        samples, channel, steps = (each.view(np.complex64) for each in parts)
        return Echoes(first_s, samples, channel, steps, heard)

    def _extend(self, new: Directions) -> tuple[np.ndarray, np.ndarray]:
        """The kept slots, then the new: vectors, and positions that are NaN if empty."""
        for link in new.restarted:
            self._vectors[link], self._position[link] = 0, np.nan
        vectors = np.concatenate([widen(self._vectors, new.vectors), new.vectors], 1)
        position = np.concatenate([self._position, new.position + _KEPT_SLOTS], 1)
        self._vectors = vectors[:, SLOTS_PER_BLOCK:]
        self._position = position[:, SLOTS_PER_BLOCK:] - SLOTS_PER_BLOCK
        return vectors, position


def _interpolate(vectors: np.ndarray, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Linearly, between the slots on both sides of each grid point; with one side, it holds."""
    empty, last = np.isnan(position), len(_SLOTS) - 1
    before: Any = _BEFORE
    after: Any = _AFTER
    if np.count_nonzero(empty):
        earlier = np.maximum.accumulate(np.where(empty, -1, _SLOTS), 1)[before]
        later = np.minimum.accumulate(np.where(empty, last + 1, _SLOTS)[:, ::-1], 1)[:, ::-1][after]
        earlier = np.where(earlier < 0, np.minimum(later, last), earlier)
        each = np.arange(len(position))[:, None]
        before, after = (each, earlier), (each, np.where(later > last, earlier, later))
    since, until = _GRID_F32 - position[before], position[after] - _GRID_F32
    share = np.fmin(np.fmax(since / (since + until + np.float32(1e-3)), 0), 1)
    heard = np.minimum(np.abs(since), np.abs(until)) < _KEPT_SLOTS - LAG_SLOTS
    first = vectors[before]
    return first + share[..., None] * (vectors[after] - first), heard[:, 1:]


def widen(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Pads axis 2 of `old` to that of `new`, for the block in which a link gains a stream."""
    if old.shape[2] == new.shape[2]:
        return old
    wider = np.zeros((*old.shape[:2], *new.shape[2:]), old.dtype)
    wider[:, :, : old.shape[2]] = old
    return wider


def _level(vectors: np.ndarray) -> np.ndarray:
    """Gives each group's vector [links, slots, values, groups] a fixed length and the mean's phase.

    The length is 1, or less for a group in a fade, whose direction is mostly noise. The result is
    float32 [links, slots, parts]: real and imaginary parts side by side.
    """
    links, slots, values, _ = vectors.shape
    # Sums over a short axis are slow in NumPy, and these products do the same.
    fold, square_fold, unfold = _folding(values)
    flat = vectors.reshape(links, slots, -1)
    along = (flat.conj() * (_ALL_SLOTS @ flat)).view(np.float32) @ fold
    power = np.square(flat.view(np.float32)) @ square_fold
    size = np.abs(along.view(np.complex64))
    strength = _ALL_SLOTS @ size
    weight = strength / (strength + _FADE * strength.sum(2, keepdims=True) + TINY)
    turn = along.view(np.complex64) * (weight / (size * np.sqrt(power) + TINY))
    return (flat * (turn.view(np.float32) @ unfold).view(np.complex64)).view(np.float32)


@functools.cache
def _folding(values: int) -> tuple[np.ndarray, ...]:
    unfold = np.tile(np.eye(2 * GROUPS, dtype=np.float32), values)
    return unfold.T.copy(), (unfold[::2] + unfold[1::2]).T.copy(), unfold


def _clip_jumps(steps: np.ndarray) -> np.ndarray:
    power = np.vecdot(steps, steps)
    limit = _JUMP_POWER_RATIO * np.sort(power, 1)[:, _USUAL_STEP_RANK, None]
    # Far above the limit a step shrinks again: a jump holds nothing of the motion.
    steps *= np.minimum(limit / (power + TINY), 1)[..., None]
    return steps


@functools.cache
def _high_pass_matrix() -> np.ndarray:
    """A Butterworth high-pass as one product: [steps; state] -> [samples; next state].

    Taking steps is one of the filter's zeros at z = 1. The rest is a sum of one-pole filters, whose
    states stay well scaled in float32, as those of a direct form do not.
    """
    order, count = HIGH_PASS_ORDER, SLOTS_PER_BLOCK
    analogue = np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    analogue *= np.tan(np.pi * HIGH_PASS_HZ / SLOT_RATE_HZ)
    poles = (1 + analogue) / (1 - analogue)
    others = np.prod(poles[:, None] - poles + np.eye(order), 1)
    residues = np.prod((1 + poles) / 2) * (poles - 1) ** (order - 1) / others

    state = np.eye(order, count + order, count, dtype=complex)
    outputs = []
    for step in np.eye(count, count + order):
        state = poles[:, None] * state + step
        outputs.append(residues @ state)
    # The states come in conjugate pairs, so their sums and differences are real.
    basis = np.eye(count + order, dtype=complex)
    basis[count:, count:] = (1 + 1j) * np.eye(order) + (1 - 1j) * np.eye(order)[::-1]
    return (basis @ np.vstack([*outputs, state]) @ np.linalg.inv(basis)).real.astype(np.float32)
