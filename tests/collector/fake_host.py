"""A made-up /proc and /sys, and commands that act on them and refuse a wrong order."""

import hashlib
import shutil
from dataclasses import dataclass

from stirwave_collector.channels import frequency_mhz
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import Host

ROUTER = "02:00:00:00:00:01"
RATE_FILE = "sys/kernel/debug/ieee80211/phy3/iwlwifi/iwldvm/debug/monitor_tx_rate"
ROUTES = "Iface Destination Gateway Flags RefCnt Use Metric Mask\neth0 0 0101A8C0 3 0 0 0 0\n"


@dataclass
class Interface:
    type: str = "managed"
    up: bool = False


class FakeHost:
    firmware_sha256 = hashlib.sha256(b"csi firmware").hexdigest()

    def __init__(self, root):
        self.root = root
        self.host = Host(root, self._run)
        self.commands = []
        self.interfaces = {}
        self.channel, self.width_mhz, self.joined = 1, 20, False
        self.network_is_open = self.takes_channel = self.has_card = True
        self.write("proc/sys/kernel/osrelease", "4.15.0-20-generic\n")
        self.write("proc/self/status", "Name:\tpython\nCapEff:\t0000000000003000\n")
        self.write("proc/net/connector", "Name            ID\ncn_proc         1:1\n")
        self.write("proc/net/route", ROUTES + "eth0 0001A8C0 00000000 1 0 0 0 00FFFFFF\n")
        self.write("lib/firmware/iwlwifi-5000-2.ucode", "csi firmware")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def load(self, connector_log=5, connector_id=26):
        """`connector_log=None` is the stock driver."""
        self.unload()
        for module in ("iwlwifi", "iwldvm"):
            self.write(f"sys/module/{module}/refcnt", "0")
        if connector_log is not None:
            self.write("sys/module/iwlwifi/parameters/connector_log", f"{connector_log}\n")
            self.write("proc/net/connector", f"Name ID\niwlagn          {connector_id}:1\n")
            self.write(RATE_FILE, "0x0")
        if self.has_card:
            self.add_interface("wlp3s0")

    def unload(self):
        shutil.rmtree(self.root / "sys", ignore_errors=True)
        self.write("proc/net/connector", "Name            ID\n")
        self.interfaces, self.joined = {}, False

    def add_interface(self, name, kind="managed"):
        self.interfaces[name] = Interface(kind)
        for path, text in {"flags": "0x1002", "phy80211/name": "phy3", "device/id": ""}.items():
            self.write(f"sys/class/net/{name}/{path}", text)
        driver = self.root / "sys/module/iwlwifi"
        (self.root / f"sys/class/net/{name}/device/driver").symlink_to(driver)

    def changes(self):
        return [line for line in self.commands if not line.endswith((" info", " link"))]

    def _run(self, command):
        self.commands.append(line := " ".join(command))
        if line.startswith("rmmod"):
            self.unload()
        elif line.startswith("modprobe iwlwifi connector_log="):
            self.load(int(line.split("=")[1], 16))
        elif line.startswith("ip link set"):
            name, is_up = command[3], command[4] == "up"
            self.interfaces[name].up, self.joined = is_up, False
            self.write(f"sys/class/net/{name}/flags", "0x1003" if is_up else "0x1002")
        elif line.startswith("ip address replace"):
            self.write("proc/net/route", ROUTES + f"{command[-1]} 004DA8C0 0 1 0 0 0 00FFFFFF\n")
        elif line.startswith("iw dev") and command[2] in self.interfaces:
            return self._iw(command[2], " ".join(command[3:]), command) or ""
        else:
            raise CollectorError(f"`{line}` failed")
        return ""

    def _iw(self, name, line, words):
        interface = self.interfaces[name]
        only_one_up = [other for other, each in self.interfaces.items() if each.up] == [name]
        if line == "info":
            mhz = frequency_mhz(self.channel)
            tuning = f"\tchannel {self.channel} ({mhz} MHz), width: {self.width_mhz} MHz\n"
            return f"Interface {name}\n\ttype {interface.type}\n" + tuning * interface.up
        if line == "link":
            return f"Connected to {ROUTER} (on {name})\n" if self.joined else "Not connected.\n"
        if line.startswith("set type") and not interface.up:
            interface.type = words[-1]
        elif line.startswith("set channel") and only_one_up and interface.type == "monitor":
            if self.takes_channel:
                self.channel, self.width_mhz = int(words[-2]), int(words[-1][2:4])
        elif line.startswith("interface add") and words[-3] not in self.interfaces:
            self.add_interface(words[-3], words[-1])
        elif line == "del":
            del self.interfaces[name]
            shutil.rmtree(self.root / "sys/class/net" / name)
        elif line.startswith("connect") and interface.up and not self.joined:
            self.joined, self.channel = self.network_is_open, 36
        elif line == "disconnect" and self.joined:
            self.joined = False
        elif line != "set power_save off":
            raise CollectorError("command failed: Device or resource busy (-16)")
        return None
