"""One run of a collector, from its start to its stop, and which of its records have arrived.

A run numbers each sender's records, and batches arrive in order. So a gap in the numbers is exactly
what its backlog dropped, and what it read past the last number is still with it.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stirwave.ingest.offset import ClockOffset, refine
from stirwave_collector import wire

_DRIVER_COUNTER = struct.Struct("<7xH")
_DRIVER_WRAP = 1 << 16
_INJECTOR_WRAP = 1 << 32


@dataclass
class Stream:
    """The records of one sender."""

    next_index: int
    link: int | None = None  # the link that its last batch went to
    dropped: int = 0
    activity: float = 0.0  # records of late: the count halves each second
    injected: int | None = None  # the injector's counter in the last record

    def count_unheard(self, batch: wire.Batch, dropped: int) -> int:
        """The packets up to the batch's last that the injector sent and the host never read."""
        counters = batch.counters
        if not counters:
            return 0
        first, last = (int.from_bytes(part, "little") for part in (counters[:4], counters[-4:]))
        before = first - 1 - dropped if self.injected is None else self.injected
        self.injected = last
        sent = (last - before) % _INJECTOR_WRAP
        return max(0, sent - dropped - len(batch)) if sent < _INJECTOR_WRAP // 2 else 0


class Mark(NamedTuple):
    """One record of a run."""

    number: int  # among those of all senders
    driver_counter: int
    t_us: int


@dataclass
class Run:
    heartbeat: wire.Heartbeat  # the latest
    route: bytes
    heard_us: int
    sequence: int = 0
    offset: ClockOffset | None = None
    round_trip_us: int | None = None
    wall_offset_us: int = 0  # the host's wall clock minus the daemon's clock
    streams: dict[str, Stream] = field(default_factory=dict)
    first: Mark | None = None
    last: Mark | None = None

    def __post_init__(self) -> None:
        self.id = self.heartbeat.run
        self._stepped_us = self._accounted = 0
        self._is_from_start = self.heartbeat.counters.acknowledged == 0

    def hear(self, heartbeat: wire.Heartbeat, now_us: int) -> None:
        self.heartbeat = heartbeat
        trip = heartbeat.round_trip
        if trip and trip.daemon_sent_us > self._stepped_us:
            self.offset, self.round_trip_us = refine(self.offset, trip), trip.delay_us
        sent_us = heartbeat.sent_us + self.offset.offset_us if self.offset else now_us
        self.wall_offset_us = heartbeat.unix_us - sent_us

    def follow_step(self, step_us: int) -> None:
        """The daemon's clock has stepped forward. A trip timed before that is no longer true."""
        self.heard_us += step_us
        self._stepped_us = self.heard_us
        if known := self.offset:
            self.offset = ClockOffset(
                known.lowest_us + step_us, known.highest_us + step_us, known.measured_us
            )

    def admit(self, batch: wire.Batch) -> tuple[Stream, int]:
        """The stream of a batch that is new, and how many more of its records are known dropped."""
        self.sequence, count = batch.sequence, len(batch)
        if (stream := self.streams.get(batch.sender)) is None:
            # What an earlier daemon acknowledged is not this one's to count.
            stream = self.streams[batch.sender] = Stream(0 if self._is_from_start else batch.first)
        before = stream.dropped
        stream.dropped += max(0, batch.first - stream.next_index)
        stream.next_index = batch.first + count
        stream.activity += count
        if self.held(batch.sender) == 0:  # drops from before this daemon leave no gap to see
            reported = self.heartbeat.dropped_by_sender.get(batch.sender, 0)
            stream.dropped = max(stream.dropped, reported)
        self._accounted += stream.dropped - before + count
        return stream, stream.dropped - before

    def held(self, sender: str) -> int:
        read = self.heartbeat.read_by_sender.get(sender, 0)
        return max(0, read - self.streams[sender].next_index)

    def mark(
        self, batch: wire.Batch, records: Sequence[bytes], first_us: int, last_us: int
    ) -> None:
        """`records` open `batch`, which was admitted last. Senders' batches overlap in time."""
        number = self._accounted - len(batch)
        self.first = self.first or _mark(number, records[0], first_us)
        if self.last is None or last_us >= self.last.t_us:
            self.last = _mark(number + len(records) - 1, records[-1], last_us)


def _mark(number: int, record: bytes, t_us: int) -> Mark:
    return Mark(number, _DRIVER_COUNTER.unpack_from(record)[0], t_us)


def missed_between(old: Run, new: Run) -> int:
    """The records that the driver counted between two runs, and that neither is known to have read.

    The driver's counter wraps within a minute and starts again with the driver, so it is believed
    only where it roughly agrees with the old run's rate. All senders of a host share it.
    """
    if not (old.first and old.last and new.first):
        return 0
    rate = (old.last.number - old.first.number) / max(1, old.last.t_us - old.first.t_us)
    expected = rate * (new.first.t_us - old.last.t_us)
    gap = (new.first.driver_counter - old.last.driver_counter - 1) % _DRIVER_WRAP
    gap += _DRIVER_WRAP * max(0, round((expected - gap) / _DRIVER_WRAP))
    if gap > 1.5 * expected + 100:
        return 0
    read_before = max(new.first.number, new.heartbeat.counters.dropped)
    return max(0, gap - sum(map(old.held, old.streams)) - read_before)
