"""Streaming Doppler frequency spectra (DFS): 121 bins of 1 Hz, 100 frames a second.

A link's echoes are projected onto their principal direction, which one step of power iteration per
block follows. A frame is the published transform of that series: a Gaussian window, counted in
samples at 1000 a second, with the phase taken from its first sample. The echoes hold nothing above
100 Hz, so every fifth tap is enough. Positive frequencies mean that the path is shortening.
"""

import functools
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from stirwave.csi.block import BLOCK_S, Block
from stirwave.features.directions import GROUPS, SLOT_RATE_HZ, SLOTS_PER_BLOCK, TINY
from stirwave.features.echoes import Echoes, EchoStream, widen
from stirwave.schema import Schema

FREQUENCIES_HZ = np.arange(-60, 61)
BINS = len(FREQUENCIES_HZ)
FRAME_RATE_HZ = 100
WINDOW_RATE_HZ = 1000
MIN_WINDOW, MAX_WINDOW = 15, 1000
_HOP = SLOT_RATE_HZ // FRAME_RATE_HZ
FRAMES_PER_BLOCK = SLOTS_PER_BLOCK // _HOP


class DopplerSettings(Schema):
    window: int = Field(125, ge=MIN_WINDOW, le=MAX_WINDOW)  # in samples at 1000 a second
    memory_s: float = Field(2.0, gt=0, le=60)  # time constant of the principal direction


class DopplerStream:
    """For one segment: make a new one after a gap in the blocks."""

    def __init__(self, settings: DopplerSettings, links: Sequence[int]) -> None:
        self._echoes = EchoStream(links)
        self._transform = _transform(settings.window)
        taps = len(self._transform)
        self._windows = np.arange(0, SLOTS_PER_BLOCK, _HOP)[:, None] + np.arange(taps)
        self._kept = np.zeros((len(links), taps - 1, 0), np.complex64)
        self._pull = np.zeros((len(links), 1, 0), np.complex64)
        self._decay = np.float32(np.exp(-BLOCK_S / settings.memory_s))
        self._start_s: float | None = None

    def step(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Frame centres, and complex64 [links, frames, 121] relative to the static channel.

        Frames trail the block by half a window and 30 ms, so a segment's first block has fewer.
        """
        if self._start_s is None:
            self._start_s = block.start_s
        t, frames = self.transform(self._echoes.step(block))
        first = int(t.searchsorted(self._start_s - 1e-3))
        return np.maximum(t[first:], self._start_s), frames[:, first:]

    def transform(self, echoes: Echoes) -> tuple[np.ndarray, np.ndarray]:
        """All 16 frames of a block, for a caller that shares the echoes with other features."""
        samples = np.concatenate([widen(self._kept, echoes.samples), echoes.samples], 1)
        self._kept = samples[:, SLOTS_PER_BLOCK:]
        # History is projected afresh, so that no window sees the direction change.
        series = np.vecdot(self._follow_direction(echoes.samples), samples)
        windows = series[:, self._windows].reshape(-1, len(self._transform))
        frames = (windows @ self._transform).reshape(len(series), FRAMES_PER_BLOCK, BINS)
        centres = self._windows[:, 0] - len(self._transform) // 2
        return echoes.first_s + centres / SLOT_RATE_HZ, frames

    def _follow_direction(self, samples: np.ndarray) -> np.ndarray:
        pull = widen(self._pull, samples)
        direction = _unit(pull + np.float32(1e-9))
        self._pull = self._decay * pull + np.vecdot(samples, direction)[:, None] @ samples
        return _unit(self._pull)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors * (1 / np.sqrt(np.vecdot(vectors, vectors).real + TINY**1.5))[..., None]


@functools.cache
def _transform(window: int) -> np.ndarray:
    """complex64 [taps, 121]. A tone of amplitude 1 in every subcarrier group peaks at 1."""
    stride, centre = WINDOW_RATE_HZ // SLOT_RATE_HZ, (window - 1) / 2
    reach = int(centre // stride)
    offsets = stride * np.arange(-reach, reach + 1)
    weights = 0.005 ** ((offsets / centre) ** 2)
    turns = np.outer(offsets + centre, FREQUENCIES_HZ) / WINDOW_RATE_HZ
    weights /= weights.sum() * np.sqrt(GROUPS)
    return (weights[:, None] * np.exp(-2j * np.pi * turns)).astype(np.complex64)
