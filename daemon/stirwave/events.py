"""What stirwave reports. Every output carries these, with the same fields."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from stirwave.schema import Schema

Occupancy = Literal["occupied", "vacant", "unknown"]
NO_GESTURE = "none"  # a label in datasets and models, which never makes an event


class _Event(Schema):
    t: float  # stream time in seconds: Unix time where host times are known, else from 0


class PresenceEvent(_Event):
    type: Literal["presence"] = "presence"
    state: Occupancy
    motion: bool
    reason: str
    score: float = 0.0


class LocationEvent(_Event):
    type: Literal["location"] = "location"
    cells: tuple[int, ...]
    count: int
    probabilities: tuple[float, ...]
    degraded: bool = False
    reason: str = ""


class ZoneEvent(_Event):
    type: Literal["zone"] = "zone"
    zone: str
    state: Occupancy
    count: int


class GestureEvent(_Event):
    type: Literal["gesture"] = "gesture"
    label: str
    confidence: float
    start: float
    end: float


class LinkEvent(_Event):
    type: Literal["link"] = "link"
    link: str
    state: Literal["ok", "degraded", "silent"]
    rate_hz: float
    loss: float
    reason: str


class BaselineEvent(_Event):
    type: Literal["baseline"] = "baseline"
    state: str
    progress: float  # from 0 to 1
    reason: str


class ModelEvent(_Event):
    """Whether a model's answers can be had. Location from the geometry alone counts as a model."""

    type: Literal["model"] = "model"
    model: str
    task: Literal["gesture", "location", "sen"]
    state: Literal["running", "suspended"]
    reason: str


Event = (
    PresenceEvent
    | LocationEvent
    | ZoneEvent
    | GestureEvent
    | LinkEvent
    | BaselineEvent
    | ModelEvent
)

_EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


def parse_event(text: str | bytes) -> Event:
    """The inverse of an event's `model_dump_json()`."""
    return _EVENT.validate_json(text)
