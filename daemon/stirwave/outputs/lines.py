"""An event as one line for people to read."""

import time

from stirwave.csi.clock import EARLIEST_UNIX_TIME_S
from stirwave.events import (
    BaselineEvent,
    Event,
    GestureEvent,
    LinkEvent,
    LocationEvent,
    ModelEvent,
    PresenceEvent,
    ZoneEvent,
)
from stirwave.printable import printable


def format_time(t: float) -> str:
    if t < EARLIEST_UNIX_TIME_S:
        return f"{t:8.2f} s"
    return f"{time.strftime('%H:%M:%S', time.localtime(t))}.{int(t % 1 * 10)}"


def format_event(event: Event) -> str:
    reason = getattr(event, "reason", "")
    line = f"{format_time(event.t)}  {event.type:<8}  {_describe(event)}"
    line += f" ({reason})" if reason else ""
    return printable(line)


def _describe(event: Event) -> str:
    match event:
        case PresenceEvent():
            return event.state + (", moving" if event.motion else "")
        case LocationEvent(cells=()):
            return "nobody on the grid"
        case LocationEvent():
            noun = "cell" if len(event.cells) == 1 else "cells"
            return f"{noun} {' '.join(map(str, event.cells))}"
        case ZoneEvent():
            return f"{event.zone} {event.state}"
        case GestureEvent():
            return (
                f"{event.label}, {event.confidence:.0%} sure, {event.end - event.start:.1f} s long"
            )
        case LinkEvent():
            return f"{event.link} {event.state}, {event.rate_hz:g} packets/s, {event.loss:.0%} lost"
        case BaselineEvent():
            return event.state + (f" {event.progress:.0%}" if 0 < event.progress < 1 else "")
        case ModelEvent():
            return f"{event.model} {event.state}"
