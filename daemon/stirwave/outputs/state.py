"""What is true of a site at present, folded from its events. A late subscriber gets this first."""

import hashlib
import socket
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from stirwave.events import (
    NO_GESTURE,
    BaselineEvent,
    Event,
    GestureEvent,
    LinkEvent,
    LocationEvent,
    ModelEvent,
    PresenceEvent,
    ZoneEvent,
)
from stirwave.inference.binding import BoundModel
from stirwave.inference.metadata import Origin, Task
from stirwave.ingest.status import Status
from stirwave.layout import Layout
from stirwave.schema import Schema

STATE_VERSION = 1
STOPPED = "the daemon has stopped"
KEPT_GESTURES = 50
KEPT_PRESENCE_CHANGES = 2000


class ModelSummary(Schema):
    name: str
    task: Task
    origin: Origin


class SiteInfo(Schema):
    """What a site is, and what it can sense."""

    name: str
    layout: Layout
    fingerprint: str = ""  # tells apart two sites of one name, such as two hosts' site.toml
    simulated: bool = False
    models: tuple[ModelSummary, ...] = ()
    gestures: tuple[str, ...] = ()
    locates: bool = False


class Heartbeat(Schema):
    type: Literal["heartbeat"] = "heartbeat"
    t: float
    stalled: bool
    status: Status | None


class State(Schema):
    type: Literal["state"] = "state"
    version: int = STATE_VERSION
    t: float
    site: SiteInfo
    replay: bool
    stalled: bool
    presence: PresenceEvent
    location: LocationEvent | None
    zones: tuple[ZoneEvent, ...]
    links: tuple[LinkEvent, ...]
    baseline: BaselineEvent | None
    models: tuple[ModelEvent, ...]
    gestures: tuple[GestureEvent, ...]  # the latest, oldest first
    history: tuple[PresenceEvent, ...]  # likewise
    status: Status | None


def describe_site(
    name: str,
    layout: Layout,
    models: Sequence[BoundModel] = (),
    simulated: bool = False,
    path: Path | None = None,
) -> SiteInfo:
    infos = [bound.model.info for bound in models]
    grid = layout.grid or next((info.grid for info in infos if info.grid), None)
    labels = (label for info in infos if info.task == "gesture" for label in info.labels)
    has_model = any(info.task == "location" for info in infos)
    where = f"{socket.gethostname()}\0{path and path.resolve()}\0{name}"
    return SiteInfo(
        name=name.encode(errors="replace").decode(),  # a file name need not be valid text
        layout=layout.model_copy(update={"grid": grid}),
        fingerprint=hashlib.sha256(where.encode(errors="replace")).hexdigest()[:6],
        simulated=simulated,
        models=tuple(
            ModelSummary(name=bound.model.name, task=info.task, origin=info.data.origin)
            for bound, info in zip(models, infos, strict=True)
        ),
        gestures=tuple(dict.fromkeys(label for label in labels if label != NO_GESTURE)),
        locates=has_model or (grid is not None and any(link.is_placed for link in layout.links)),
    )


def subject(event: Event) -> tuple[str, str]:
    """Events with one subject replace each other."""
    match event:
        case LinkEvent():
            return event.type, event.link
        case ZoneEvent():
            return event.type, event.zone
        case ModelEvent() if event.task != "location":  # a site has one locator, by any name
            return event.type, event.model
    return event.type, ""


class Board:
    def __init__(self, site: SiteInfo, replay: bool = False) -> None:
        self.site = site
        self.replay = replay
        self.t = 0.0
        self.stalled = False
        self.status: Status | None = None
        self.presence = PresenceEvent(t=0, state="unknown", motion=False, reason="no data yet")
        self.gestures: deque[GestureEvent] = deque(maxlen=KEPT_GESTURES)
        self.history: deque[PresenceEvent] = deque(maxlen=KEPT_PRESENCE_CHANGES)
        self._gesture_counts: Counter[str] = Counter()
        self._latest: dict[tuple[str, str], Event] = {subject(self.presence): self.presence}

    @classmethod
    def from_state(cls, state: State) -> Board:
        board = cls(state.site, state.replay)
        standing = (*state.models, *state.links, *state.zones, state.baseline, state.location)
        for event in (*(state.history or [state.presence]), *state.gestures, *standing):
            if event is not None:
                board.apply(event)
        board.t, board.stalled, board.status = state.t, state.stalled, state.status
        return board

    def apply(self, event: Event) -> None:
        self.t = max(self.t, event.t)
        if isinstance(event, GestureEvent):
            self.gestures.append(event)
            self._gesture_counts[event.label] += 1
            return
        if isinstance(event, PresenceEvent):
            self.presence = event
            self.history.append(event)
        if _ends_location(event):
            self._latest.pop(("location", ""), None)
        self._latest[subject(event)] = event

    def change_site(self, site: SiteInfo) -> None:
        """Forgets what the new site no longer has."""
        gone = _subjects(self.site) - _subjects(site)
        if site.layout.grid != self.site.layout.grid:
            gone.add(("location", ""))
        self._latest = {key: event for key, event in self._latest.items() if key not in gone}
        self.site = site

    def all[Kind: Event](self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(event for event in self._latest.values() if isinstance(event, kind))

    def one[Kind: Event](self, kind: type[Kind]) -> Kind | None:
        return next(iter(self.all(kind)), None)

    def gesture_counts(self) -> dict[str, int]:
        return {label: self._gesture_counts[label] for label in self.site.gestures}

    def standing(self) -> list[Event]:
        """The events that still hold, oldest first. A gesture is over when it is reported."""
        return sorted(self._latest.values(), key=lambda event: event.t)

    def doubts(self, reason: str) -> list[Event]:
        """The events that take back every claim about who is here."""
        zones = self.site.layout.zones
        return [
            PresenceEvent(t=self.t, state="unknown", motion=False, reason=reason),
            *(ZoneEvent(t=self.t, zone=zone, state="unknown", count=0) for zone in zones),
        ]

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(t=self.t, stalled=self.stalled, status=self.status)

    def state(self) -> State:
        return State(
            t=self.t,
            site=self.site,
            replay=self.replay,
            stalled=self.stalled,
            presence=self.presence,
            location=self.one(LocationEvent),
            zones=self.all(ZoneEvent),
            links=self.all(LinkEvent),
            baseline=self.one(BaselineEvent),
            models=self.all(ModelEvent),
            gestures=tuple(self.gestures),
            history=tuple(self.history),
            status=self.status,
        )


def _ends_location(event: Event) -> bool:
    if isinstance(event, ModelEvent):
        return event.task == "location" and event.state == "suspended"
    return isinstance(event, PresenceEvent) and event.state == "unknown"


def _subjects(site: SiteInfo) -> set[tuple[str, str]]:
    return {
        *(("link", name) for name in site.layout.link_names),
        *(("zone", name) for name in site.layout.zones),
        *(("model", model.name) for model in site.models),
        *((("model", ""), ("location", "")) if site.locates else ()),
    }
