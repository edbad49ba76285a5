"""Gathers records into batches, and keeps each batch until the daemon has it.

When memory runs out, the oldest batch that was never sent goes. A batch that was sent once stays
until it is acknowledged, since it may have arrived: that is what makes `dropped` exact.
"""

from __future__ import annotations

import struct
from collections import Counter, deque
from dataclasses import dataclass, field

from stirwave_collector import wire

NEVER_US = 1 << 62
MAX_IN_FLIGHT = 32
SHORT_HOLD_US = 20_000
LONG_HOLD_US = 200_000
# However often the daemon asks, one sender's batches stay this far apart.
_LEAST_SPACING_US = 4_000
_BATCH_OVERHEAD_BYTES = 500


@dataclass
class _Gathering:
    """One sender's records that are not in a batch yet."""

    records: list[bytes] = field(default_factory=list)
    host_us: list[int] = field(default_factory=list)
    counters: list[int] = field(default_factory=list)
    batched: int = 0
    due_us: int = NEVER_US
    send_by_us: int = NEVER_US
    closed_us: int = -NEVER_US


class Backlog:
    def __init__(self, collector: str, run: int, limit_bytes: int) -> None:
        self.collector = collector
        self.run = run
        self.counters = wire.Counters()
        self.dropped_by_sender: Counter[str] = Counter()
        self.due_us = NEVER_US  # when `close_due` next has work
        self._limit_bytes = limit_bytes
        self._bytes = 0
        self._hold_us = LONG_HOLD_US
        self._send_by_us = NEVER_US
        self._sequence = 0
        self._senders: dict[str, _Gathering] = {}
        self._waiting: deque[wire.Batch] = deque()
        self._sent: deque[wire.Batch] = deque()
        self._sent_on_connection = 0

    @property
    def fullness(self) -> float:
        return self._bytes / self._limit_bytes

    @property
    def wanted_us(self) -> int:
        """The host time from which the daemon waits for a record."""
        return min((each.send_by_us for each in self._senders.values()), default=NEVER_US)

    def read_by_sender(self) -> dict[str, int]:
        return {name: each.batched + len(each.records) for name, each in self._senders.items()}

    def add(self, record: bytes, host_us: int, sender: str, counter: int | None) -> None:
        gathering = self._senders.get(sender)
        if gathering is None:
            if len(self._senders) >= wire.MAX_SENDERS:
                sender, counter = wire.UNKNOWN_SENDER, None
            gathering = self._senders.setdefault(sender, _Gathering(send_by_us=self._send_by_us))
        # A batch has a counter for every record or for none.
        if gathering.records and (counter is None) == bool(gathering.counters):
            self._close(sender, host_us)
        gathering.records.append(record)
        gathering.host_us.append(host_us)
        if counter is not None:
            gathering.counters.append(counter)
        self.counters.read += 1
        self.counters.held += 1
        if len(gathering.records) == wire.MAX_BATCH_RECORDS:
            self._close(sender, host_us)
            self.due_us = host_us
        elif host_us >= gathering.send_by_us or gathering.due_us == NEVER_US:
            self._schedule(gathering)

    def close_due(self, now_us: int) -> None:
        self.due_us = NEVER_US
        for sender, gathering in self._senders.items():
            if gathering.records and gathering.due_us <= now_us:
                self._close(sender, now_us)
            self.due_us = min(self.due_us, gathering.due_us)

    def next_to_send(self) -> wire.Batch | None:
        """Oldest first, and none while `MAX_IN_FLIGHT` await their acknowledgement."""
        if self._sent_on_connection == len(self._sent):
            if not self._waiting or len(self._sent) == MAX_IN_FLIGHT:
                return None
            self._sent.append(self._waiting.popleft())
        self._sent_on_connection += 1
        return self._sent[self._sent_on_connection - 1]

    def acknowledge(self, ack: wire.Ack) -> None:
        while self._sent and self._sent[0].sequence <= ack.sequence:
            self.counters.acknowledged += self._release(self._sent.popleft())
            self._sent_on_connection = max(0, self._sent_on_connection - 1)
        self._hold_us = LONG_HOLD_US if ack.send_by_us else SHORT_HOLD_US
        self._send_by_us = ack.send_by_us or NEVER_US
        for gathering in self._senders.values():
            gathering.send_by_us = self._send_by_us
            if gathering.records:
                self._schedule(gathering)

    def rewind(self) -> None:
        """The connection is gone, and with it whatever was on the way."""
        self._sent_on_connection = 0
        self._hold_us = LONG_HOLD_US

    def _schedule(self, gathering: _Gathering) -> None:
        if gathering.host_us[-1] >= gathering.send_by_us:
            gathering.send_by_us = NEVER_US
            due_us = gathering.closed_us + _LEAST_SPACING_US
        else:
            # On a slow link, the record that the daemon asked for may be long in coming.
            due_us = min(gathering.host_us[0] + self._hold_us, gathering.send_by_us + SHORT_HOLD_US)
        gathering.due_us = min(gathering.due_us, due_us)
        self.due_us = min(self.due_us, due_us)

    def _close(self, sender: str, now_us: int) -> None:
        gathering = self._senders[sender]
        self._sequence += 1
        batch = wire.Batch(
            self.collector,
            self.run,
            self._sequence,
            sender,
            gathering.batched,
            b"".join(gathering.records),
            struct.pack(f"<{len(gathering.host_us)}q", *gathering.host_us),
            struct.pack(f"<{len(gathering.counters)}I", *gathering.counters),
        )
        gathering.records, gathering.host_us, gathering.counters = [], [], []
        gathering.batched += len(batch)
        gathering.due_us, gathering.closed_us = NEVER_US, now_us
        self._waiting.append(batch)
        self._bytes += _size(batch)
        while self._bytes > self._limit_bytes and len(self._waiting) > 1:
            oldest = self._waiting.popleft()
            self.counters.dropped += self._release(oldest)
            self.dropped_by_sender[oldest.sender] += len(oldest)

    def _release(self, batch: wire.Batch) -> int:
        self._bytes -= _size(batch)
        self.counters.held -= len(batch)
        return len(batch)


def _size(batch: wire.Batch) -> int:
    return len(batch.records) + len(batch.host_us) + len(batch.counters) + _BATCH_OVERHEAD_BYTES
