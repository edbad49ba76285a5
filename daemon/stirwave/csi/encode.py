"""Packs CSI into the card's record format, for the simulator and the tests."""

import numpy as np
from numpy.typing import ArrayLike

from stirwave.csi.records import ANTENNAS, HEADER, UNKNOWN_NOISE_DBM, headers, value_bits
from stirwave_collector.framing import CSI_CODE, HEADER_BYTES, matrix_bytes


def encode(
    csi: np.ndarray,
    timestamp_us: ArrayLike,
    counter: ArrayLike,
    *,
    rssi_db: ArrayLike = (38, 38, 38),
    agc_db: ArrayLike = 38,
    noise_dbm: ArrayLike = UNKNOWN_NOISE_DBM,
    antenna_order: ArrayLike = (0, 1, 2),
    rate: ArrayLike = 0x0101,
) -> np.ndarray:
    """Framed records of one shape, uint8 [packets, bytes]. Its `tobytes()` is a log.

    `csi` is complex [packets, streams, rows, subcarriers], in raw row order, and is rounded and
    clipped to 8 bits. Raw row r belongs to antenna `antenna_order[..., r]`.
    Times and counters wrap.
    """
    packets, tx_streams, rx_antennas, _ = csi.shape
    size = matrix_bytes(rx_antennas, tx_streams)
    parts = np.ascontiguousarray(csi, np.complex64).view(np.float32)
    values = np.rint(parts).clip(-128, 127).astype(np.int8).view("<u2")
    bits = value_bits(rx_antennas, tx_streams).ravel()

    # Bytes lead while packing, so that each step moves whole rows.
    shifted = values.reshape(packets, len(bits)).T.astype(np.uint32, order="C")
    shifted <<= (bits & 7).astype(np.uint32)[:, None]
    packed = np.zeros((HEADER_BYTES + size, packets), np.uint8)
    for byte in range(3):
        packed[(bits >> 3) + byte] |= (shifted >> 8 * byte).astype(np.uint8)
    rows = np.ascontiguousarray(packed.T)

    fields = {
        "length": HEADER_BYTES - 2 + size,
        "code": CSI_CODE,
        "timestamp_us": timestamp_us,
        "counter": counter,
        "rx_antennas": rx_antennas,
        "tx_streams": tx_streams,
        "rssi_db": rssi_db,
        "noise_dbm": noise_dbm,
        "agc_db": agc_db,
        "antenna_order": np.asarray(antenna_order) @ 4 ** np.arange(ANTENNAS),
        "matrix_bytes": size,
        "rate": rate,
    }
    header = headers(rows)
    for name, value in fields.items():
        header[name] = np.asarray(value, np.int64).astype(HEADER[name].base)
    return rows
