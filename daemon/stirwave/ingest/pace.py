"""Decides when the pipeline is ticked, and what a daemon that has fallen behind gives up.

How far it is behind is how long ago the open block was due, however late its records. It catches up
a few blocks a tick, and reads its sockets in between. If that takes more than a moment, it skips
inference, for long enough not to flap. If that does not help, it drops the oldest records.
"""

from stirwave.csi.align import LATENESS_US, Aligner
from stirwave.csi.block import BLOCK_US
from stirwave.csi.clock import US_PER_S
from stirwave.ingest.status import Load
from stirwave.sensing.inputs import Shed, Tick

SKIP_AFTER_US = US_PER_S
SHED_AFTER_US = 3 * US_PER_S
_CATCH_UP_US = US_PER_S // 2
_RECOVERY_US = 5 * US_PER_S
# When the daemon itself was held up, its collectors' records are still on their way.
_STALL_US = LATENESS_US // 2
_GRACE_US = LATENESS_US // 2
# Every collector sends at a block's end, and waking for each costs more than the work.
_GATHER_US = 8000


def next_close_us(aligner: Aligner) -> int | None:
    """When a tick may next close a block; None while there is nothing to sense.

    A new segment waits one block more, since another link's first record may be the earliest.
    """
    if aligner.block_end_us is not None:
        return aligner.block_end_us
    first_us = aligner.first_queued_us()
    return None if first_us is None else first_us + 2 * BLOCK_US


def gathering_us(block_end_us: int | None, now_us: int) -> int:
    """How long to leave the sockets alone, so that a block's batches are read in one go."""
    if block_end_us is None or now_us < block_end_us:
        return 0
    return max(0, block_end_us + _GATHER_US - now_us)


class Pace:
    def __init__(self) -> None:
        self._skipping_until_us = self._shedding_until_us = 0
        self._grace_until_us: int | None = None
        self._behind_since_us: int | None = None
        self._tried_end_us = 0

    def load(self, now_us: int) -> Load:
        if now_us < self._shedding_until_us:
            return "dropping records"
        return "skipping inference" if now_us < self._skipping_until_us else "ok"

    def note_absence(self, absent_us: int, now_us: int) -> None:
        """The loop has come back to its sockets `absent_us` later than it meant to."""
        # A grace is never extended, or a daemon that always stalls would wait for a dead link.
        if absent_us > _STALL_US and self._grace_until_us is None:
            self._grace_until_us = now_us + _GRACE_US

    def next_turn_us(self, block_end_us: int) -> int:
        """When to tick again if no message comes first."""
        if block_end_us != self._tried_end_us:
            return block_end_us
        return max(block_end_us + LATENESS_US, self._grace_until_us or 0)

    def commands(self, block_end_us: int | None, now_us: int) -> list[Shed | Tick]:
        if now_us >= (self._grace_until_us or 0):
            self._grace_until_us = None
        if block_end_us is None or now_us < block_end_us:
            self._behind_since_us = None
            return []
        self._tried_end_us = block_end_us
        overdue_us = block_end_us + LATENESS_US
        if now_us - overdue_us > SHED_AFTER_US:
            self._shedding_until_us = now_us + _RECOVERY_US
            return [Shed(now_us - LATENESS_US)]
        if now_us - overdue_us <= SKIP_AFTER_US:
            self._behind_since_us = None
        elif self._behind_since_us is None:
            self._behind_since_us = now_us
        elif now_us - self._behind_since_us > _CATCH_UP_US:
            self._skipping_until_us = now_us + _RECOVERY_US
        # During a grace, only blocks that every link has passed can close.
        until_us = overdue_us - 1 if self._grace_until_us else overdue_us + BLOCK_US
        return [Tick(min(now_us, until_us), skip_inference=self.load(now_us) != "ok")]
