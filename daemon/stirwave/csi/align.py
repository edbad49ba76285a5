"""Puts all links on one time grid, and cuts it into blocks.

Records wait in a queue per link. Only a tick closes blocks: those that every awaited link has
passed, and those older than the lateness bound. A link that missed that bound is not awaited again
until it delivers, so a cut link holds the others up once. A long silence on all links, a clock step
or the end of input ends the segment, and the next one starts at the next record.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import BLOCK_US, Block, Packets, count_packets, decode_block
from stirwave.csi.clock import US_PER_S, LinkClock, fit_times
from stirwave.csi.records import stack_records, stamps
from stirwave.layout import MAX_RATE_HZ, Link

LATENESS_US = US_PER_S // 2
SEGMENT_GAP_US = 5 * US_PER_S
# Blocks are padded to their busiest link, so one flooding link must not set their size.
MAX_BLOCK_PACKETS = 2 * MAX_RATE_HZ * BLOCK_US // US_PER_S


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive framed CSI records of one link."""

    link: int
    records: Sequence[bytes]
    host_us: np.ndarray | None = None  # int64 [records], on a clock that all links share
    offset_us: int = 0  # added to the times of a log that was started by hand


@dataclass(frozen=True)
class SegmentEnd:
    t_us: int


@dataclass
class LinkCounts:
    """What became of a link's records. With those still queued, they add up to those received."""

    received: int = 0
    sensed: int = 0
    late: int = 0
    dropped: int = 0


class _LinkQueue:
    def __init__(self, clock: LinkClock) -> None:
        self.clock = clock
        self.counts = LinkCounts()
        self.awaited = True
        self.latest_us: int | None = None
        self._pieces: deque[Packets] = deque()

    def add(self, t_us: np.ndarray, rows: np.ndarray, closed_us: int | None) -> None:
        self.latest_us = t_us.item(-1)
        self.counts.received += len(t_us)
        if closed_us is not None and t_us.item(0) < closed_us:
            late = int(t_us.searchsorted(closed_us))
            self.counts.late += late
            t_us, rows = t_us[late:], rows[late:]
        if len(t_us):
            self._pieces.append((t_us, rows))
            self.awaited = True

    def first_us(self) -> int | None:
        return self._pieces[0][0].item(0) if self._pieces else None

    def has_passed(self, t_us: int) -> bool:
        return self.latest_us is not None and self.latest_us >= t_us

    def take_block(self, end_us: int) -> list[Packets]:
        taken = self._take(end_us, MAX_BLOCK_PACKETS)
        self.counts.sensed += (count := count_packets(taken))
        if count == MAX_BLOCK_PACKETS:
            self.drop_before(end_us)
        return taken

    def drop_before(self, end_us: int) -> None:
        self.counts.dropped += count_packets(self._take(end_us, self.counts.received))

    def _take(self, end_us: int, most: int) -> list[Packets]:
        taken: list[Packets] = []
        while self._pieces:
            t_us, rows = self._pieces[0]
            count = len(t_us) if t_us.item(-1) < end_us else int(t_us.searchsorted(end_us))
            count = min(count, most)
            if count < len(t_us):
                self._pieces[0] = t_us[count:], rows[count:]
                return [*taken, (t_us[:count], rows[:count])] if count else taken
            taken.append(self._pieces.popleft())
            most -= count
        return taken


