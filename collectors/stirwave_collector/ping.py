"""Pings a router over Wi-Fi, because its beacons give no CSI and its replies do."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
import struct
import time
from ipaddress import IPv4Address

from stirwave_collector import card, steps
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import Host
from stirwave_collector.pacing import Totals, transmit
from stirwave_collector.radio import read_radio
from stirwave_collector.service import Stop

log = logging.getLogger(__name__)

SILENCE_S = 2.0
LAST_REPLY_S = 1.0
_ECHO = struct.Struct(">BBHHH")
_REQUEST, _REPLY = 8, 0
_READS_A_TURN = 16


def ping(host: Host, config: HostConfig, stop: Stop, count: int = 0) -> Totals:
    try:
        IPv4Address(config.router)
    except ValueError as error:
        raise CollectorError(f"`router` is wrong: {error}") from None
    pinger = _Pinger(host, config, count)
    transmit(pinger.open_socket, pinger.send, config.rate_hz, pinger.totals, stop, count)
    return pinger.totals


def echo_request(identifier: int, sequence: int) -> bytes:
    sequence &= 0xFFFF
    total = (_REQUEST << 8) + identifier + sequence
    return _ECHO.pack(_REQUEST, 0, -total % 0xFFFF, identifier, sequence)


class _Pinger:
    def __init__(self, host: Host, config: HostConfig, count: int) -> None:
        self.totals = Totals()
        self._host = host
        self._config = config
        self._count = count
        self._identifier = os.getpid() & 0xFFFF
        self._unanswered = 0
        self._is_silent = False

    def open_socket(self) -> socket.socket:
        """Also runs after each silence, which is when the link is repaired."""
        config = self._config
        interface = config.interface or self._host.interface()
        outlet = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
        try:
            # Whatever the routes say, the pings must not leave by the cable.
            outlet.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            self._prepare_link(interface)
            outlet.connect((config.router, 0))
        except (OSError, CollectorError):
            outlet.close()
            raise
        self._unanswered, self._is_silent = 0, False
        return outlet

    def send(self, outlet: socket.socket) -> None:
        self._count_replies(outlet)
        # Counted in packets, so that a pause of this process does not pass for the router's.
        self._unanswered += 1
        if self._unanswered > SILENCE_S * self._config.rate_hz + 1:
            self._is_silent = True
            raise CollectorError(f"{self._config.router} does not answer")
        outlet.send(echo_request(self._identifier, self.totals.sent))
        if self.totals.sent + 1 == self._count:
            deadline_s = time.monotonic() + LAST_REPLY_S
            while self.totals.replies < self._count and time.monotonic() < deadline_s:
                time.sleep(0.005)
                self._count_replies(outlet)

    def _prepare_link(self, interface: str) -> None:
        host, config = self._host, self._config
        if config.ssid and (self._is_silent or not read_radio(host, interface).access_point):
            log.info("joining %s", config.ssid)
            card.join_network(host, config, interface)
        try:
            steps.power_saving_step(interface).perform(host)
        except CollectorError as error:
            log.warning("power saving may be on: %s", error)

    def _count_replies(self, outlet: socket.socket) -> None:
        # A connected socket also reports ICMP errors here, and silence covers those.
        with contextlib.suppress(OSError):
            for _ in range(_READS_A_TURN):
                packet = outlet.recv(128)
                echo = packet[4 * (packet[0] & 0x0F) :][: _ECHO.size]
                if len(echo) == _ECHO.size:
                    kind, _, _, identifier, _ = _ECHO.unpack(echo)
                    if (kind, identifier) == (_REPLY, self._identifier):
                        self.totals.replies += 1
                        self._unanswered = 0
