"""The checks of a host, with remedies. `doctor` prints them all, and `run` reports the first."""

from __future__ import annotations

from dataclasses import dataclass

from stirwave_collector import wire
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import (
    CAP_NET_ADMIN,
    FIRMWARE_FILE,
    HT_RATE,
    INJECTING_INTERFACE,
    LOG_CSI,
    LOG_FRAMES,
    Host,
    is_csi_firmware,
)
from stirwave_collector.radio import read_radio

OK, WARNING, FAILED, SKIPPED = "ok", "warning", "failed", "skipped"
_SET_UP = "run `stirwave-collector setup`"
_BUILD = "build and install the CSI Tool's iwlwifi and iwldvm for the running kernel"


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: str
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.detail}: {self.remedy}" if self.remedy else self.detail


def check_kernel(host: Host) -> Finding:
    version = host.kernel()
    name = f"Linux {host.read('proc/sys/kernel/osrelease')}"
    if (3, 2) <= version <= (4, 2) or version == (4, 15) or host.connector_log() is not None:
        return Finding("kernel", OK, name)
    remedy = "boot Linux 4.15, as in Ubuntu 18.04, or 3.2 to 4.2"
    return Finding("kernel", FAILED, f"no CSI driver is known for {name}", remedy)


def check_driver(host: Host) -> Finding:
    if not host.is_loaded("iwlwifi"):
        return Finding("driver", FAILED, "iwlwifi is not loaded", f"{_BUILD}, then {_SET_UP}")
    if host.connector_log() is None:
        return Finding("driver", FAILED, "the stock iwlwifi is loaded", f"{_BUILD}, then reboot")
    return Finding("driver", OK, "the CSI Tool's iwlwifi is loaded")


def check_firmware(host: Host) -> Finding:
    remedy = (
        f"move every iwlwifi-5000-*.ucode aside, link /lib/firmware/{FIRMWARE_FILE} "
        "to the CSI Tool's firmware, and reboot"
    )
    files = host.firmware_files()
    try:
        if files and is_csi_firmware(files[0]):
            return Finding("firmware", OK, f"{files[0]} has the CSI firmware's hash")
    except OSError as error:
        return Finding("firmware", WARNING, f"cannot read {files[0]}: {error.strerror}", "use sudo")
    found = f"the driver loads {files[0]}, which is not" if files else "no file holds"
    return Finding("firmware", FAILED, f"{found} the CSI firmware", remedy)


def check_connector_log(host: Host) -> Finding:
    value = host.connector_log()
    remedy = (
        f"{_SET_UP}; to keep it, put `options iwlwifi connector_log=0x5` "
        "in /etc/modprobe.d/stirwave.conf"
    )
    if value is None:
        return Finding("connector_log", SKIPPED, "needs the driver")
    if not value & LOG_CSI:
        return Finding(
            "connector_log", FAILED, f"logging is off (connector_log={value:#x})", remedy
        )
    if not value & LOG_FRAMES:
        return Finding("connector_log", WARNING, f"{value:#x} cannot tell senders apart", remedy)
    return Finding("connector_log", OK, f"{value:#x}")


def check_connector_id(host: Host, config: HostConfig) -> Finding:
    registered = host.registered_connector_id()
    if registered is None:
        detail = (
            f"no iwlagn row in /proc/net/connector, so {host.connector_id(config.connector_id)}"
        )
        remedy = "load the patched iwldvm; in a container, use the host's network"
        if config.connector_id:
            return Finding("connector id", WARNING, f"{detail} is taken on trust", remedy)
        return Finding("connector id", FAILED, f"{detail} is a guess", remedy)
    if config.connector_id not in (0, registered):
        detail = f"the driver uses group {registered}, not {config.connector_id}"
        return Finding("connector id", FAILED, detail, "remove the connector_id setting")
    return Finding("connector id", OK, str(registered))


def check_privileges(host: Host) -> Finding:
    if host.has_capability(CAP_NET_ADMIN):
        return Finding("privileges", OK, "CAP_NET_ADMIN")
    return Finding("privileges", FAILED, "no CAP_NET_ADMIN", "use sudo, or the systemd unit")


def check_interface(host: Host, config: HostConfig) -> tuple[Finding, wire.Radio]:
    try:
        interface = host.interface(config.interface)
    except CollectorError as error:
        remedy = "see that `lspci` lists the card, and that `dmesg` shows its firmware loading"
        return Finding("interface", FAILED, str(error), remedy), wire.Radio()
    if config.mode == "inject" and host.has_interface(INJECTING_INTERFACE):
        interface = INJECTING_INTERFACE
    try:
        radio = read_radio(host, interface)
    except CollectorError as error:
        return Finding("interface", WARNING, str(error), "install iw"), wire.Radio()
    return _judge_radio(host, interface, radio), radio


def _judge_radio(host: Host, interface: str, radio: wire.Radio) -> Finding:
    if host.is_blocked(interface):
        remedy = "turn the laptop's Wi-Fi switch on, and run `rfkill unblock wifi`"
        return Finding("interface", FAILED, f"the radio of {interface} is switched off", remedy)
    if not host.is_up(interface):
        return Finding("interface", FAILED, f"{interface} is down", _SET_UP)
    if radio.mode == "managed" and not radio.access_point:
        remedy = f"{_SET_UP}; the network must be open, since the CSI firmware cannot decrypt"
        return Finding("interface", FAILED, f"{interface} has joined no network", remedy)
    detail = f"{interface}: {radio.mode}, channel {radio.channel}, {radio.width_mhz} MHz"
    if radio.access_point:
        detail += f", joined to {radio.access_point}"
    if 0 < radio.frequency_mhz < 3000:
        remedy = "use 5 GHz: at 2.4 GHz the phase between antennas jumps, which spoils gestures"
        return Finding("interface", WARNING, detail, remedy)
    return Finding("interface", OK, detail)


def check_injection_rate(host: Host) -> Finding:
    rate = host.injection_rate(INJECTING_INTERFACE)
    if rate is None:
        remedy = f"use sudo, mount debugfs, see that the driver was built with it, and {_SET_UP}"
        return Finding("injection rate", FAILED, "monitor_tx_rate cannot be read", remedy)
    if not rate & HT_RATE:
        return Finding("injection rate", FAILED, f"{rate:#x} is not an 802.11n rate", _SET_UP)
    return Finding("injection rate", OK, f"{rate:#x}")


def check_traffic(csi_records: int, frames: int, seconds: float, radio: wire.Radio) -> Finding:
    if csi_records:
        return Finding("HT traffic", OK, f"{csi_records / seconds:.0f} CSI records a second")
    if radio.mode == "monitor":
        remedy = "run `stirwave-collector inject` on another card, on this channel and width"
    else:
        remedy = "run `stirwave-collector ping`, with the router open and set to 802.11n only"
    if frames:
        detail = "frames arrive, but none at an 802.11n rate that gives CSI"
        return Finding("HT traffic", FAILED, detail, remedy)
    remedy += "; if CSI was flowing, look for a firmware error in `dmesg`"
    return Finding("HT traffic", FAILED, "nothing arrives from the card", remedy)


def check_driver_stack(host: Host, config: HostConfig) -> list[Finding]:
    """In the order in which they must be put right."""
    return [
        check_kernel(host),
        check_driver(host),
        check_firmware(host),
        check_connector_log(host),
        check_connector_id(host, config),
    ]
