"""Sends packets at a steady rate, through an interface that may come and go."""

from __future__ import annotations

import errno
import logging
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from stirwave_collector.errors import CollectorError
from stirwave_collector.notify import Notifier
from stirwave_collector.service import Stop

log = logging.getLogger(__name__)

RETRY_S = 1.0
_BUSY = (errno.EAGAIN, errno.ENOBUFS)


@dataclass
class Totals:
    sent: int = 0
    skipped: int = 0  # turns at which this host or the card's queue was too busy
    replies: int = 0


def transmit(
    open_socket: Callable[[], socket.socket],
    send: Callable[[socket.socket], None],
    rate_hz: float,
    totals: Totals,
    stop: Stop,
    count: int,
) -> None:
    """Calls `send` at each turn. Without a `count` it runs until stopped, and outlasts errors."""
    notifier = Notifier()
    notifier.ready()
    while not stop.asked:
        try:
            with open_socket() as outlet:
                outlet.setblocking(False)
                notifier.status(f"sending {rate_hz:g} packets a second")
                return _pace(lambda: send(outlet), 1 / rate_hz, totals, stop, count, notifier)
        except PermissionError:
            raise CollectorError(
                "sending needs CAP_NET_RAW: use sudo, or the systemd unit"
            ) from None
        except OSError as error:
            problem = f"cannot send: {error.strerror}"
        except CollectorError as error:
            problem = str(error)
        if count:
            raise CollectorError(problem)
        log.warning("%s", problem)
        notifier.status(problem)
        notifier.progress()
        stop.sleep(RETRY_S)
    return None


def _pace(
    send: Callable[[], None],
    interval_s: float,
    totals: Totals,
    stop: Stop,
    count: int,
    notifier: Notifier,
) -> None:
    """Turns lie on a fixed grid, so delays do not add up. A missed turn is never made up for,
    because a burst would sample the room at one instant."""
    due_s = time.monotonic()
    while not stop.asked and (not count or totals.sent < count):
        wait_s = due_s - time.monotonic()
        if wait_s > 0:
            time.sleep(wait_s)
        missed = max(0, int((time.monotonic() - due_s) / interval_s))
        totals.skipped += missed
        due_s += (missed + 1) * interval_s
        try:
            send()
            totals.sent += 1
        except OSError as error:
            if error.errno not in _BUSY:
                # Not as it is: a firewall's EPERM would pass for a missing capability.
                raise CollectorError(f"cannot send: {error.strerror}") from None
            totals.skipped += 1
        notifier.progress()
