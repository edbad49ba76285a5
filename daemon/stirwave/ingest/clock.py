"""The daemon's clock, which gives live runs their stream time.

It is Unix time that never goes back: the monotonic clock plus an offset, which follows the wall
clock too slowly to disturb the links. Only a large step forward is taken at once, as when a box
with no battery first hears from its time server. The pipeline sees that as a gap.
"""

import time

from stirwave.csi.align import SEGMENT_GAP_US

_SLEW = 1e-4


class DaemonClock:
    def __init__(self) -> None:
        self._followed_us = _monotonic_us()
        self._offset_us = _unix_us() - self._followed_us
        self._latest_us = 0

    def now_us(self) -> int:
        self._latest_us = max(self._latest_us, _monotonic_us() + self._offset_us)
        return self._latest_us

    def follow_wall_clock(self) -> int:
        """Call it about once a second. Returns the step that was taken at once, or 0."""
        error_us = _unix_us() - self.now_us()
        before_us, self._followed_us = self._followed_us, _monotonic_us()
        if error_us >= SEGMENT_GAP_US:
            self._offset_us += error_us
            return error_us
        most_us = int((self._followed_us - before_us) * _SLEW)
        self._offset_us += max(-most_us, min(error_us, most_us))
        return 0


def _monotonic_us() -> int:
    return time.monotonic_ns() // 1000


def _unix_us() -> int:
    return time.time_ns() // 1000
