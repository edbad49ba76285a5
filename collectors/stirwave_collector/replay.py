"""Sends a log to the daemon as if a card were hearing it."""

from __future__ import annotations

import itertools
import os
import select
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stirwave_collector import wire
from stirwave_collector.backlog import SHORT_HOLD_US
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.framing import Framer
from stirwave_collector.service import Stop
from stirwave_collector.uplink import Uplink, host_time_us

PATIENCE_S = 10.0
STANDARD_INPUT = Path("-")
_PIPE_WAIT_US = 10_000
# Small enough that framing a piece does not delay a batch.
_READ_BYTES = 1 << 16
_STAMP = struct.Struct("<3xI")
_WRAP_US = 1 << 32


@dataclass(frozen=True)
class Playback:
    log: Path
    speed: float = 1.0
    loop: bool = False
    start_at_unix_s: float | None = None  # None: once the daemon answers


def replay(playback: Playback, config: HostConfig, stop: Stop) -> wire.Counters:
    records = timed_records(playback.log, config.rate_hz, playback.loop)
    # Reading first refuses a wrong file before anything waits for the daemon.
    first = next(records)
    uplink = Uplink(config)
    backlog = uplink.backlog
    if playback.start_at_unix_s is None:
        while uplink.problem and not stop.asked:
            uplink.wait()
        start_us = host_time_us()
    else:
        start_us = host_time_us() + round((playback.start_at_unix_s - time.time()) * 1e6)

    # A record's host time is when it was due, so many can be taken in on one waking.
    now_us = 0
    for log_us, record in itertools.chain([first], records):
        due_us = max(0, start_us + round(log_us / playback.speed))
        while not stop.asked and backlog.fullness > 0.5:
            uplink.wait()  # a file can wait, where a card cannot
        while not stop.asked and due_us > now_us:
            uplink.wait(max(due_us, min(now_us + SHORT_HOLD_US, backlog.wanted_us)))
            now_us = host_time_us()
        if stop.asked:
            break
        if record:
            backlog.add(record, due_us, config.sender, None)
        else:
            uplink.wait(host_time_us() + _PIPE_WAIT_US)
    uplink.finish(1.0 if stop.asked else PATIENCE_S)
    return backlog.counters


def timed_records(log: Path, rate_hz: float, loop: bool) -> Iterator[tuple[int, bytes]]:
    """Each record, with its time from the first. A record is empty while a pipe has none.

    `rate_hz` spaces the records where the card's clock is dead or goes back.
    """
    log_us, previous = 0, None
    while True:
        found = False
        for record in _records(log):
            if record:
                (stamp,) = _STAMP.unpack_from(record)
                if previous is not None:
                    step_us = (stamp - previous) % _WRAP_US
                    is_sound = found and 0 < step_us < _WRAP_US // 2
                    log_us += step_us if is_sound else round(1e6 / rate_hz)
                found, previous = True, stamp
            yield log_us, record
        if previous is None:
            raise CollectorError(f"{log} holds no Intel 5300 CSI Tool records")
        if not (loop and found):
            return


def _records(log: Path) -> Iterator[bytes]:
    framer = Framer()
    try:
        # Opening a named pipe would otherwise block until it has a writer.
        source = 0 if log == STANDARD_INPUT else os.open(log, os.O_RDONLY | os.O_NONBLOCK)
        with open(source, "rb", buffering=0, closefd=log != STANDARD_INPUT) as file:
            while True:
                if not select.select([file], [], [], 0)[0]:
                    yield b""
                elif data := file.read(_READ_BYTES):
                    yield from framer.feed(data)
                else:
                    break
    except OSError as error:
        raise CollectorError(f"cannot read {log}: {error.strerror}") from None
    yield from framer.finish()
