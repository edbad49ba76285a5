"""A whole log as arrays."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.csi.clock import DEFAULT_RATE_HZ, US_PER_S, LinkClock
from stirwave.csi.decode import rss_mw, snr_gain, unpack
from stirwave.csi.records import ANTENNAS, SUBCARRIERS, headers, stack_records
from stirwave.errors import UserError
from stirwave.layout import check_rate
from stirwave.storage.logs import has_dead_clock, has_host_times, not_a_log, read_batches
from stirwave.storage.paths import exists

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Log:
    t: np.ndarray  # float64 [packets]: stream time in seconds
    csi: np.ndarray  # complex64 [packets, 30, 3, largest stream count]; zero where absent
    header: np.ndarray  # [packets], with the fields of `stirwave.csi.records.HEADER`

    @property
    def rss_dbm(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 10 * np.log10(rss_mw(self.header))


def read_log(path: str | Path, *, scaled: bool = True, rate_hz: float | None = None) -> Log:
    """Every CSI record in file order, with antennas in the order A, B, C.

    `scaled` gives sqrt(SNR) as the CSI Tool's get_scaled_csi does, else the card's own integers.
    `rate_hz` spaces the times where the card's clock is dead.
    """
    path = Path(path)
    check_rate(rate_hz)
    if not path.is_file():
        raise UserError(f"{path} {'is not a single log' if exists(path) else 'does not exist'}")
    clock = LinkClock(rate_hz)
    csi = np.zeros((0, 0, ANTENNAS, SUBCARRIERS), np.complex64)
    header_bytes, times_us, count = [], [], 0
    for records, host_us in read_batches(path, has_host_times(path)):
        rows = stack_records(records)
        if not count and host_us is None and not rate_hz and has_dead_clock(rows):
            log.warning("%s: the card's clock is dead; `t` assumes %g Hz", path, DEFAULT_RATE_HZ)
        header = headers(rows)
        header_bytes.append(rows[:, : header.itemsize].copy())
        times_us.append(clock.times(header["timestamp_us"], host_us)[0])

        start, count, streams = count, count + len(rows), int(header["tx_streams"].max())
        if count > len(csi) or streams > csi.shape[1]:
            # Decoding straight into place saves a copy, and pages never written cost no memory.
            most = count + path.stat().st_size // (int(header["length"].min()) + 2)
            earlier = csi[:start]
            csi = np.empty((most, max(streams, csi.shape[1]), *csi.shape[2:]), np.complex64)
            csi[:start, : earlier.shape[1]], csi[:start, earlier.shape[1] :] = earlier, 0
        values = unpack(rows, csi[start:count])
        if scaled:
            parts = values.view(np.float32).reshape(len(rows), -1)
            parts *= snr_gain(values, header)[:, None]
    if not count:
        raise not_a_log(path)
    t = np.concatenate(times_us) / US_PER_S
    return Log(t, csi[:count].transpose(0, 3, 2, 1), headers(np.concatenate(header_bytes)))
