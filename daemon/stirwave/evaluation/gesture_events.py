"""Scores gesture events against what really happened.

An event belongs to the gesture that holds its midpoint. The first one there with the right label
is a hit. Every other event is false: a repeat, a wrong label, or one where there was no gesture.
"""

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.evaluation.scoring import ratio
from stirwave.events import NO_GESTURE, Event, GestureEvent
from stirwave.layout import Layout
from stirwave.storage.playback import take_blocks
from stirwave.storage.tables import read_table
from stirwave.storage.takes import Take

GESTURES_FILE = "gestures.csv"


@dataclass(frozen=True)
class Truth:
    label: str
    start: float
    end: float
    is_timed: bool = True  # False for a clip, which holds its gesture somewhere inside


@dataclass(frozen=True)
class EventScores:
    gestures: int = 0
    hits: int = 0
    false_events: int = 0
    seconds: float = 0.0
    # For each hit, from the gesture's end to the event. In a clip, the end is the event's own.
    delays_s: tuple[float, ...] = ()

    def __add__(self, other: EventScores) -> EventScores:
        return EventScores(*(vars(self)[name] + value for name, value in vars(other).items()))

    @property
    def recall(self) -> float | None:
        return ratio(self.hits, self.gestures)

    @property
    def precision(self) -> float | None:
        return ratio(self.hits, self.hits + self.false_events)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.hits, self.gestures + self.hits + self.false_events)

    @property
    def false_per_hour(self) -> float | None:
        return ratio(3600 * self.false_events, self.seconds)

    @property
    def delay_s(self) -> float | None:
        """The median."""
        return float(np.median(self.delays_s)) if self.delays_s else None

    @property
    def worst_delay_s(self) -> float | None:
        return max(self.delays_s, default=None)


def score_events(events: Iterable[Event], truths: Sequence[Truth], seconds: float) -> EventScores:
    """`seconds` is the length of the stream. Events of other types are passed over."""
    missed = sorted((t for t in truths if t.label.casefold() != NO_GESTURE), key=lambda t: t.end)
    gestures, false_events, delays_s = len(missed), 0, []
    for event in events:
        if not isinstance(event, GestureEvent):
            continue
        middle, label = (event.start + event.end) / 2, event.label.casefold()
        later = range(bisect.bisect_left(missed, middle, key=lambda t: t.end), len(missed))
        fits = (i for i in later if missed[i].start <= middle)
        index = next((i for i in fits if missed[i].label.casefold() == label), None)
        if index is None:
            false_events += 1
        else:
            truth = missed.pop(index)
            delays_s.append(event.t - (truth.end if truth.is_timed else event.end))
    return EventScores(gestures, len(delays_s), false_events, seconds, tuple(delays_s))


def truth_path(take: Path) -> Path:
    """Where a continuous take lists its gestures: in its folder, or beside its log."""
    return take / GESTURES_FILE if take.is_dir() else take.parent / f"{take.stem}.{GESTURES_FILE}"


def first_record_s(take: Take, layout: Layout) -> float:
    """The stream time from which a truth file counts."""
    for block in take_blocks(take, layout):
        if isinstance(block, Block) and block.counts.any():
            return block.start_s + float(block.offset_s[block.counts > 0, 0].min())
    raise UserError(f"{take.path} holds no records")


def read_truths(path: Path, first_s: float) -> list[Truth]:
    """The file counts seconds from the take's first record, which is at stream time `first_s`."""
    truths = []
    for line, row in read_table(path, [("gesture",), ("start",), ("end",)]):
        try:
            start, end = (float(row[column].replace(",", ".")) for column in ("start", "end"))
        except ValueError:
            raise UserError(f"{path}, line {line}: `start` and `end` must be seconds") from None
        if not -math.inf < start < end < math.inf:
            raise UserError(f"{path}, line {line}: a gesture cannot last from {start} to {end} s")
        truths.append(Truth(row["gesture"], first_s + start, first_s + end))
    return truths
