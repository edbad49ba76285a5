"""Amplitude rows: each link's mean amplitude per 80 ms, which presence and location work from."""

from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT

ROW_S = 0.08
ROWS_PER_BLOCK = round(BLOCK_S / ROW_S)
ROW_VALUES = ANTENNAS * SUBCARRIERS
_ROW_NUMBERS = np.arange(ROWS_PER_BLOCK)[:, None]


@dataclass(frozen=True, eq=False)
class Rows:
    """One block's rows. A row averages the first stream of the packets of its commonest shape."""

    end_s: float
    amplitude: np.ndarray  # float32 [links, rows, 90], by antenna, in sqrt(mW); 0 where absent
    shape: np.ndarray  # uint8 [links, rows]: NO_SHAPE where the row has no packet
    counts: np.ndarray  # int [links, rows]: packets averaged
    second_stream: np.ndarray | None = None  # like `amplitude`, where any packet has one


def amplitude_rows(block: Block) -> Rows:
    links, packets = block.shape.shape
    row = np.minimum((block.offset_s / np.float32(ROW_S)).astype(int), ROWS_PER_BLOCK - 1)
    slots = (np.arange(links)[:, None] * ROWS_PER_BLOCK + row) * SHAPE_COUNT + block.shape
    tally = np.bincount(slots.ravel(), minlength=links * ROWS_PER_BLOCK * SHAPE_COUNT)
    votes = tally.reshape(links, ROWS_PER_BLOCK, SHAPE_COUNT)
    votes[..., NO_SHAPE] = 0
    shape, counts = votes.argmax(2).astype(np.uint8), votes.max(2)

    member = (row[:, None] == _ROW_NUMBERS) & (block.shape[:, None] == shape[..., None])
    weights = member * block.gain[:, None] / np.maximum(counts, 1, dtype=np.float32)[..., None]
    streams = [
        weights @ np.abs(block.csi[:, :, stream]).reshape(links, packets, ROW_VALUES)
        for stream in range(min(block.csi.shape[2], 2))
    ]
    return Rows(block.end_s, streams[0], shape, counts, *streams[1:])


def to_db(amplitude: np.ndarray) -> np.ndarray:
    """Amplitudes in dB, and NaN where they are 0."""
    return 20 * np.log10(np.where(amplitude > 0, amplitude, np.nan))
