"""Turns the driver's netlink datagrams into framed CSI records with their senders.

A CSI record names no sender. With `connector_log=0x5` the driver reports each received frame just
before its CSI, but also many frames that give none. So a record takes the sender of the frame
directly before it, once, and only if the driver's counter shows that nothing between them was lost.
Where only one sender is possible, or only one has ever been named, every record is that one's.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Optional

from stirwave_collector import frames, wire
from stirwave_collector.framing import CSI_CODE, FRAME_CODE, HEADER_BYTES, matrix_bytes

SERVICE_VALUE = 1
_STOCK_INJECTOR = frames.CSI_ADDRESS.hex(":")
# After the 16-byte netlink header: idx, val, two unused words, the length, unused flags, the code.
_CONNECTOR = struct.Struct("=16xII8xH2xB")
_RECORD_START = _CONNECTOR.size - 1
# From the code on: the driver's counter, Nrx, Ntx and the length of the matrix.
_CSI = struct.Struct("<5xH2xBB6xH")
_SIZES = {
    (rx, tx, matrix_bytes(rx, tx), HEADER_BYTES - 2 + matrix_bytes(rx, tx))
    for rx in (1, 2, 3)
    for tx in (1, 2, 3)
}

# The record, its host time, its sender and the injector's counter.
Sink = Callable[[bytes, int, str, Optional[int]], None]


class Sorter:
    def __init__(self, connector_id: int, counters: wire.Counters, sink: Sink) -> None:
        self.connector_id = connector_id
        self.radio = wire.Radio()
        self._named: set[str] = set()  # two are enough to know that there are several
        self._counters = counters
        self._sink = sink
        self._frame = b""
        self._driver_count: int | None = None
        self._overflowed = False

    def accept(self, datagram: bytes, host_us: int) -> None:
        """Takes any bytes, and counts those that it cannot use."""
        frame, self._frame = self._frame, b""
        if len(datagram) < _CONNECTOR.size:
            self._counters.malformed += 1
            return
        connector_id, value, length, code = _CONNECTOR.unpack_from(datagram)
        record = datagram[_RECORD_START : _RECORD_START + length]
        if connector_id != self.connector_id or value != SERVICE_VALUE:
            self._counters.foreign += 1
        elif not length or len(record) < length:
            self._counters.malformed += 1
        elif code == CSI_CODE:
            self._accept_csi(record, frame, host_us)
        elif code == FRAME_CODE:
            self._counters.frames += 1
            self._frame = record[1:]
        else:
            self._frame = frame  # a noise record may come between a frame and its CSI

    def overflow(self) -> None:
        self._counters.overflows += 1
        self._frame = b""
        self._overflowed = True

    def _accept_csi(self, record: bytes, frame: bytes, host_us: int) -> None:
        if len(record) < _CSI.size:
            self._counters.malformed += 1
            return
        count, rx_antennas, tx_streams, size = _CSI.unpack_from(record)
        if (rx_antennas, tx_streams, size, len(record)) not in _SIZES:
            self._counters.malformed += 1
            return
        previous, self._driver_count = self._driver_count, count
        # Some drivers never advance the counter, so a step of 0 is no loss.
        if previous is not None and (step := (count - previous) & 0xFFFF) > 1:
            frame = b""
            if count == 1 and not self._overflowed:
                self._counters.driver_restarts += 1
            else:
                self._counters.lost_in_host += step - 1
            self._overflowed = False
        sender, counter = self._sender(frame)
        self._sink(len(record).to_bytes(2, "big") + record, host_us, sender, counter)

    def _sender(self, frame: bytes) -> tuple[str, int | None]:
        if self.radio.access_point:
            return self.radio.access_point, None
        sender, counter = frames.identify(frame)
        # In monitor mode only injected frames give CSI, so any other was a bystander's.
        if counter is None and self.radio.mode == "monitor" and sender != _STOCK_INJECTOR:
            sender = wire.UNKNOWN_SENDER
        if len(self._named) < 2:
            if sender:
                self._named.add(sender)
            elif self._named:
                (sender,) = self._named
        return sender, counter
