"""A packet's shape: its streams, antennas and channel width, packed into one small integer.

Packets of different shapes measure different channels, so features never mix them.
"""

from dataclasses import dataclass

import numpy as np

from stirwave.csi.records import ANTENNAS, WIDE_RATE_FLAG

NO_SHAPE = 0
SHAPE_COUNT = 128
ABSENT_ROW = 1 << 40  # past the end of any array
_ANTENNA_SHIFT, _WIDE_SHIFT, _UNORDERED_SHIFT = 2, 5, 6


@dataclass(frozen=True)
class Shape:
    streams: int
    antennas: tuple[int, ...]
    width_mhz: int
    ordered: bool  # False where the record's permutation is invalid and rows keep their raw order

    @classmethod
    def from_key(cls, key: int) -> "Shape":
        antennas = tuple(a for a in range(ANTENNAS) if key >> (_ANTENNA_SHIFT + a) & 1)
        width_mhz = 40 if key >> _WIDE_SHIFT & 1 else 20
        return cls(int(key) & 3, antennas, width_mhz, not key >> _UNORDERED_SHIFT & 1)

    def __str__(self) -> str:
        names = "".join("ABC"[antenna] for antenna in self.antennas) if self.ordered else "?"
        return f"{self.streams}x{len(self.antennas)} {names} {self.width_mhz} MHz"


def _antenna_tables() -> tuple[np.ndarray, np.ndarray]:
    """By row count and permutation byte: the way to each raw row, and the key's antenna bits."""
    source_rows = np.full((ANTENNAS + 1, 64, ANTENNAS), ABSENT_ROW)
    key_bits = np.zeros((ANTENNAS + 1, 64), np.uint8)
    for rows, order in np.ndindex(key_bits.shape):
        antennas = [order >> 2 * row & 3 for row in range(rows)]
        if len(set(antennas) - {3}) < rows:
            antennas = list(range(rows))
            key_bits[rows, order] = 1 << _UNORDERED_SHIFT
        source_rows[rows, order, antennas] = range(rows)
        key_bits[rows, order] |= sum(1 << (_ANTENNA_SHIFT + antenna) for antenna in antennas)
    return source_rows.reshape(-1, ANTENNAS) - np.arange(ANTENNAS), key_bits.ravel()


_SHIFTS, _KEY_BITS = _antenna_tables()
_ROW_SHIFTS = {streams: np.tile(_SHIFTS, streams) for streams in (1, 2, 3)}


def _table_index(header: np.ndarray) -> np.ndarray:
    return header["rx_antennas"] << 6 | header["antenna_order"] & 63


def row_shifts(header: np.ndarray, streams: int) -> np.ndarray:
    """From each antenna's place to its raw row, or to ABSENT_ROW: [packets, streams * 3]."""
    return _ROW_SHIFTS[streams].take(_table_index(header), axis=0)


def shape_keys(header: np.ndarray) -> np.ndarray:
    """uint8 [packets]. `Shape.from_key` explains one."""
    wide = (header["rate"] & WIDE_RATE_FLAG).astype(bool).view(np.uint8)
    return _KEY_BITS.take(_table_index(header)) | header["tx_streams"] | wide << _WIDE_SHIFT
