"""Measures what must be added to a collector's times to get the daemon's.

No message arrives before it was sent, so each round trip bounds the offset from both sides. The
tightest bounds so far are kept, and loosened as fast as two quartz clocks can drift apart. The
offset is their middle, and its error is half their distance. A trip that contradicts them shows
that a clock has jumped, as when a laptop sleeps, and starts the measurement again.
"""

from dataclasses import dataclass

from stirwave_collector.wire import RoundTrip

MAX_DRIFT = 200e-6
# A slower trip has waited in a queue. Its records then get times too late rather than too early,
# since the card-clock fit repairs the first at once and the second only after seconds.
_LONGEST_WAY_US = 10_000


@dataclass(frozen=True)
class ClockOffset:
    lowest_us: int
    highest_us: int
    measured_us: int  # on the collector's clock

    @property
    def offset_us(self) -> int:
        return self.highest_us - min((self.highest_us - self.lowest_us) // 2, _LONGEST_WAY_US)

    @property
    def error_us(self) -> int:
        return self.offset_us - self.lowest_us


def refine(known: ClockOffset | None, trip: RoundTrip) -> ClockOffset:
    highest_us = trip.daemon_received_us - trip.sent_us
    lowest_us = min(trip.daemon_sent_us - trip.received_us, highest_us)
    if known is not None:
        slack_us = int(abs(trip.received_us - known.measured_us) * MAX_DRIFT)
        both = (
            max(lowest_us, known.lowest_us - slack_us),
            min(highest_us, known.highest_us + slack_us),
        )
        if both[0] <= both[1]:
            lowest_us, highest_us = both
    return ClockOffset(lowest_us, highest_us, trip.received_us)
