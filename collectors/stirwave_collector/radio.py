"""Asks `iw` what the card is tuned to. pyroute2's nl80211 classes cannot set a channel."""

from __future__ import annotations

import re

from stirwave_collector import wire
from stirwave_collector.channels import channel_number
from stirwave_collector.host import Host


def read_radio(host: Host, interface: str) -> wire.Radio:
    info = host.run(["iw", "dev", interface, "info"])
    mode = _find(r"^\s*type (\w+)", info)
    link = host.run(["iw", "dev", interface, "link"]) if mode == "managed" else ""
    frequency = _find(r"^\s*channel \d+ \((\d+)", info) or _find(r"^\s*freq: (\d+)", link)
    # iw 3.4, on Ubuntu 14.04, prints "HT20" or "HT40-" where later ones print "width: 20 MHz".
    width = _find(r"^\s*channel .*(?:width: |HT)(\d+)", info)
    return wire.Radio(
        mode=mode,
        channel=channel_number(int(frequency or 0)),
        frequency_mhz=int(frequency or 0),
        width_mhz=int(width or 0),
        access_point=_find(r"\AConnected to ([0-9a-f:]{17})", link),
    )


def _find(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""
