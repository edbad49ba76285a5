"""What makes a measured spectrum differ from a bare one, cheaply enough for every draw.

A velocity profile is a fit, and spreads a gesture's power more widely than a card measures it. It
also adds powers where real echoes add amplitudes, which gives a measured spectrum its speckle.
"""

import functools

import numpy as np
import torch
from torch import Tensor

from stirwave.features.bands import BANDS, BandStream
from stirwave.features.directions import SLOTS_PER_BLOCK
from stirwave.features.echoes import Echoes

_CONTRASTS = 1.3, 2.8
_WALL_LOG_POWER = -3.0
_SERIES, _BLOCKS = 64, 32


def narrow(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """Sharpens [frames, links, bands] round its peaks, which stay at about 1."""
    shape = frames / (frames.max(2, keepdims=True) + np.float32(1e-12))
    return np.where(shape > 1e-4, shape, 0) ** np.float32(rng.uniform(*_CONTRASTS))


def add_wall_echoes(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """By way of a wall, a link sees motion from elsewhere: as another link does, or mirrored."""
    links = frames.shape[1]
    other = frames[:, rng.integers(links, size=links), :: 1 if rng.random() < 0.5 else -1]
    gain = np.exp(rng.normal(_WALL_LOG_POWER, 1, links)) * frames.any((0, 2))  # 0: a missing link
    return frames + other * gain[:, None].astype(np.float32)


def speckle(rng: np.random.Generator, frames: int, links: int) -> Tensor:
    """[frames, links, bands], at least -1 and about 0: how far one echo strays from its mean."""
    bank = _speckle_bank()
    rows = (np.arange(frames)[:, None] + rng.integers(len(bank), size=links)) % len(bank)
    return bank.index_select(0, torch.from_numpy(rows.ravel())).view(frames, links, BANDS)


@functools.cache
def _speckle_bank() -> Tensor:
    """White noise through the live front end, whose window sets the grain in time and frequency."""
    rng, stream, blocks = np.random.default_rng(0), BandStream(_SERIES), []
    heard = np.ones((_SERIES, SLOTS_PER_BLOCK), bool)
    for _ in range(2 + _BLOCKS):  # two fill the window
        noise = rng.standard_normal((*heard.shape, 2), np.float32).view(np.complex64)
        blocks.append(stream.step(Echoes(0, noise, noise, noise, heard))[1])
    power = np.concatenate(blocks[2:], 1).reshape(-1, BANDS)
    return torch.from_numpy(power / power.mean() - 1)
