"""Sets the card up, reads its state back, and keeps it so."""

from __future__ import annotations

import contextlib
import logging
import time

from stirwave_collector import steps, wire
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import Host
from stirwave_collector.notify import Notifier
from stirwave_collector.radio import read_radio
from stirwave_collector.service import Stop

log = logging.getLogger(__name__)

SETTLE_S = 10.0
CHECK_EVERY_S = 5.0


def set_up(host: Host, config: HostConfig, join: bool = True) -> wire.Radio:
    """Returns the card's state, which is read back and must be what was asked for."""
    steps.plan(host, config)  # refuses wrong settings before anything changes
    for command in steps.driver_steps(host, config):
        command.perform(host)
    steps.refuse_stock_driver(host)
    if not steps.driver_is_ready(host):
        raise CollectorError("iwlwifi did not load with connector_log set: see `dmesg`")
    deadline_s = time.monotonic() + SETTLE_S
    while not host.cards() and time.monotonic() < deadline_s:
        time.sleep(0.1)  # the interface appears once the firmware has loaded
    interface = host.interface(config.interface)
    for step in steps.interface_steps(host, config, interface):
        step.perform(host)
    if config.mode == "client" and join:
        join_network(host, config, interface)
    if fault := _find_fault(host, config):
        raise CollectorError(f"the set-up did not take: {fault}")
    return read_radio(host, steps.active_interface(config, interface))


def keep(host: Host, config: HostConfig, stop: Stop) -> None:
    """Sets the card up when it appears, and again when a reload or another program undoes that."""
    notifier = Notifier()
    steps.check_settings(config)
    notifier.ready()
    is_set_up = False
    while not stop.asked:
        try:
            if not is_set_up or _find_fault(host, config):
                # Joining is left to `ping`, which is the first to know of a disconnect.
                state = describe(set_up(host, config, join=False))
                log.info("%s", state)
                notifier.status(state)
                is_set_up = True
        except CollectorError as error:
            log.warning("%s", error)
            notifier.status(str(error))
            is_set_up = False
        notifier.progress()
        stop.sleep(CHECK_EVERY_S)


def describe(radio: wire.Radio) -> str:
    tuning = f" on channel {radio.channel} at {radio.width_mhz} MHz" if radio.channel else ""
    joined = f", joined to {radio.access_point}" if radio.access_point else ""
    return f"the card is in {radio.mode} mode{tuning}{joined}"


def join_network(host: Host, config: HostConfig, interface: str) -> None:
    with contextlib.suppress(CollectorError):
        host.run(["iw", "dev", interface, "disconnect"])
    steps.join_step(config, interface).perform(host)
    deadline_s = time.monotonic() + SETTLE_S
    while not read_radio(host, interface).access_point:
        if time.monotonic() > deadline_s:
            raise CollectorError(
                f"cannot join {config.ssid!r}: it must be in range and open, "
                "since the CSI firmware cannot decrypt"
            )
        time.sleep(0.2)


def _find_fault(host: Host, config: HostConfig) -> str:
    if not steps.driver_is_ready(host):
        return f"connector_log is not {steps.CONNECTOR_LOG:#x}"
    interface = steps.active_interface(config, host.interface(config.interface))
    if not host.is_up(interface):
        return f"{interface} is down"
    radio = read_radio(host, interface)
    tuned = radio.channel in (0, config.channel) and radio.width_mhz in (0, config.width_mhz)
    if radio.mode != steps.interface_type(config) or not (tuned or config.mode == "client"):
        return describe(radio)
    if config.mode == "client" and interface not in dict(host.routes()):
        return f"{interface} has no address"
    if config.mode == "inject" and host.injection_rate(interface) != steps.injection_rate(config):
        return "monitor_tx_rate is not set"
    return ""
