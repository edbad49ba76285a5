"""The layout of the CSI Tool's 0xBB record, shared by the decoder and the encoder."""

import functools
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from stirwave_collector.framing import HEADER_BYTES, Repeats, Runs

ANTENNAS = 3
SUBCARRIERS = 30
SUBCARRIER_SPACING_HZ = 312_500
SUBCARRIER_INDICES = {
    20: np.r_[-28:-1:2, -1, 1:28:2, 28],
    40: np.arange(-58, 59, 4),
}
WIDE_RATE_FLAG = 0x0800
UNKNOWN_NOISE_DBM = -127
RSSI_OFFSET_DB = 44
_SHORTEST_STACKED = 32  # records a run, below which it is quicker to copy them one by one

HEADER = np.dtype(
    [
        ("length", ">u2"),
        ("code", "u1"),
        ("timestamp_us", "<u4"),
        ("counter", "<u2"),
        ("reserved", "<u2"),
        ("rx_antennas", "u1"),
        ("tx_streams", "u1"),
        ("rssi_db", "u1", (ANTENNAS,)),
        ("noise_dbm", "i1"),
        ("agc_db", "u1"),
        ("antenna_order", "u1"),
        ("matrix_bytes", "<u2"),
        ("rate", "<u2"),
    ]
)


@functools.cache
def value_bits(rx_antennas: int, tx_streams: int) -> np.ndarray:
    """Where each 16-bit value starts in a framed record, in bits: [streams, rows, subcarriers]."""
    stream, row, subcarrier = np.ogrid[:tx_streams, :rx_antennas, :SUBCARRIERS]
    subcarrier_bits = 3 + 16 * rx_antennas * tx_streams
    return 8 * HEADER_BYTES + subcarrier * subcarrier_bits + 3 + 16 * (row * tx_streams + stream)


def stack_records(records: Sequence[bytes]) -> np.ndarray:
    """Framed records as zero-padded rows, uint8 [packets, bytes], which may be read-only."""
    if isinstance(records, Repeats) and records:
        shape, starts = (len(records), records.size), records.starts
        return np.ndarray(shape, np.uint8, records.data, starts.start, (starts.step, 1))
    if isinstance(records, Runs) and 0 < _SHORTEST_STACKED * len(records.runs) <= len(records):
        parts = [stack_records(run) for run in records.runs]
        rows = np.zeros((len(records), max(part.shape[1] for part in parts)), np.uint8)
        for part, stop in zip(parts, accumulate(map(len, parts)), strict=True):
            rows[stop - len(part) : stop, : part.shape[1]] = part
        return rows
    width = max(map(len, records), default=HEADER_BYTES)
    return np.array(list(records), f"S{width}").view(np.uint8).reshape(len(records), width)


def headers(rows: np.ndarray) -> np.ndarray:
    """A view of stacked records as `HEADER` fields, [packets]."""
    return rows[:, :HEADER_BYTES].view(HEADER)[:, 0]


def stamps(rows: np.ndarray) -> np.ndarray:
    """The field `timestamp_us` alone, which is quicker to get: uint32 [packets]."""
    return rows[:, 3:7].view("<u4")[:, 0]
