"""A packet's shape: its streams, antennas and channel width, packed into one small integer.

Packets of different shapes measure different channels, so features never mix them.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from stirwave.csi.records import ANTENNAS, WIDE_RATE_FLAG

NO_SHAPE = 0
SHAPE_COUNT = 128
ABSENT = 1 << 40  # past the end of any array
_ANTENNA_SHIFT, _WIDE_SHIFT, _UNORDERED_SHIFT = 2, 5, 6


@dataclass(frozen=True)
class Shape:
    streams: int
    antennas: tuple[int, ...]
    width_mhz: int
    ordered: bool  # False where the record's permutation is invalid and rows keep their raw order

    @classmethod
    def from_key(cls, key: int) -> Shape:
        antennas = tuple(a for a in range(ANTENNAS) if key >> (_ANTENNA_SHIFT + a) & 1)
        width_mhz = 40 if key >> _WIDE_SHIFT & 1 else 20
        return cls(int(key) & 3, antennas, width_mhz, not key >> _UNORDERED_SHIFT & 1)

    def __str__(self) -> str:
        names = "".join("ABC"[antenna] for antenna in self.antennas) if self.ordered else "?"
        return f"{self.streams}x{len(self.antennas)} {names} {self.width_mhz} MHz"


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """By layout: which of a subcarrier's values each stream and antenna takes, and the key."""
    rows = np.full((ANTENNAS + 1, 1, 64, 1, ANTENNAS), ABSENT)
    key_bits = np.zeros((ANTENNAS + 1, 1, 64), np.uint8)
    for count, order in itertools.product(range(1, ANTENNAS + 1), range(64)):
        antennas = [order >> 2 * row & 3 for row in range(count)]
        is_unordered = len(set(antennas) - {3}) < count
        antennas = list(range(count)) if is_unordered else antennas
        rows[count, 0, order, 0, antennas] = range(count)
        antenna_bits = sum(1 << (_ANTENNA_SHIFT + antenna) for antenna in antennas)
        key_bits[count, 0, order] = antenna_bits | is_unordered << _UNORDERED_SHIFT
    streams, stream = np.arange(4)[:, None, None, None], np.arange(3)[:, None]
    sources = np.where(stream < streams, rows * streams + stream, ABSENT)
    keys = key_bits | np.arange(4, dtype=np.uint8)[:, None]
    return sources.reshape(-1, 3, ANTENNAS), keys.ravel()


_SOURCES, _KEYS = _tables()
_SOURCES_BY_STREAMS = {streams: _SOURCES[:, :streams].copy() for streams in (1, 2, 3)}


def sizes(header: np.ndarray) -> np.ndarray:
    """uint8 [packets]: four times the antennas, plus the streams. It decides a record's length."""
    return header["rx_antennas"] << 2 | header["tx_streams"]


def _layouts(header: np.ndarray, size: np.ndarray) -> np.ndarray:
    return size.astype(np.intp) << 6 | header["antenna_order"] & 63


def value_sources(header: np.ndarray, size: np.ndarray, streams: int) -> np.ndarray:
    """Each value's place among a subcarrier's, or ABSENT and more: [packets, streams, antennas]."""
    return _SOURCES_BY_STREAMS[streams].take(_layouts(header, size), axis=0)


def shape_keys(header: np.ndarray) -> np.ndarray:
    """uint8 [packets]. `Shape.from_key` explains one."""
    wide = (header["rate"] & WIDE_RATE_FLAG).astype(bool).view(np.uint8)
    return _KEYS.take(_layouts(header, sizes(header))) | wide << _WIDE_SHIFT
