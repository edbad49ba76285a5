"""Unpacks and scales stacked records, all packets at once."""

import numpy as np

from stirwave.csi.records import (
    ANTENNAS,
    RSSI_OFFSET_DB,
    SUBCARRIERS,
    UNKNOWN_NOISE_DBM,
    headers,
    value_bits,
)
from stirwave.csi.shape import source_rows

_ASSUMED_NOISE_DBM = -92
# The CSI Tool takes 4.5 dB for three streams, not 10 log10(3).
_STREAM_FACTOR = np.array([0, 1, 2, 10**0.45])
_LINEAR = 10 ** (np.arange(256) / 10)
_RSSI_LINEAR = np.r_[0, _LINEAR[1:]]  # an RSSI of 0 marks an unused antenna


def unpack(rows: np.ndarray) -> np.ndarray:
    """The card's own values in antenna order: complex64 [packets, streams, antennas, subcarriers].

    Absent streams and antennas are zero, and so is a row of padding.
    """
    header = headers(rows)
    sizes = header["rx_antennas"] << 2 | header["tx_streams"]
    streams = int(header["tx_streams"].max(initial=1))
    # One spare row of zeros at the end serves every absent antenna.
    raw = np.zeros((len(rows) * streams * ANTENNAS + 1, SUBCARRIERS), np.uint16)
    by_packet = raw[:-1].reshape(len(rows), streams, ANTENNAS, SUBCARRIERS)
    present = np.flatnonzero(np.bincount(sizes)[1:]) + 1
    for size in present.tolist():
        rx_antennas, tx_streams = divmod(size, 4)
        # Padding unpacks to zeros in any shape, so a single shape needs no selection.
        chosen = slice(None) if len(present) == 1 else np.flatnonzero(sizes == size)
        by_packet[chosen, :tx_streams, :rx_antennas] = _read_values(
            rows[chosen], value_bits(rx_antennas, tx_streams)
        )
    source = source_rows(header)[:, None]
    first_rows = np.arange(0, len(raw) - 1, ANTENNAS).reshape(len(rows), streams, 1)
    ordered = raw.take(np.where(source < 0, len(raw) - 1, first_rows + source), axis=0)
    return ordered.view(np.int8).astype(np.float32).view(np.complex64)


def _read_values(rows: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """The low 16 bits of the result hold the value that starts at each of `bits`."""
    count, width = rows.shape
    words = np.ndarray((count, width - 3), "<u4", rows, strides=(width, 1))[:, bits >> 3]
    words >>= (bits & 7).astype(np.uint32)
    return words


def rss_mw(header: np.ndarray) -> np.ndarray:
    """Total received power, [packets]."""
    rssi = _RSSI_LINEAR.take(header["rssi_db"]) @ np.ones(ANTENNAS)
    return rssi / (_LINEAR.take(header["agc_db"]) * _LINEAR[RSSI_OFFSET_DB])


def power_scale(csi: np.ndarray, rss: np.ndarray) -> np.ndarray:
    """Milliwatts per squared card unit, [packets]: it undoes the gain control. 0 where unknown."""
    values = csi.reshape(len(csi), np.prod(csi.shape[1:], dtype=int)).view(np.float32)
    power = np.vecdot(values, values)
    return np.divide(rss * SUBCARRIERS, power, out=np.zeros(len(csi)), where=power > 0)


def scale_to_snr(csi: np.ndarray, header: np.ndarray) -> np.ndarray:
    """Scales unpacked values in place as the CSI Tool's get_scaled_csi does, to sqrt(SNR)."""
    scale = power_scale(csi, rss_mw(header))
    noise_dbm = np.where(
        header["noise_dbm"] == UNKNOWN_NOISE_DBM, _ASSUMED_NOISE_DBM, header["noise_dbm"]
    )
    thermal = np.exp(noise_dbm * (np.log(10) / 10))
    quantisation = scale * (header["rx_antennas"] * header["tx_streams"])
    factor = np.sqrt(_STREAM_FACTOR.take(header["tx_streams"]) * scale / (thermal + quantisation))
    parts = csi.view(np.float32)
    parts *= factor.astype(np.float32)[:, None, None, None]
    return csi
