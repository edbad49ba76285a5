"""A site as Home Assistant's MQTT entities: their discovery messages, and what each one reads."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from stirwave.events import (
    BaselineEvent,
    GestureEvent,
    LinkEvent,
    LocationEvent,
    ModelEvent,
    ZoneEvent,
)
from stirwave.outputs.state import Board, SiteInfo
from stirwave.site.outputs import MqttSettings

# A broker that crashes sends no last will, and may come back with "online" still retained.
# So readings also expire, and the bridge repeats them well before they do.
EXPIRE_AFTER_S = 180
PRESS = "PRESS"

_DIAGNOSTIC = {"entity_category": "diagnostic"}
_LINK_FIGURES: dict[str, dict[str, Any]] = {
    "rate": {"unit_of_measurement": "Hz", "device_class": "frequency"},
    "loss": {"unit_of_measurement": "%"},
    "signal": {"unit_of_measurement": "dBm", "device_class": "signal_strength"},
}

type Readings = dict[str, str | None]  # by entity key; None where it is unavailable


@dataclass(frozen=True)
class Entity:
    component: str
    key: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)


def slug(name: str) -> str:
    """Safe in a topic. A name that had to change gets a hash, so that no two names meet."""
    safe = re.sub(r"[^0-9A-Za-z_-]+", "_", name)
    return safe if safe == name else f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


class Topics:
    def __init__(self, settings: MqttSettings, site: SiteInfo) -> None:
        site_id = settings.id or f"{slug(site.name)}_{site.fingerprint}"
        self.base = f"{settings.topic_prefix}/{site_id}"
        self.status = f"{self.base}/status"
        self.calibrate = f"{self.base}/calibrate"
        self.gesture = f"{self.base}/gesture"
        self.birth = f"{settings.discovery_prefix}/status"
        self.node = f"stirwave_{site_id}"
        self._prefix = settings.discovery_prefix

    def config(self, component: str, key: str) -> str:
        return f"{self._prefix}/{component}/{self.node}/{key}/config"

    def state(self, key: str) -> str:
        return f"{self.base}/{key}"

    def availability(self, key: str) -> str:
        return f"{self.base}/{key}/availability"


def discovery_messages(site: SiteInfo, topics: Topics) -> dict[str, str]:
    release = version("stirwave")
    model = "Wi-Fi sensing" + (" (simulated)" if site.simulated else "")
    device = {"identifiers": [topics.base], "name": site.name, "manufacturer": "stirwave"}
    messages = {}
    for entity in _entities(site):
        is_button = entity.component == "button"
        own = [] if is_button else [topics.availability(entity.key)]
        config = {
            "name": entity.name,
            "unique_id": topics.state(entity.key),
            "command_topic" if is_button else "state_topic": topics.state(entity.key),
            "availability": [{"topic": topic} for topic in (topics.status, *own)],
            "availability_mode": "all",
            "device": {**device, "model": model, "sw_version": release},
            "origin": {"name": "stirwave", "sw_version": release},
            **entity.options,
        }
        if entity.component.endswith("sensor"):
            config["expire_after"] = EXPIRE_AFTER_S
        messages[topics.config(entity.component, entity.key)] = json.dumps(config)
    return messages


def _entities(site: SiteInfo) -> list[Entity]:
    occupancy = {"device_class": "occupancy"}
    measurement = {"state_class": "measurement"}
    entities = [
        Entity("binary_sensor", "occupancy", "Occupancy", occupancy),
        Entity("binary_sensor", "motion", "Motion", {"device_class": "motion"}),
        Entity("sensor", "baseline", "Baseline", _DIAGNOSTIC),
        Entity("button", "calibrate", "Calibrate", {"entity_category": "config"}),
    ]
    if site.locates:
        entities.append(Entity("sensor", "people", "People", measurement))
        entities += [
            Entity("binary_sensor", _zone_key(zone), zone, occupancy) for zone in site.layout.zones
        ]
    if site.gestures:
        entities.append(Entity("event", "gesture", "Gesture", {"event_types": site.gestures}))
    states = {**_DIAGNOSTIC, "device_class": "enum", "options": ["ok", "degraded", "silent"]}
    # Figures that change all day would fill the recorder, so the user turns them on.
    figure = {**_DIAGNOSTIC, **measurement, "enabled_by_default": False}
    for link in site.layout.link_names:
        entities.append(Entity("sensor", _link_key(link, "state"), f"{link} state", states))
        entities += [
            Entity("sensor", _link_key(link, what), f"{link} {what}", figure | options)
            for what, options in _LINK_FIGURES.items()
        ]
    return entities


def room_readings(board: Board) -> Readings:
    site, presence = board.site, board.presence
    is_known = presence.state != "unknown"
    readings: Readings = {
        "occupancy": _on_off(presence.state == "occupied") if is_known else None,
        "motion": _on_off(presence.motion) if is_known else None,
    }
    if site.locates:
        location = board.one(LocationEvent)
        readings["people"] = str(location.count) if location and is_known else None
        zones = {event.zone: event.state for event in board.all(ZoneEvent) if is_known}
        for zone in site.layout.zones:
            state = zones.get(zone, "unknown")
            readings[_zone_key(zone)] = None if state == "unknown" else _on_off(state == "occupied")
    if site.gestures:
        models = [event.state for event in board.all(ModelEvent) if event.task == "gesture"]
        has_input = any(event.state != "silent" for event in board.all(LinkEvent))
        is_listening = has_input and not board.stalled and (not models or "running" in models)
        readings["gesture"] = "" if is_listening else None  # it has no value to retain
    return readings


def diagnostic_readings(board: Board) -> Readings:
    baseline = board.one(BaselineEvent)
    readings: Readings = {"baseline": baseline.state if baseline else None}
    states = {event.link: event.state for event in board.all(LinkEvent)}
    figures = {link.name: link for link in board.status.links} if board.status else {}
    for name in board.site.layout.link_names:
        link = figures.get(name)
        readings[_link_key(name, "state")] = states.get(name, "silent")
        readings[_link_key(name, "rate")] = f"{link.rate_hz:.1f}" if link else None
        readings[_link_key(name, "loss")] = f"{link.loss * 100:.1f}" if link else None
        signal = link.signal_dbm if link else None
        readings[_link_key(name, "signal")] = None if signal is None else f"{signal:.0f}"
    return dict.fromkeys(readings) if board.stalled else readings


def reading_messages(readings: Readings, topics: Topics) -> dict[str, str]:
    """In an order in which an entity is never available with an old value."""
    lost = {topics.availability(key): "offline" for key, v in readings.items() if v is None}
    found = {topics.availability(key): "online" for key, v in readings.items() if v is not None}
    # "None" is Home Assistant's word for unknown, and overwrites a retained "OFF".
    values = {topics.state(key): v or "None" for key, v in readings.items() if key != "gesture"}
    return lost | values | found


def gesture_payload(event: GestureEvent) -> str:
    return json.dumps({"event_type": event.label, **event.model_dump(exclude={"type"})})


def _on_off(is_on: bool) -> str:
    return "ON" if is_on else "OFF"


def _zone_key(zone: str) -> str:
    return f"zone_{slug(zone)}"


def _link_key(link: str, what: str) -> str:
    return f"link_{slug(link)}_{what}"
