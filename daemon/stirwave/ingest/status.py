"""The daemon's account of itself: what the API serves and `stirwave status` prints."""

from typing import Literal

from stirwave.events import BaselineEvent, ModelEvent, PresenceEvent
from stirwave.schema import Schema

STATUS_VERSION = 1

Load = Literal["ok", "skipping inference", "dropping records"]


class RecordCounts(Schema):
    """One link's records since the daemon started: read = sensed + late + dropped + waiting."""

    read: int = 0  # by the collector
    sensed: int = 0
    late: int = 0  # arrived after their block had closed
    dropped_in_transit: int = 0  # pushed out of the collector's backlog, or lost with it
    dropped_in_daemon: int = 0  # over the rate limit, or given up by a daemon that fell behind
    waiting: int = 0  # in the collector's backlog or the daemon's queue
    lost_in_host: int = 0  # counted by the driver but never read, so not part of `read`

    @property
    def dropped(self) -> int:
        return self.dropped_in_transit + self.dropped_in_daemon


class LinkStatus(Schema):
    name: str
    collector: str
    state: Literal["ok", "degraded", "silent"]
    reason: str = ""
    remedy: str = ""
    rate_hz: float = 0.0
    # Shares of the packets sent in the last few seconds, from 0 to 1.
    loss: float = 0.0
    loss_on_air: float = 0.0
    loss_in_host: float = 0.0
    loss_in_transit: float = 0.0
    signal_dbm: float | None = None
    shape: str | None = None  # streams, antennas and width, such as "1x3 ABC 20 MHz"
    clock_error_ms: float | None = None
    clock_source: Literal["round trip", "counter"] | None = None
    counts: RecordCounts = RecordCounts()


class CollectorStatus(Schema):
    name: str
    connected: bool
    clock_offset_s: float | None = None  # its wall clock minus the daemon's
    round_trip_ms: float | None = None
    channel: int | None = None
    width_mhz: int | None = None
    access_point: str | None = None
    senders: tuple[str, ...] = ()  # that it has heard in this run
    ignored: int = 0  # records of senders that no link takes


class RecordingStatus(Schema):
    state: Literal["off", "recording", "stopped"] = "off"
    reason: str = ""
    path: str | None = None


class Status(Schema):
    version: int = STATUS_VERSION
    t: float  # the daemon's clock, as in events
    site: str
    simulated: bool = False
    listening: str = ""  # where collectors connect
    uptime_s: float = 0.0
    load: Load = "ok"
    presence: PresenceEvent | None = None
    baseline: BaselineEvent | None = None
    models: tuple[ModelEvent, ...] = ()
    links: tuple[LinkStatus, ...] = ()
    collectors: tuple[CollectorStatus, ...] = ()
    recording: RecordingStatus = RecordingStatus()
    problems: tuple[str, ...] = ()  # recent refusals, a failed reload, a baseline not saved


def describe_links(status: Status) -> str:
    return f"{sum(link.state == 'ok' for link in status.links)} of {len(status.links)} links ok"


def describe_totals(status: Status) -> str:
    def total(name: str) -> str:
        return f"{sum(getattr(link.counts, name) for link in status.links)} {name}"

    parts = " + ".join(map(total, ("sensed", "late", "dropped", "waiting")))
    return f"Records: {total('read')} = {parts}; {total('lost_in_host').replace('_', ' ')}"
