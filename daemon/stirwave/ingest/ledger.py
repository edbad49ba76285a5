"""Counts what happens to a link's records on their way to the pipeline."""

from dataclasses import dataclass

from stirwave.csi.align import LinkCounts
from stirwave.csi.clock import US_PER_S
from stirwave.ingest.status import RecordCounts
from stirwave.layout import MAX_RATE_HZ

# A collector that was held up reads its whole netlink buffer at once.
MAX_BURST_RECORDS = 25_000
_RECORD_US = US_PER_S // MAX_RATE_HZ


@dataclass
class Ledger:
    refused: int = 0  # arrived, but damaged or over the rate limit
    dropped_in_transit: int = 0
    unheard: int = 0  # counted by the injector, but never read
    is_counted: bool = False  # the injector's counter is known, and so `unheard` is
    _credit_us: int = 0
    _latest_us: int = 0

    def allowance(self, count: int, last_us: int) -> int:
        """How many of `count` records, the last read at `last_us`, fit the rate limit.

        The limit goes by when records were read, so a backlog may arrive as fast as it can.
        """
        earned_us = max(0, last_us - self._latest_us)
        self._latest_us += earned_us
        self._credit_us = min(self._credit_us + earned_us, MAX_BURST_RECORDS * _RECORD_US)
        allowed = min(count, self._credit_us // _RECORD_US)
        self._credit_us -= allowed * _RECORD_US
        return allowed

    def counts(self, sensing: LinkCounts, held: int, lost_in_host: int) -> RecordCounts:
        """`held` is what the collector has read and still has."""
        queued = sensing.received - sensing.sensed - sensing.late - sensing.dropped
        return RecordCounts(
            read=sensing.received + self.refused + self.dropped_in_transit + held,
            sensed=sensing.sensed,
            late=sensing.late,
            dropped_in_transit=self.dropped_in_transit,
            dropped_in_daemon=sensing.dropped + self.refused,
            waiting=queued + held,
            lost_in_host=lost_in_host,
        )
