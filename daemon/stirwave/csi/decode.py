"""Unpacks and scales stacked records, all packets at once."""

import functools
import math

import numpy as np

from stirwave.csi.records import (
    ANTENNAS,
    RSSI_OFFSET_DB,
    SUBCARRIERS,
    UNKNOWN_NOISE_DBM,
    headers,
    value_bits,
)
from stirwave.csi.shape import sizes, value_sources
from stirwave_collector.framing import HEADER_BYTES, matrix_bytes

_SIZES = [rx_antennas << 2 | tx_streams for rx_antennas in (1, 2, 3) for tx_streams in (1, 2, 3)]
_ASSUMED_NOISE_DBM = -92
# The CSI Tool takes 4.5 dB for three streams, not 10 log10(3).
_STREAM_FACTOR = np.array([0, 1, 2, 10**0.45])
_LINEAR = 10 ** (np.arange(256) / 10)
_RSSI_LINEAR = np.r_[0, _LINEAR[1:]]  # an RSSI of 0 marks an unused antenna
_AGC_FACTOR = 1 / (_LINEAR * _LINEAR[RSSI_OFFSET_DB])
_NOISE_DBM = np.arange(256).astype(np.int8)
_NOISE_MW = 10 ** (np.where(_NOISE_DBM == UNKNOWN_NOISE_DBM, _ASSUMED_NOISE_DBM, _NOISE_DBM) / 10)

# glibc hands freed memory back to the kernel until it has seen a block this large freed. Without
# this, every block's arrays are paged in afresh.
np.empty(8 << 20, np.uint8)


def unpack(rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The card's own values in antenna order: complex64 [packets, streams, antennas, subcarriers].

    Absent streams and antennas are zero, and so is a row of padding. `out` may have more streams.

    The records of each size are unpacked together, in their own order of values. One gather then
    restores the order of the packets, and that of the antennas.
    """
    header = headers(rows)
    size = sizes(header)
    size_bytes = size.tobytes()
    present = [divmod(each, 4) for each in _SIZES if each in size_bytes]
    if out is None:
        streams = max((tx_streams for _, tx_streams in present), default=1)
        out = np.empty((len(rows), streams, ANTENNAS, SUBCARRIERS), np.complex64)
    raw = np.empty((out.size // SUBCARRIERS + 1, SUBCARRIERS), np.uint16)
    raw[-1] = 0  # serves all that is absent
    sources = value_sources(header, size, out.shape[1])
    firsts, start = np.zeros(len(rows), np.intp), 0
    for rx_antennas, tx_streams in present:
        # Padding unpacks to zeros in any size, so a single size needs no selection.
        chosen = slice(None) if len(present) == 1 else size == 4 * rx_antennas + tx_streams
        group, values = rows[chosen], rx_antennas * tx_streams
        stop = start + len(group) * values
        _read_values(group, rx_antennas, tx_streams, raw[start:stop])
        firsts[chosen], start = np.arange(start, stop, values), stop
    sources += firsts.repeat(out.shape[1] * ANTENNAS).reshape(sources.shape)
    np.copyto(out.view(np.float32), raw.take(sources, axis=0, mode="clip").view(np.int8))
    return out


def _read_values(rows: np.ndarray, rx_antennas: int, tx_streams: int, out: np.ndarray) -> None:
    """Fills uint16 [packets * values, subcarriers], with values in the record's order.

    Values start at any bit, so a 64-bit word read from the byte before holds three whole ones.
    """
    count, width = rows.shape
    out = out.reshape(count, -1, SUBCARRIERS)
    words_at = np.ndarray((width - 7, count), "<u8", np.ascontiguousarray(rows), strides=(1, width))
    for word, (first_bytes, shifts) in enumerate(_word_starts(rx_antennas, tx_streams)):
        words = words_at[first_bytes]
        words >>= shifts
        values = out[:, 3 * word : 3 * word + 3]
        by_packet = words.view("<u2").reshape(SUBCARRIERS, count, 4).transpose(1, 2, 0)
        values[:] = by_packet[:, : values.shape[1]]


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
    thermal = _NOISE_MW.take(header["noise_dbm"])
    quantisation = scale * (header["rx_antennas"] * header["tx_streams"])
    power = _STREAM_FACTOR.take(header["tx_streams"]) * scale / (thermal + quantisation)
    return np.sqrt(power).astype(np.float32)
