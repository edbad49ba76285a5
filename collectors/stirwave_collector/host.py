"""What /proc, /sys and the firmware folder say about the driver and the card."""

from __future__ import annotations

import hashlib
import re
import shlex
import socket
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

from stirwave_collector.errors import CollectorError

FIRMWARE_FILE = "iwlwifi-5000-2.ucode"
FIRMWARE_SHA256 = "fc7d6cf839ca853fcf5e91bc527aa01d4688916924806d10252b5cbea837d9d3"
LOG_CSI, LOG_FRAMES = 0x1, 0x4
HT_RATE = 0x0100
CAP_NET_ADMIN = 12
INJECTING_INTERFACE = "mon0"
COMMAND_TIMEOUT_S = 10


def run_command(command: Sequence[str]) -> str:
    """The command's output. A failure raises `CollectorError` with the command's own words."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
        )
    except FileNotFoundError:
        raise CollectorError(f"{command[0]} is not installed") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CollectorError(f"`{shlex.join(command)}` failed: {error}") from None
    if done.returncode:
        raise CollectorError(f"`{shlex.join(command)}` failed: {' '.join(done.stderr.split())}")
    return done.stdout


@dataclass(frozen=True)
class Host:
    """Tests give it a made-up root, and a `run` that records commands."""

    root: Path = Path("/")
    run: Callable[[Sequence[str]], str] = run_command

    def read(self, path: str | Path) -> str | None:
        try:
            return (self.root / path).read_text(errors="replace").strip()
        except OSError:
            return None

    def kernel(self) -> tuple[int, ...]:
        release = self.read("proc/sys/kernel/osrelease") or ""
        return tuple(int(number) for number in re.findall(r"\d+", release)[:2])

    def registered_connector_id(self) -> int | None:
        """Only the patched driver has this row, from the moment that `iwldvm` loads."""
        row = re.search(r"^iwlagn\s+(\d+):1$", self.read("proc/net/connector") or "", re.MULTILINE)
        return int(row[1]) if row else None

    def connector_id(self, setting: int = 0) -> int:
        """The setting, else the driver's word, else what this kernel's headers would give."""
        expected = 25 if (3,) <= self.kernel() < (3, 10) else 26
        return setting or self.registered_connector_id() or expected

    def is_loaded(self, module: str) -> bool:
        return (self.root / "sys/module" / module).is_dir()

    def connector_log(self) -> int | None:
        """None unless the patched driver is loaded."""
        text = self.read("sys/module/iwlwifi/parameters/connector_log")
        return int(text, 0) if text else None

    def firmware_files(self) -> list[Path]:
        """In the order in which the driver tries them: newest first, and updates first."""
        release = self.read("proc/sys/kernel/osrelease") or ""
        folders = [f"updates/{release}", "updates", release, ""]
        paths = (
            self.root / "lib/firmware" / folder / f"iwlwifi-5000-{version}.ucode"
            for version in (5, 4, 3, 2, 1)
            for folder in folders
        )
        return [path for path in paths if path.is_file()]

    def cards(self) -> list[str]:
        """The interfaces that iwlwifi drives, but for the one that `setup` adds."""
        drivers = sorted(self.root.glob("sys/class/net/*/device/driver"))
        names = [path.parts[-3] for path in drivers if path.resolve().name == "iwlwifi"]
        return [name for name in names if name != INJECTING_INTERFACE]

    def has_interface(self, name: str) -> bool:
        return (self.root / "sys/class/net" / name).exists()

    def interface(self, setting: str = "") -> str:
        if setting:
            if not self.has_interface(setting):
                raise CollectorError(f"there is no interface {setting}")
            return setting
        cards = self.cards()
        if not cards:
            raise CollectorError("no interface is driven by iwlwifi")
        if len(cards) > 1:
            raise CollectorError(f"set `interface` to one of {', '.join(cards)}")
        return cards[0]

    def is_up(self, interface: str) -> bool:
        return bool(int(self.read(f"sys/class/net/{interface}/flags") or "0", 16) & 1)

    def is_blocked(self, interface: str) -> bool:
        """By a radio switch, in hardware or software."""
        switches = self.root.glob(f"sys/class/net/{interface}/phy80211/rfkill*/state")
        return any(self.read(switch) != "1" for switch in switches)

    def rate_file(self, interface: str) -> Path:
        """The debugfs file that sets the rate of injected frames. Each load renumbers the radio."""
        radio = self.read(f"sys/class/net/{interface}/phy80211/name") or "phy0"
        folder = self.root / "sys/kernel/debug/ieee80211" / radio
        return folder / "iwlwifi/iwldvm/debug/monitor_tx_rate"

    def injection_rate(self, interface: str) -> int | None:
        text = self.read(self.rate_file(interface))
        return int(text, 16) if text else None

    def routes(self) -> list[tuple[str, IPv4Network]]:
        """Each interface with a network that it reaches. Default routes are left out."""
        routes = []
        for line in (self.read("proc/net/route") or "").splitlines()[1:]:
            columns = line.split()
            address, mask = (socket.ntohl(int(columns[index], 16)) for index in (1, 7))
            if mask:
                routes.append((columns[0], IPv4Network((address, bin(mask).count("1")))))
        return routes

    def has_capability(self, number: int) -> bool:
        mask = re.search(r"^CapEff:\s*(\w+)", self.read("proc/self/status") or "", re.MULTILINE)
        return bool(mask and int(mask[1], 16) >> number & 1)


def is_csi_firmware(path: Path) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == FIRMWARE_SHA256
