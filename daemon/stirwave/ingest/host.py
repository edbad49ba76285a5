"""One collector of the site over all its runs: which links it feeds, and whether its radio fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from stirwave.csi.clock import US_PER_S
from stirwave.errors import UserError
from stirwave.ingest.run import Run, Stream
from stirwave.layout import Link
from stirwave_collector import wire

SILENT_AFTER_US = 2 * US_PER_S
_MAC = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")


@dataclass
class Host:
    name: str
    links: dict[str | None, int] = field(default_factory=dict)  # by sender; None takes any
    run: Run | None = None
    earlier_run: Run | None = None  # kept until this run's first record shows what lay between
    earlier_lost: int = 0  # in the host, by earlier runs and between them
    ignored: int = 0  # records of senders that no link takes

    @property
    def lost_in_host(self) -> int:
        return self.earlier_lost + (self.run.heartbeat.counters.lost_in_host if self.run else 0)

    def is_connected(self, now_us: int) -> bool:
        run = self.run
        return bool(run and not run.heartbeat.final and now_us - run.heard_us < SILENT_AFTER_US)

    def held(self, link: int) -> int:
        """The link's records that the present run has read and not delivered."""
        if self.run is None:
            return 0
        streams = self.run.streams.items()
        return sum(self.run.held(sender) for sender, stream in streams if stream.link == link)

    def assign(self, sender: str, stream: Stream) -> None:
        """Two senders measure two channels, so a link that could take either takes the busier."""
        assert self.run is not None
        link = self.links.get(sender.lower(), self.links.get(None))
        if sender == wire.UNKNOWN_SENDER and len(self.links) == 1:
            (link,) = self.links.values()
        for rival in self.run.streams.values():
            if link is not None and rival.link == link and rival is not stream:
                if stream.activity <= 2 * rival.activity:
                    link = None
                else:
                    rival.link = None
        stream.link = link

    def mismatch(self, link: Link) -> str:
        """How the card differs from the site file, or nothing."""
        radio = self.run.heartbeat.radio if self.run else wire.Radio()
        sender = (link.sender or "").lower()
        if link.channel and radio.channel and radio.channel != link.channel:
            return f"the card is on channel {radio.channel}, and the site says {link.channel}"
        if link.width_mhz and radio.width_mhz and radio.width_mhz != link.width_mhz:
            return f"the card uses {radio.width_mhz} MHz, and the site says {link.width_mhz}"
        joined = radio.access_point if radio.mode == "managed" else ""
        if joined and _MAC.fullmatch(sender) and joined != sender:
            return f"the card has joined {joined}, and the site says {sender}"
        return ""


def hosts_of(links: Sequence[Link]) -> dict[str, Host]:
    """By name in lower case."""
    hosts: dict[str, Host] = {}
    for index, link in enumerate(links):
        name = link.collector_name
        if not wire.NAME.fullmatch(name):
            raise UserError(
                f"no collector can be named {name!r}; give link {link.name!r} a `collector` "
                "of letters, digits and _ . : -"
            )
        host = hosts.setdefault(name.lower(), Host(name))
        sender = link.sender.lower() if link.sender else None
        if sender in host.links:
            raise UserError(
                f"links {links[host.links[sender]].name!r} and {link.name!r} share collector "
                f"{name!r}, so each needs a `sender` of its own"
            )
        host.links[sender] = index
    return hosts
