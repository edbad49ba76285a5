"""Delivers a backlog to the daemon, over as many connections as that takes. It never blocks."""

from __future__ import annotations

import contextlib
import logging
import secrets
import select
import time
from collections.abc import Callable

from stirwave_collector import wire
from stirwave_collector.backlog import NEVER_US, Backlog
from stirwave_collector.config import HostConfig
from stirwave_collector.connection import Connection, ConnectionEnded

log = logging.getLogger(__name__)

HEARTBEAT_US = round(wire.HEARTBEAT_S * 1e6)
# After an outage, TCP alone would back off for about as long again.
SILENCE_US = 3_000_000
REDIAL_US = 1_000_000
OPENING_ROUND_TRIPS = 4
# Just after it has acknowledged a block, the daemon is free and its code is still in the cache.
# So a heartbeat that is nearly due goes then, when it costs the daemon least.
_EARLY_US, _AFTER_ACK_US = 150_000, 3000


def host_time_us() -> int:
    return time.monotonic_ns() // 1000


class Uplink:
    def __init__(self, config: HostConfig) -> None:
        self.backlog = Backlog(config.name, secrets.randbits(56), round(config.backlog_mb * 1e6))
        self.radio = wire.Radio()
        self.host_problem = ""
        self.problem = f"connecting to {config.daemon}"  # empty while batches flow
        self._config = config
        self._poller = select.poll()
        self._source = -1
        self._read_source: Callable[[], object] = lambda: None
        self._connection: Connection | None = None
        self._round_trips = 0
        self._unreported: wire.RoundTrip | None = None
        self._heard_us = self._next_turn_us = 0
        self._final = False
        self._last_echo_us = 0

    def watch(self, descriptor: int, read: Callable[[], object]) -> None:
        """Makes `wait` call `read` whenever the descriptor is readable."""
        self._source, self._read_source = descriptor, read
        self._poller.register(descriptor, select.POLLIN)

    def wait(self, until_us: int = NEVER_US) -> None:
        """Reads the source until the uplink has had a turn, which is within a second."""
        backlog, poll, source = self.backlog, self._poller.poll, self._source
        until_us = min(until_us, self._next_turn_us)
        is_called = False
        while not is_called:
            wait_us = min(until_us, backlog.due_us) - host_time_us()
            is_called = wait_us <= 0
            for descriptor, _ in poll(0 if is_called else wait_us / 1000):
                if descriptor == source:
                    self._read_source()
                else:
                    is_called = True
        self._serve()

    def finish(self, patience_s: float) -> None:
        """Delivers what is held, while that makes progress, and tells the daemon that it is all."""
        if self._source >= 0:
            self._poller.unregister(self._source)
        self._source = -1
        self.backlog.close_due(NEVER_US)
        self._serve()
        counters = self.backlog.counters
        while counters.held:
            held, deadline_us = counters.held, host_time_us() + round(patience_s * 1e6)
            while counters.held == held and host_time_us() < deadline_us:
                self.wait(deadline_us)
            if counters.held == held:
                log.warning("%d records were not acknowledged: %s", held, self.problem or "timeout")
                break
        self._final = True
        self._next_turn_us = said_us = host_time_us()
        deadline_us = said_us + HEARTBEAT_US
        while self._connection and self._last_echo_us < said_us and host_time_us() < deadline_us:
            self.wait(deadline_us)
        self._hang_up()

    def _serve(self) -> None:
        now_us = host_time_us()
        self.backlog.close_due(now_us)
        if self._connection is None and now_us >= self._next_turn_us:
            self._dial(now_us)
        if self._connection is None:
            return
        try:
            self._exchange(self._connection)
        except ConnectionEnded as ended:
            # What a stopping daemon acknowledged last must not go to the next one as well.
            with contextlib.suppress(ConnectionEnded):
                while ack := self._connection.receive():
                    self._hear(ack)
            if str(ended) != self.problem:
                log.warning("%s", ended)
            self.problem = str(ended)
            self._hang_up()
            self._next_turn_us = now_us + REDIAL_US

    def _exchange(self, connection: Connection) -> None:
        # Sending can use up the socket's signal, so each turn ends on an empty receive.
        while True:
            self._send(connection)
            if (ack := connection.receive()) is None:
                break
            self._hear(ack)
        if host_time_us() - self._heard_us > SILENCE_US:
            raise connection.silence()

    def _send(self, connection: Connection) -> None:
        now_us = host_time_us()
        if now_us >= self._next_turn_us:
            self._next_turn_us = now_us + HEARTBEAT_US
            connection.send(self._heartbeat())
        while self._round_trips >= OPENING_ROUND_TRIPS and (batch := self.backlog.next_to_send()):
            connection.send(batch)

    def _heartbeat(self) -> wire.Heartbeat:
        round_trip, self._unreported = self._unreported, None
        return wire.Heartbeat(
            self.backlog.collector,
            self.backlog.run,
            host_time_us(),
            max(0, time.time_ns() // 1000),
            self.backlog.counters,
            self.backlog.read_by_sender(),
            dict(self.backlog.dropped_by_sender),
            round_trip,
            self.radio,
            wire.one_line(self.host_problem),
            self._final,
        )

    def _hear(self, ack: wire.Ack) -> None:
        if ack.run != self.backlog.run:
            return
        self._heard_us = now_us = host_time_us()
        self.backlog.acknowledge(ack)
        if not ack.echo_us:
            if self._next_turn_us - now_us < _EARLY_US:
                self._next_turn_us = min(self._next_turn_us, now_us + _AFTER_ACK_US)
            return
        self._last_echo_us = ack.echo_us
        self._unreported = wire.RoundTrip(ack.echo_us, ack.received_us, ack.sent_us, now_us)
        self._round_trips += 1
        if self._round_trips <= OPENING_ROUND_TRIPS:
            self._next_turn_us = now_us
        if self._round_trips == OPENING_ROUND_TRIPS:
            log.info("connected to %s as %s", self._config.daemon, self.backlog.collector)
            self.problem = ""

    def _dial(self, now_us: int) -> None:
        self._connection = Connection(self._config)
        for descriptor in self._connection.descriptors:
            self._poller.register(descriptor, select.POLLIN)
        self._heard_us = now_us

    def _hang_up(self) -> None:
        if self._connection is not None:
            for descriptor in self._connection.descriptors:
                self._poller.unregister(descriptor)
            self._connection.close()
        self._connection = self._unreported = None
        self._round_trips = 0
        self.backlog.rewind()
