"""Writes a new site: a commented site file, its keys, and a ready folder for each host."""

import secrets
from dataclasses import dataclass
from pathlib import Path

import zmq

from stirwave.errors import UserError
from stirwave.layout import Layout, Link
from stirwave.site.file import SITE_VERSION
from stirwave.site.listen import host_and_port, is_loopback
from stirwave.site.text import toml_table
from stirwave.storage.atomic import atomic_write, check_output
from stirwave_collector import config
from stirwave_collector.errors import CollectorError

HOSTS_FOLDER = "hosts"
INJECTOR = "injector"
_DAEMON_KEY, _WEB_TOKEN = "keys/daemon.key", "keys/web.token"

_HEAD = """\
# A stirwave site: one room, its links, and where its events go.
# Paths are relative to this file, and positions are in metres. After a change, run
# `stirwave check` on it, and send the daemon SIGHUP.
version = {version}

[listen]
# Collectors connect here. Traffic is encrypted, and a key may send only its own collector's links.
address = "tcp://{address}"
secret_key_file = "{daemon_key}"

{keys}"""
_GRID = """\
# Cells are numbered from 1, row by row, from the corner at (0, 0) with x running fastest.
[grid]
columns = {columns}
rows = {rows}
cell_size_m = {cell_size_m}

# Named sets of cells, each with occupancy events of its own.
# [zones]
# desk = [1, 2, 6, 7]
"""
_LINKS = """\
# A link is one sender, at tx_m, heard by one receiver, at rx_m. Put in your own positions, then
# confirm them with `stirwave check --walk`. Its collector has the link's name, unless `collector`
# gives another. `sender` is an injector's name or a router's MAC address; without it, any will do.
"""
_TAIL = """\
# Presence needs no model, and neither does location on a grid. Gestures do: see `stirwave record`.
# [[models]]
# path = "gesture.onnx"

# [presence]
# sensitivity = 1.0    # lower it for pets or thin walls
# vacant_after_s = 20

# Keeps every record, so that any moment can be replayed.
# [recording]
# enabled = true
# budget_mb = 10000

# Outputs stay on this machine unless you open them.
[outputs.web]
port = {web_port}
# host = "0.0.0.0"
# token_file = "{web_token}"

[outputs.publisher]
port = {publisher_port}

# For Home Assistant.
# [outputs.mqtt]
# host = "broker.lan"
# username = "stirwave"
# password_file = "keys/mqtt.password"
"""


@dataclass(frozen=True)
class NewSite:
    site: Path
    daemon: str  # as the hosts reach it
    hosts: dict[str, Path]


def write_site(path: Path, layout: Layout, host: str, port: int, force: bool = False) -> NewSite:
    """Links with a `sender` hear that injector. The others each ping a router of their own."""
    folder = path.parent
    daemon = f"tcp://{host_and_port(host, port)}"
    daemon_key, daemon_secret = _key_pair()
    pairs = {link.name: _key_pair() for link in layout.links}
    private = {_DAEMON_KEY: daemon_secret, _WEB_TOKEN: secrets.token_urlsafe(32)}
    private |= {f"{HOSTS_FOLDER}/{name}/{config.KEY_FILE}": pair[1] for name, pair in pairs.items()}
    try:
        settings = _host_settings(layout, daemon, daemon_key)
    except CollectorError as error:
        raise UserError(str(error)) from None
    public = {f"{HOSTS_FOLDER}/{name}/{config.CONFIG_FILE}": ini for name, ini in settings.items()}
    keys = {name: pair[0] for name, pair in pairs.items()}
    public[path.name] = _site_text(layout, host, port, keys)

    for name in [path.name, *public, *private]:
        check_output(folder / name, force=force)
    for name, secret in private.items():
        atomic_write(folder / name, f"{secret}\n".encode(), mode=0o600)
    for name, text in public.items():
        atomic_write(folder / name, text.encode())
    return NewSite(path, daemon, {name: folder / HOSTS_FOLDER / name for name in settings})


def _key_pair() -> tuple[str, str]:
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def _host_settings(layout: Layout, daemon: str, daemon_key: str) -> dict[str, str]:
    settings = {}
    for link in layout.links:
        radio = {"channel": link.channel, "width_mhz": link.width_mhz, "rate_hz": link.rate_hz}
        mode = {"mode": "monitor"} if link.sender else {"mode": "client", "ssid": _ssid(link)}
        uplink = {"name": link.name, "daemon": daemon, "daemon_key": daemon_key}
        settings[link.name] = config.render(**uplink, **mode, **radio)
        if link.sender:
            settings[link.sender] = config.render(mode="inject", sender=link.sender, **radio)
    return settings


def _ssid(link: Link) -> str:
    return f"stirwave-{link.name}"


def _site_text(layout: Layout, host: str, port: int, keys: dict[str, str]) -> str:
    # Binding to every address also works when the daemon starts before the network.
    bound = host if is_loopback(host) else "::" if ":" in host else "0.0.0.0"
    head = _HEAD.format(
        version=SITE_VERSION,
        address=host_and_port(bound, port),
        daemon_key=_DAEMON_KEY,
        keys=toml_table("[listen.collector_keys]", keys),
    )
    grid = [_GRID.format(**layout.grid.model_dump())] if layout.grid else []
    links = [toml_table("[[links]]", x.model_dump(exclude_none=True)) for x in layout.links]
    tail = _TAIL.format(web_port=port + 1, publisher_port=port + 2, web_token=_WEB_TOKEN)
    return "\n".join([head, *grid, _LINKS + links[0], *links[1:], tail])
