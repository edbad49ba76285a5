"""Gives each record of one link its stream time.

There are three time bases. *Card time* is the record's 32-bit microsecond stamp: precise, but it
wraps, drifts, sometimes steps and may be dead. *Host time* is when the collector read the record:
right on average, but late by a varying delay. *Stream time* is card time plus the smallest delay
seen in the last few seconds, or card time from zero where there are no host times.

All of it is causal and in whole microseconds, so it does not depend on how records are batched.
"""

import numpy as np

US_PER_S = 1_000_000
EARLIEST_UNIX_TIME_S = 1e9  # smaller stream times count from the start of a take
DEFAULT_RATE_HZ = 1000.0
_WRAP_US = 1 << 32
_EPOCH_US = 2 * US_PER_S
# A stamp this far ahead of the host's has stepped. Smaller steps leave the fit in two epochs.
_STEP_US = US_PER_S
# Records that waited out a stalled collector are all read at once, and need the offset from before.
_STALL_EPOCHS = 15
_NO_OFFSET = np.iinfo(np.int64).max


class LinkClock:
    def __init__(self, rate_hz: float | None = None) -> None:
        """`rate_hz` spaces the records of a dead clock."""
        self._interval_us = round(US_PER_S / (rate_hz or DEFAULT_RATE_HZ))
        self._stamp: int | None = None
        self._host_us: int | None = None
        self._card_us = 0
        self._epoch = self._newest_epoch = -1
        self._offset_us = self._earlier_offset_us = _NO_OFFSET
        self.latest_us: int | None = None

    def times(
        self, stamps: np.ndarray, host_us: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Stream times, int64 [packets] and never falling, and the times at which they step."""
        stamps = stamps.astype(np.int64)
        steps_us = _steps(stamps, self._stamp) % _WRAP_US
        self._stamp = int(stamps[-1])
        if host_us is None:
            t_us, broken = self._count_on(steps_us)
            breaks_us = t_us[broken]
        else:
            t_us = self._fit(steps_us, host_us)
            breaks_us = t_us[:0]  # host times bridge a card's step
        self.latest_us = int(t_us[-1])
        return t_us, breaks_us

    def _count_on(self, steps_us: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        went_back = steps_us >= _WRAP_US // 2
        if went_back.any():
            _bridge_stray_stamps(steps_us, went_back)
        steps_us[went_back | (steps_us == 0)] = self._interval_us
        if self.latest_us is None:
            steps_us[0] = 0
        return (self.latest_us or 0) + steps_us.cumsum(), went_back

    def _fit(self, steps_us: np.ndarray, host_us: np.ndarray) -> np.ndarray:
        host_steps_us = _steps(host_us, self._host_us)
        self._host_us = int(host_us[-1])
        untrusted = (steps_us == 0) | (steps_us > np.maximum(host_steps_us, 0) + _STEP_US)
        card_us = self._card_us + np.where(untrusted, host_steps_us, steps_us).cumsum()
        self._card_us = int(card_us[-1])

        offsets_us = host_us - card_us
        epochs = host_us // _EPOCH_US
        starts = [0, *(np.flatnonzero(epochs[1:] != epochs[:-1]) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(epochs)], strict=True):
            self._enter_epoch(int(epochs[start]))
            offsets = offsets_us[start:stop]
            offsets[0] = min(offsets[0], self._offset_us)
            np.minimum.accumulate(offsets, out=offsets)
            self._offset_us = int(offsets[-1])
            np.minimum(offsets, self._earlier_offset_us, out=offsets)

        t_us = card_us + offsets_us
        if self.latest_us is not None:
            t_us[0] = max(t_us[0], self.latest_us)
        return np.maximum.accumulate(t_us, out=t_us)

    def _enter_epoch(self, epoch: int) -> None:
        if epoch != self._epoch:
            # Host times that went back were wrong, and so is the offset that they gave.
            is_recent = 0 < epoch - self._epoch <= _STALL_EPOCHS
            is_recent &= self._epoch == self._newest_epoch
            self._newest_epoch = max(self._newest_epoch, epoch)
            self._earlier_offset_us = self._offset_us if is_recent else _NO_OFFSET
            self._offset_us = _NO_OFFSET
            self._epoch = epoch


def _bridge_stray_stamps(steps_us: np.ndarray, went_back: np.ndarray) -> None:
    """One damaged stamp jumps away and back. It is put midway between its neighbours."""
    across_us = (steps_us[:-1] + steps_us[1:]) % _WRAP_US
    has_jumped = np.minimum(steps_us[:-1], steps_us[1:]) > _STEP_US
    strays = np.flatnonzero(has_jumped & (across_us < _STEP_US))
    steps_us[strays] = across_us[strays] // 2
    steps_us[strays + 1] = across_us[strays] - steps_us[strays]
    went_back[strays] = went_back[strays + 1] = False


def _steps(values: np.ndarray, previous: int | None) -> np.ndarray:
    steps = np.empty(len(values), np.int64)
    steps[0] = 0 if previous is None else values[0] - previous
    np.subtract(values[1:], values[:-1], out=steps[1:])
    return steps
