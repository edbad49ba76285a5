"""Gives each record of one link its stream time.

There are three time bases. *Card time* is the record's 32-bit microsecond stamp: precise, but it
wraps, drifts, sometimes steps and may be dead. *Host time* is when the collector read the record:
right on average, but late by a varying delay. *Stream time* is card time plus the smallest delay
seen in the last few seconds, or card time from zero where there are no host times.

All of it is causal and in whole microseconds, so it does not depend on how records are batched.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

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
_NO_LAG = -(1 << 61)  # less than any, so that it never counts


class LinkClock:
    """A record's *lag* is how much more its delay is than the smallest of an epoch."""

    def __init__(self, rate_hz: float | None = None) -> None:
        """`rate_hz` spaces the records of a dead clock."""
        self._interval_us = round(US_PER_S / (rate_hz or DEFAULT_RATE_HZ))
        self._stamp: int | None = None
        self._host_us: int | None = None
        self._epoch = self._newest_epoch = -1
        self._lag_us = self._earlier_lag_us = _NO_LAG  # the last record's, for two epochs
        self.latest_us: int | None = None

    def times(
        self, stamps: np.ndarray, host_us: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Stream times, int64 [packets] and never falling, and the times at which they step."""
        if host_us is not None:
            (t_us,) = fit_times([self], [stamps], [host_us])
            return t_us, t_us[:0]  # host times bridge a card's step
        steps_us = _steps(stamps).astype(np.int64)
        steps_us[0] = self._step_to(stamps)
        went_back = steps_us >= _WRAP_US // 2
        if went_back.any():
            _bridge_stray_stamps(steps_us, went_back)
        steps_us[went_back | (steps_us == 0)] = self._interval_us
        steps_us[0] = 0 if self.latest_us is None else self.latest_us + steps_us[0]
        t_us = steps_us.cumsum()
        self.latest_us = t_us.item(-1)
        return t_us, t_us[went_back]

    def _step_to(self, stamps: np.ndarray) -> int:
        before, self._stamp = self._stamp, stamps.item(-1)
        return 0 if before is None else (stamps.item(0) - before) % _WRAP_US

    def _host_step_to(self, host_us: np.ndarray) -> int:
        before_us, self._host_us = self._host_us, host_us.item(-1)
        return 0 if before_us is None else host_us.item(0) - before_us

    def _keep_smallest(self, delays_us: np.ndarray, before_us: int) -> None:
        """Replaces one epoch's delays by the smallest so far. `before_us` is the last record's."""
        least_us, earlier_us = before_us - self._lag_us, before_us - self._earlier_lag_us
        last_us = delays_us.item(-1)
        np.minimum.accumulate(delays_us, out=delays_us)
        self._lag_us = last_us - min(least_us, delays_us.item(-1))
        self._earlier_lag_us = last_us - earlier_us
        np.minimum(delays_us, min(least_us, earlier_us), out=delays_us)

    def _enter_epoch(self, epoch: int) -> None:
        if epoch != self._epoch:
            # Host times that went back were wrong, and so is the delay that they gave.
            is_recent = 0 < epoch - self._epoch <= _STALL_EPOCHS
            is_recent &= self._epoch == self._newest_epoch
            self._newest_epoch = max(self._newest_epoch, epoch)
            self._earlier_lag_us = self._lag_us if is_recent else _NO_LAG
            self._lag_us = _NO_LAG
            self._epoch = epoch

    def _never_falling(self, t_us: np.ndarray) -> np.ndarray:
        if self.latest_us is not None and t_us.item(0) < self.latest_us:
            t_us[0] = self.latest_us
        self.latest_us = np.maximum.accumulate(t_us, out=t_us).item(-1)
        return t_us


def fit_times(
    clocks: Sequence[LinkClock], stamps: Sequence[np.ndarray], host_us: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The stream times of one batch for each of `clocks`, which may name a clock twice.

    The batches are laid end to end, since live they are so short that the calls are the cost.
    Card and host steps tell how each record's delay differs from the last one's. Their sum is the
    delay but for a constant, which cancels when the smallest is taken off.
    """
    bounds = [0, *accumulate(map(len, stamps))]
    owners = dict(zip(bounds, clocks, strict=False))
    read_us = np.concatenate(host_us)
    steps_us, host_steps_us = _steps(np.concatenate(stamps)), _steps(read_us)
    for (start, clock), card, host in zip(owners.items(), stamps, host_us, strict=True):
        steps_us[start], host_steps_us[start] = clock._step_to(card), clock._host_step_to(host)
    # So long a step starts the fit afresh, and many of them would overflow the sum.
    is_trusted = (steps_us > 0) & (np.abs(host_steps_us) < _WRAP_US)
    is_trusted &= steps_us <= np.maximum(host_steps_us, 0) + _STEP_US
    delays_us = ((host_steps_us - steps_us) * is_trusted).cumsum()

    smallest_us, epochs = delays_us.copy(), read_us // _EPOCH_US
    cuts = sorted({*bounds, *_steps(epochs).nonzero()[0].tolist()})
    for start, stop in pairwise(cuts):
        clock = owners.get(start, clock)
        clock._enter_epoch(epochs.item(start))
        clock._keep_smallest(smallest_us[start:stop], delays_us.item(start - 1) if start else 0)
    t_us = read_us - delays_us + smallest_us
    return [owners[start]._never_falling(t_us[start:stop]) for start, stop in pairwise(bounds)]


def _bridge_stray_stamps(steps_us: np.ndarray, went_back: np.ndarray) -> None:
    """One damaged stamp jumps away and back. It is put midway between its neighbours."""
    across_us = (steps_us[:-1] + steps_us[1:]) % _WRAP_US
    has_jumped = np.minimum(steps_us[:-1], steps_us[1:]) > _STEP_US
    strays = np.flatnonzero(has_jumped & (across_us < _STEP_US))
    steps_us[strays] = across_us[strays] // 2
    steps_us[strays + 1] = across_us[strays] - steps_us[strays]
    went_back[strays] = went_back[strays + 1] = False


def _steps(values: np.ndarray) -> np.ndarray:
    """From each value's predecessor, and 0 for the first. Those of 32-bit stamps wrap."""
    steps = np.zeros(len(values), values.dtype)
    np.subtract(values[1:], values[:-1], out=steps[1:])
    return steps
