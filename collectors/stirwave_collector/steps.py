"""The commands that load the driver and put the card in monitor, client or inject mode.

Their order matters: an interface changes type only while it is down, and takes a channel only
while it is up and no other interface of the card is.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from stirwave_collector import checks
from stirwave_collector.channels import frequency_mhz
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import HT_RATE, INJECTING_INTERFACE, LOG_CSI, LOG_FRAMES, Host

CONNECTOR_LOG = LOG_CSI | LOG_FRAMES
# MCS 1, one stream, from antenna A.
_INJECTION_RATE = 0x4000 | HT_RATE | 1
_WIDE_RATE = 0x0800


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    may_fail: bool = False

    def __str__(self) -> str:
        return shlex.join(self.words) + (" || true" if self.may_fail else "")

    def perform(self, host: Host) -> None:
        try:
            host.run(self.words)
        except CollectorError:
            if not self.may_fail:
                raise


@dataclass(frozen=True)
class Write:
    path: Path
    text: str

    def __str__(self) -> str:
        return f"echo {self.text} > {shlex.quote(str(self.path))}"

    def perform(self, host: Host) -> None:
        try:
            self.path.write_text(self.text)
        except OSError as error:
            raise CollectorError(
                f"cannot write {self.path} ({error.strerror}): "
                "mount debugfs, and see that the driver was built with it"
            ) from None


def plan(host: Host, config: HostConfig) -> list[Command | Write]:
    """Every step that `set_up` would take. A card that is not there yet is taken to be wlan0."""
    interface = config.interface or (host.interface() if host.cards() else "wlan0")
    steps = [*driver_steps(host, config), *interface_steps(host, config, interface)]
    return [*steps, join_step(config, interface)] if config.mode == "client" else steps


def driver_steps(host: Host, config: HostConfig) -> list[Command]:
    check_settings(config)
    refuse_stock_driver(host)
    if driver_is_ready(host):
        return []
    # connector_log can be set only at load. Ubuntu's rule for `modprobe -r iwlwifi` fails once
    # iwldvm is gone, so rmmod does the unloading.
    loaded = [module for module in ("iwldvm", "iwlwifi") if host.is_loaded(module)]
    unload = [_command("rmmod", *loaded), Command(("modprobe", "-r", "mac80211"), may_fail=True)]
    load = _command("modprobe", "iwlwifi", f"connector_log={CONNECTOR_LOG:#x}")
    return [*unload, load] if loaded else [load]


def interface_steps(host: Host, config: HostConfig, interface: str) -> list[Command | Write]:
    steps: list[Command | Write] = []
    if (host.root / "run/NetworkManager").is_dir():
        steps.append(Command(("nmcli", "device", "set", interface, "managed", "no"), may_fail=True))
    if host.has_interface(INJECTING_INTERFACE) and interface != INJECTING_INTERFACE:
        steps.append(_command("iw", "dev", INJECTING_INTERFACE, "del"))
    steps.append(_command("ip", "link", "set", interface, "down"))
    active = active_interface(config, interface)
    if config.mode == "inject":
        steps.append(
            _command("iw", "dev", interface, "interface", "add", active, "type", "monitor")
        )
    else:
        steps.append(_command("iw", "dev", interface, "set", "type", interface_type(config)))
    steps.append(_command("ip", "link", "set", active, "up"))
    if config.mode == "client":
        _refuse_shared_network(host, config, interface)
        address = _command("ip", "address", "replace", config.address, "dev", interface)
        return [*steps, power_saving_step(interface), address]
    steps.append(_command("iw", "dev", active, "set", "channel", str(config.channel), _ht(config)))
    if config.mode == "inject":
        steps.append(Write(host.rate_file(interface), f"{injection_rate(config):#x}"))
    return steps


def join_step(config: HostConfig, interface: str) -> Command:
    # iw takes an address only after a frequency.
    router = (
        [str(frequency_mhz(config.channel)), config.access_point] if config.access_point else []
    )
    return _command("iw", "dev", interface, "connect", config.ssid, *router)


def power_saving_step(interface: str) -> Command:
    """A dozing card gets its replies in bursts, after each beacon."""
    return _command("iw", "dev", interface, "set", "power_save", "off")


def check_settings(config: HostConfig) -> None:
    if config.mode != "client":
        return
    if not config.ssid:
        raise CollectorError("client mode needs `ssid`, the name of the router's open network")
    try:
        is_near = IPv4Address(config.router) in IPv4Interface(config.address).network
    except ValueError as error:
        raise CollectorError(f"`address` or `router` is wrong: {error}") from None
    if not is_near:
        raise CollectorError(f"the router {config.router} is not on the network {config.address}")


def refuse_stock_driver(host: Host) -> None:
    """It may well carry the host's only connection, so it is never unloaded."""
    if host.is_loaded("iwlwifi") and host.connector_log() is None:
        raise CollectorError(str(checks.check_driver(host)))


def driver_is_ready(host: Host) -> bool:
    return (host.connector_log() or 0) & CONNECTOR_LOG == CONNECTOR_LOG


def active_interface(config: HostConfig, interface: str) -> str:
    return INJECTING_INTERFACE if config.mode == "inject" else interface


def interface_type(config: HostConfig) -> str:
    return "managed" if config.mode == "client" else "monitor"


def injection_rate(config: HostConfig) -> int:
    return _INJECTION_RATE | (_WIDE_RATE if config.width_mhz == 40 else 0)


def _refuse_shared_network(host: Host, config: HostConfig, interface: str) -> None:
    """The daemon's traffic would go out over the open network, or the pings over the cable."""
    for other, network in host.routes():
        if other != interface and network.overlaps(IPv4Interface(config.address).network):
            raise CollectorError(
                f"{config.address} overlaps {network} on {other}: give the router its own network"
            )


def _ht(config: HostConfig) -> str:
    """At 5 GHz the pairs are fixed: 36 with 40, 44 with 48, and so on."""
    if config.width_mhz == 20:
        return "HT20"
    is_lower = config.channel <= 7 if config.channel <= 14 else config.channel // 4 % 2 == 1
    return "HT40+" if is_lower else "HT40-"


def _command(*words: str) -> Command:
    return Command(words)