class Aligner:
    def __init__(self, links: Sequence[Link]) -> None:
        self._queues = [_LinkQueue(LinkClock(link.rate_hz)) for link in links]
        self._breaks_us: list[int] = []
        self._start_us: int | None = None  # of the next block; None between segments
        self._closed_us: int | None = None
        self._heard_us = 0
        self._has_sensed = False  # in this segment
        self._owes_report = True  # no block has shown the links since the start, or since a drop
        self.counts = [queue.counts for queue in self._queues]

    @property
    def block_end_us(self) -> int | None:
        """When the open block ends. None between segments."""
        return None if self._start_us is None else self._start_us + BLOCK_US

    def latest_us(self, link: int) -> int | None:
        """The stream time of the link's newest record."""
        return self._queues[link].latest_us

    def add(self, *batches: Batch) -> None:
        """Batches with host times cost less together than one by one."""
        batches = tuple(batch for batch in batches if batch.records)
        rows = [stack_records(batch.records) for batch in batches]
        host_us = [batch.host_us for batch in batches if batch.host_us is not None]
        if host_us and len(host_us) == len(batches):
            clocks = [self._queues[batch.link].clock for batch in batches]
            times_us = fit_times(clocks, [*map(stamps, rows)], host_us)
        else:
            times_us = [*map(self._times, batches, rows, strict=True)]
        for batch, t_us, records in zip(batches, times_us, rows, strict=True):
            shifted_us = t_us + batch.offset_us if batch.offset_us else t_us
            self._queues[batch.link].add(shifted_us, records, self._closed_us)

    def advance(self, now_us: int) -> Iterator[Block | SegmentEnd]:
        """Closes the blocks that are due at `now_us`."""
        while (start_us := self._next_start_us(now_us)) is not None:
            end_us = start_us + BLOCK_US
            if end_us > now_us:
                return
            passed = [queue.has_passed(end_us) for queue in self._queues if queue.awaited]
            if not (passed and all(passed)):
                if end_us > now_us - LATENESS_US:
                    return
                for queue in self._queues:
                    queue.awaited = queue.has_passed(start_us)
            yield from self._close(start_us)

    def finish(self) -> Iterator[Block | SegmentEnd]:
        """Closes all that is queued, at the end of input."""
        while (first_us := self.first_queued_us()) is not None:
            yield from self._close(self._next_start_us(first_us) or 0)
        yield from self._end_segment()

    def drop_before(self, t_us: int) -> Iterator[SegmentEnd]:
        """Gives up the records before `t_us`, for a daemon that has fallen behind."""
        for queue in self._queues:
            queue.drop_before(t_us)
        yield from self._end_segment()
        self._closed_us = max(t_us, self._closed_us or t_us)
        self._owes_report = True

    def first_queued_us(self) -> int | None:
        firsts = (queue.first_us() for queue in self._queues)
        return min((t_us for t_us in firsts if t_us is not None), default=None)

    def _times(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        t_us, breaks_us = self._queues[batch.link].clock.times(stamps(rows), batch.host_us)
        if len(breaks_us):
            self._breaks_us = sorted(self._breaks_us + (breaks_us + batch.offset_us).tolist())
        return t_us

    def _next_start_us(self, now_us: int) -> int | None:
        """Until it has sensed a record, a segment's grid moves to the first one of any link."""
        if self._start_us is not None and self._has_sensed:
            return self._start_us
        first_us = self.first_queued_us()
        if first_us is not None and first_us <= now_us:
            self._start_at(first_us)
        elif self._owes_report and now_us >= (self._closed_us or 0):
            self._start_at(now_us)  # with no record, one segment still runs to report the silence
        return self._start_us

    def _start_at(self, t_us: int) -> None:
        if self._start_us is None:
            earliest_us = t_us - LATENESS_US
            self._closed_us = max(earliest_us, self._closed_us or earliest_us)
        self._start_us = self._heard_us = t_us
        self._owes_report = self._has_sensed = False

    def _end_segment(self) -> Iterator[SegmentEnd]:
        if self._start_us is not None:
            end_us, self._start_us = self._start_us, None
            yield SegmentEnd(end_us)

    def _close(self, start_us: int) -> Iterator[Block | SegmentEnd]:
        while self._breaks_us and self._breaks_us[0] <= start_us:
            del self._breaks_us[0]
        end_us = start_us + BLOCK_US
        stepped = bool(self._breaks_us) and self._breaks_us[0] <= end_us
        if stepped:
            end_us = self._breaks_us[0]

        pieces = [queue.take_block(end_us) for queue in self._queues]
        block = decode_block(start_us, end_us, pieces)
        self._start_us = self._closed_us = end_us
        if any(pieces):
            self._heard_us, self._has_sensed = end_us, True
        yield block
        if stepped or end_us - self._heard_us >= SEGMENT_GAP_US:
            yield from self._end_segment()
