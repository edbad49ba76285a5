"""Transmits the frames that receivers in monitor mode measure."""

from __future__ import annotations

import socket

from stirwave_collector import frames
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import INJECTING_INTERFACE, Host
from stirwave_collector.pacing import Totals, transmit
from stirwave_collector.service import Stop

_RADIOTAP_LINK_TYPE = "803"


def inject(host: Host, config: HostConfig, stop: Stop, count: int = 0) -> Totals:
    totals = Totals()

    def open_socket() -> socket.socket:
        interface = _outlet(host, config.interface)
        outlet = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)  # protocol 0 receives nothing
        try:
            outlet.bind((interface, 0))
        except OSError:
            outlet.close()
            remedy = "run `stirwave-collector setup --mode inject`"
            raise CollectorError(f"there is no interface {interface}: {remedy}") from None
        return outlet

    def send(outlet: socket.socket) -> None:
        # Only frames that left are counted, so a gap at a receiver is loss on the air.
        outlet.send(frames.RADIOTAP + frames.injected_frame(config.sender, totals.sent))

    transmit(open_socket, send, config.rate_hz, totals, stop, count)
    return totals


def _outlet(host: Host, setting: str) -> str:
    """A card's own interface can inject only in monitor mode. Otherwise `setup` adds one to it."""
    is_station = (
        host.has_interface(f"{setting}/phy80211")
        and host.read(f"sys/class/net/{setting}/type") != _RADIOTAP_LINK_TYPE
    )
    if not setting or is_station or host.has_interface(INJECTING_INTERFACE):
        return INJECTING_INTERFACE
    return setting
