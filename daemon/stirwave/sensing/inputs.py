"""What goes into the pipeline besides records. With the batches, these decide every event."""

from dataclasses import dataclass

from stirwave.inference.binding import BoundModel
from stirwave.layout import Layout
from stirwave.sensing.presence import PresenceSettings


@dataclass(frozen=True)
class Tick:
    """Stream time has reached `now_us`."""

    now_us: int
    skip_inference: bool = False  # the first thing to give up when behind


@dataclass(frozen=True)
class Shed:
    """Drop the records before `before_us`: the last resort when behind."""

    before_us: int


@dataclass(frozen=True)
class Calibrate:
    """The user says that the room is empty: take a new baseline."""


@dataclass(frozen=True)
class LinkNote:
    """A fault that the records cannot show, such as a wrong channel. An empty reason clears it."""

    link: int
    reason: str


@dataclass(frozen=True)
class Reload:
    layout: Layout
    models: tuple[BoundModel, ...]
    presence: PresenceSettings


@dataclass(frozen=True)
class Finish:
    """The input has ended."""


Command = Tick | Shed | Calibrate | LinkNote | Reload | Finish
