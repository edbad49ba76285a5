"""A whole log as arrays."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.csi.clock import DEFAULT_RATE_HZ, US_PER_S, LinkClock
from stirwave.csi.decode import rss_mw, scale_to_snr, unpack
from stirwave.csi.records import ANTENNAS, SUBCARRIERS, headers, stack_records
from stirwave.storage.logs import has_dead_clock, has_host_times, not_a_log, read_batches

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
    clock = LinkClock(rate_hz)
    pieces, times_us = [], []
    for records, host_us in read_batches(path, has_host_times(path)):
        if not pieces and host_us is None and not rate_hz and has_dead_clock(records):
            log.warning("%s: the card's clock is dead; `t` assumes %g Hz", path, DEFAULT_RATE_HZ)
        pieces.append(stack_records(records))
        times_us.append(clock.times(headers(pieces[-1])["timestamp_us"], host_us)[0])
    if not pieces:
        raise not_a_log(path)

    # Joining the fields as bytes keeps their byte order, and is far quicker.
    header = headers(np.concatenate([rows[:, : headers(rows).itemsize] for rows in pieces]))
    csi = np.zeros((len(header), header["tx_streams"].max(), ANTENNAS, SUBCARRIERS), np.complex64)
    start = 0
    for rows in pieces:
        values = unpack(rows)
        if scaled:
            scale_to_snr(values, headers(rows))
        csi[start : start + len(rows), : values.shape[1]] = values
        start += len(rows)
    return Log(np.concatenate(times_us) / US_PER_S, csi.transpose(0, 3, 2, 1), header)
