"""The stretch of a replay that `--from` and `--to` pick."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from stirwave.csi.clock import EARLIEST_UNIX_TIME_S
from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.outputs.lines import format_time


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float

    def select(self, events: Iterable[Event]) -> Iterator[Event]:
        return (event for event in events if self.start <= event.t <= self.end)


def parse_stretch(start: str | None, end: str | None, first_t: float) -> Stretch:
    """`first_t` is the stream time at which the take begins."""
    stretch = Stretch(
        -math.inf if start is None else _parse_moment(start, first_t),
        math.inf if end is None else _parse_moment(end, first_t),
    )
    if not stretch.start <= stretch.end:
        raise UserError(f"--from {start} is not before --to {end}")
    if stretch.end < first_t:
        raise UserError(f"--to {end} is before the take begins, at {format_time(first_t).strip()}")
    return stretch


def _parse_moment(text: str, first_t: float) -> float:
    try:
        if ":" not in text:
            seconds = float(text)
            return seconds if seconds >= EARLIEST_UNIX_TIME_S else first_t + seconds
        if first_t < EARLIEST_UNIX_TIME_S:
            raise UserError(
                f"this take has no host times, so give {text} as seconds from its start"
            )
        if "-" in text[:5]:
            return datetime.fromisoformat(text).timestamp()
        begun = datetime.fromtimestamp(first_t)
        moment = datetime.combine(begun, time.fromisoformat(text if text[2] == ":" else f"0{text}"))
    except ValueError, IndexError:
        raise UserError(
            f"{text!r} is not seconds, a time such as 14:05:30, or a date such as 2027-01-04T14:05"
        ) from None
    # 00:10 in a recording that began at 23:50 is the next day's.
    is_next_day = moment.timestamp() < first_t - 3600
    return (moment + timedelta(days=is_next_day)).timestamp()
