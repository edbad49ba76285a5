"""A host's folder: `collector.ini`, and the host's secret key in `collector.key` beside it."""

from __future__ import annotations

import configparser
import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from stirwave_collector import wire
from stirwave_collector.errors import CollectorError

VERSION = 1
CONFIG_FILE = "collector.ini"
KEY_FILE = "collector.key"
HOST_FOLDERS = Path("/etc/stirwave")
MAX_RATE_HZ = 5000
MAX_SENDER_BYTES = 32
_SECTION = "collector"
_Z85_KEY = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")
_MAC = r"([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}"


def _setting(default: Any, text: str, allowed: str | tuple[float, float] = ".*") -> Any:
    """`allowed` is a pattern for text, or the least and the greatest number."""
    return field(default=default, metadata={"help": text, "allowed": allowed})


@dataclass(frozen=True)
class HostConfig:
    """Each setting is a key in the file and an option of the commands that use it."""

    name: str = _setting("", "This collector's name in the site file", f"({wire.NAME.pattern})?")
    daemon: str = _setting(
        f"tcp://127.0.0.1:{wire.DEFAULT_PORT}",
        "Where the daemon listens: tcp://HOST:PORT or ipc://PATH",
        r"tcp://[^\s/;*]+:[0-9]{1,5}|ipc://.+",
    )
    daemon_key: str = _setting("", "The daemon's public CURVE key", f"({_Z85_KEY.pattern})?")
    mode: str = _setting(
        "monitor",
        "monitor hears injectors, client joins a router, inject transmits",
        "monitor|client|inject",
    )
    interface: str = _setting(
        "", "The card's interface; found by its driver if empty", r"(\w[\w.-]{0,14})?"
    )
    channel: int = _setting(36, "Wi-Fi channel; local law decides where you may transmit", (1, 177))
    width_mhz: int = _setting(20, "Channel width, 20 or 40", "20|40")
    ssid: str = _setting("", "The open network that client mode joins", r"([^\0\n-][^\0\n]{0,31})?")
    access_point: str = _setting("", "The router's MAC address, to join no other", f"({_MAC})?")
    address: str = _setting(
        "192.168.77.2/24", "This host's address on the router's network", r"[0-9.]{7,15}/[0-9]{1,2}"
    )
    router: str = _setting("192.168.77.1", "The router's address, to ping", r"[0-9.]{7,15}")
    sender: str = _setting(
        "", "The name that an injector puts in its frames", r"([0-9A-Za-z_][0-9A-Za-z_.:-]{0,31})?"
    )
    rate_hz: float = _setting(1000.0, "Packets a second to inject or ping", (1, MAX_RATE_HZ))
    backlog_mb: float = _setting(14.0, "Memory for records while the daemon is away", (0.01, 4096))
    connector_id: int = _setting(0, "The driver's netlink group; found if 0", (0, 255))
    secret_key: str = field(default="", repr=False)


SETTINGS = {setting.name: setting for setting in fields(HostConfig) if setting.metadata}


def parse_setting(name: str, text: str) -> Any:
    setting = SETTINGS[name]
    allowed = setting.metadata["allowed"]
    try:
        value = type(setting.default)(text)  # type: ignore[misc]
    except ValueError:
        raise CollectorError(f"{name} must be a number, not {text!r}") from None
    if isinstance(allowed, tuple) and not allowed[0] <= value <= allowed[1]:
        raise CollectorError(f"{name} must be from {allowed[0]} to {allowed[1]}, not {text}")
    if isinstance(allowed, str) and not (re.fullmatch(allowed, text) and _port_fits(text)):
        raise CollectorError(f"{name} cannot be {text!r} ({setting.metadata['help']})")
    return value


def render(**settings: object) -> str:
    """The text of a commented `collector.ini` that holds just these settings."""
    lines = [f"[{_SECTION}]", f"version = {VERSION}"]
    for name, value in settings.items():
        parse_setting(name, str(value))
        lines += ["", f"# {SETTINGS[name].metadata['help']}.", f"{name} = {value}"]
    return "\n".join(lines) + "\n"


def load(folder: Path, with_secret: bool = True) -> HostConfig:
    """`folder` may also be the file itself. Only what talks to the daemon needs the secret."""
    path = folder / CONFIG_FILE if folder.is_dir() else folder
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(_read(path), path.name)
        section = next((name for name in parser.sections() if name.lower() == _SECTION), _SECTION)
        texts = {name: _as_meant(name, text) for name, text in parser.items(section)}
        version = texts.pop("version", str(VERSION))
        if version != str(VERSION):
            raise CollectorError(f"it has version {version}, and this release reads {VERSION}")
        if unknown := sorted(texts.keys() - SETTINGS.keys()):
            raise CollectorError(f"unknown setting {unknown[0]!r}")
        values = {name: parse_setting(name, text) for name, text in texts.items()}
    except (configparser.Error, CollectorError) as error:
        raise CollectorError(f"{path}: {' '.join(str(error).split())}") from None
    if with_secret and values.get("daemon_key"):
        values["secret_key"] = _read_key(path.with_name(KEY_FILE))
    return HostConfig(**values)


def installed_folder(parent: Path = HOST_FOLDERS) -> Path | None:
    """The host's folder, if just one is installed and this user may read it."""
    folders = [path.parent for path in parent.glob(f"*/{CONFIG_FILE}")]
    if len(folders) == 1 and all(os.access(path, os.R_OK) for path in folders[0].iterdir()):
        return folders[0]
    return None


def _as_meant(name: str, text: str) -> str:
    """Without the quotation marks and the comment that the site file would allow."""
    if quoted := re.fullmatch(r"""(["'])(.*?)\1\s*([#;].*)?""", text):
        text = quoted[2]
    elif name != "ssid":  # a network's name may hold anything
        text = re.sub(r"\s+[#;].*", "", text)
    return text.lower() if name == "mode" else text


def _port_fits(text: str) -> bool:
    """ZeroMQ would take a larger number modulo 65536."""
    address = re.fullmatch(r"tcp://.*:([0-9]{1,5})", text)
    return not address or 0 < int(address[1]) < 65536


def _read_key(path: Path) -> str:
    try:
        key = _read(path).strip()
    except CollectorError as error:
        raise CollectorError(f"{path}: {error}") from None
    if not _Z85_KEY.fullmatch(key):
        raise CollectorError(f"{path}: not a CURVE key, which is one line of 40 characters")
    return key


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(1 << 16)
    except OSError as error:
        raise CollectorError(error.strerror) from None
