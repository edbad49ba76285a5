"""Unpacks and scales stacked records, all packets at once."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from stirwave.csi.records import (
    ANTENNAS,
    RSSI_OFFSET_DB,
    SUBCARRIERS,
    UNKNOWN_NOISE_DBM,
    headers,
    value_bits,
)
from stirwave.csi.shape import row_shifts
from stirwave_collector.framing import HEADER_BYTES, matrix_bytes

_SIZES = [rx_antennas << 2 | tx_streams for rx_antennas in (1, 2, 3) for tx_streams in (1, 2, 3)]
_ASSUMED_NOISE_DBM = -92
# The CSI Tool takes 4.5 dB for three streams, not 10 log10(3).
_STREAM_FACTOR = np.array([0, 1, 2, 10**0.45])
_LINEAR = 10 ** (np.arange(256) / 10)
_RSSI_LINEAR = np.r_[0, _LINEAR[1:]]  # an RSSI of 0 marks an unused antenna
_AGC_FACTOR = 1 / (_LINEAR * _LINEAR[RSSI_OFFSET_DB])

# glibc hands freed memory back to the kernel until it has seen a block this large freed. Without
# this, every block's arrays are paged in afresh.
np.empty(8 << 20, np.uint8)


def unpack(rows: np.ndarray) -> np.ndarray:
    """The card's own values in antenna order: complex64 [packets, streams, antennas, subcarriers].

    Absent streams and antennas are zero, and so is a row of padding.
    """
    header = headers(rows)
    sizes = header["rx_antennas"] << 2 | header["tx_streams"]
    size_bytes = sizes.tobytes()
    present = [size for size in _SIZES if size in size_bytes]
    streams = max((size & 3 for size in present), default=1)
    # One spare row of zeros at the end serves every absent antenna.
    raw = np.zeros((len(rows) * streams * ANTENNAS + 1, SUBCARRIERS), np.uint16)
    by_packet = raw[:-1].reshape(len(rows), streams, ANTENNAS, SUBCARRIERS)
    for size in present:
        rx_antennas, tx_streams = divmod(size, 4)
        # Padding unpacks to zeros in any shape, so a single shape needs no selection.
        chosen = slice(None) if len(present) == 1 else np.flatnonzero(sizes == size)
        values = _read_values(rows[chosen], rx_antennas, tx_streams)
        places = itertools.product(range(rx_antennas), range(tx_streams))
        for (row, stream), value in zip(places, values, strict=False):
            by_packet[chosen, stream, row] = value
    source = row_shifts(header, streams).ravel() + np.arange(len(raw) - 1)
    ordered = raw.take(source, axis=0, mode="clip").reshape(by_packet.shape)
    return ordered.view(np.int8).astype(np.float32).view(np.complex64)


def _read_values(rows: np.ndarray, rx_antennas: int, tx_streams: int) -> Iterator[np.ndarray]:
    """uint16 [packets, subcarriers] for each value of a subcarrier, in the record's order.

    Values start at any bit, so a 64-bit word read from the byte before holds three whole ones.
    """
    count, width = rows.shape
    words_at = np.ndarray((width - 7, count), "<u8", np.ascontiguousarray(rows), strides=(1, width))
    for first_bytes, shifts in _word_starts(rx_antennas, tx_streams):
        words = words_at[first_bytes]
        words >>= shifts
        yield from words.view("<u2").reshape(SUBCARRIERS, count, 4).T[:3]


@functools.cache
def _word_starts(rx_antennas: int, tx_streams: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each three values: each subcarrier's first byte, and the shift from there in bits."""
    words = np.arange(0, rx_antennas * tx_streams, 3)[:, None]
    bits = value_bits(rx_antennas, tx_streams)[0, 0] + 16 * words
    # The last word starts early, so that it stays inside the record.
    first_bytes = np.minimum(bits >> 3, HEADER_BYTES + matrix_bytes(rx_antennas, tx_streams) - 8)
    shifts = (bits - 8 * first_bytes).astype(np.uint64)[..., None]
    return list(zip(first_bytes, shifts, strict=True))


def rss_mw(header: np.ndarray) -> np.ndarray:
    """Total received power, [packets]."""
    a, b, c = map(_RSSI_LINEAR.take, header["rssi_db"].T)
    return (a + b + c) * _AGC_FACTOR.take(header["agc_db"])


def power_scale(csi: np.ndarray, rss: np.ndarray) -> np.ndarray:
    """Milliwatts per squared card unit, [packets]: it undoes the gain control. 0 where unknown."""
    values = csi.reshape(len(csi), math.prod(csi.shape[1:])).view(np.float32)
    power = np.vecdot(values, values)
    power[power == 0] = np.inf
    return rss * SUBCARRIERS / power


def snr_gain(csi: np.ndarray, header: np.ndarray) -> np.ndarray:
    """Each packet's factor in the CSI Tool's get_scaled_csi, which gives sqrt(SNR): [packets]."""
    scale = power_scale(csi, rss_mw(header))
    noise_dbm = np.where(
        header["noise_dbm"] == UNKNOWN_NOISE_DBM, _ASSUMED_NOISE_DBM, header["noise_dbm"]
    )
    thermal = np.exp(noise_dbm * (np.log(10) / 10))
    quantisation = scale * (header["rx_antennas"] * header["tx_streams"])
    power = _STREAM_FACTOR.take(header["tx_streams"]) * scale / (thermal + quantisation)
    return np.sqrt(power).astype(np.float32)
