"""Scores presence on labelled takes: time in the right state, delay, and changes per hour."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from stirwave.errors import UserError
from stirwave.evaluation.scoring import OnRow, print_unreadable, score_each, shown
from stirwave.events import Event, Occupancy, PresenceEvent
from stirwave.layout import Layout
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage.datasets import Dataset, Row
from stirwave.storage.given_baselines import open_baseline
from stirwave.storage.playback import replay_take

_HOUR_S = 3600
_STATES: dict[str, Occupancy] = {
    "empty": "vacant",
    "vacant": "vacant",
    "occupied": "occupied",
    "moving": "occupied",
    "still": "occupied",
}


@dataclass(frozen=True)
class Spell:
    """A stretch of time in one state."""

    state: Occupancy
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TakeScores:
    take: str
    truth: Occupancy
    seconds: float
    right_s: float
    wrong_s: float  # the rest is unknown
    delay_s: float | None  # until the first right answer
    changes: int  # after the first answer, right or wrong


@dataclass(frozen=True)
class Scores:
    right_share: float
    wrong_share: float
    unknown_share: float
    occupied_delay_s: float | None  # means over the takes that got a right answer
    vacant_delay_s: float | None
    changes_per_hour: float
    takes: tuple[TakeScores, ...]
    unreadable: tuple[str, ...]


def spells(events: Iterable[Event], start_s: float, end_s: float) -> list[Spell]:
    """The states from `start_s` to `end_s`. Before the first event, the state is unknown."""
    changes: list[tuple[Occupancy, float]] = [("unknown", start_s)]
    for event in events:
        if isinstance(event, PresenceEvent) and event.t < end_s and event.state != changes[-1][0]:
            changes.append((event.state, max(event.t, start_s)))
    pairs = itertools.pairwise([*changes, ("unknown", end_s)])
    return [Spell(state, from_s, to_s) for (state, from_s), (_, to_s) in pairs if to_s > from_s]


def score_spells(take: str, truth: Occupancy, states: list[Spell]) -> TakeScores:
    answers = [spell for spell in states if spell.state != "unknown"]
    right = [spell for spell in answers if spell.state == truth]
    return TakeScores(
        take=take,
        truth=truth,
        seconds=_seconds(states),
        right_s=_seconds(right),
        wrong_s=_seconds(spell for spell in answers if spell.state != truth),
        delay_s=round(right[0].start_s - states[0].start_s, 3) if right else None,
        changes=len(states) - 1 - states.index(answers[0]) if answers else 0,
    )


def evaluate(dataset: Dataset, on_row: OnRow | None = None) -> Scores:
    """Each take starts cold, or from its row's baseline, and its label covers the whole of it."""
    truths = {row.path: _truth(row) for row in dataset}

    def score(row: Row) -> TakeScores:
        return score_spells(row.columns["take"], truths[row.path], _replay(row, dataset.layout))

    takes, unreadable = score_each([row for row in dataset if not row.is_baseline], score, on_row)
    seconds = sum(take.seconds for take in takes)
    if not seconds:
        raise UserError(f"{dataset.folder} has no take to score")
    right_share = sum(take.right_s for take in takes) / seconds
    wrong_share = sum(take.wrong_s for take in takes) / seconds
    return Scores(
        right_share=right_share,
        wrong_share=wrong_share,
        unknown_share=max(0, 1 - right_share - wrong_share),
        occupied_delay_s=_mean_delay_s(takes, "occupied"),
        vacant_delay_s=_mean_delay_s(takes, "vacant"),
        changes_per_hour=sum(take.changes for take in takes) / seconds * _HOUR_S,
        takes=tuple(takes),
        unreadable=unreadable,
    )


def print_scores(scores: Scores) -> None:
    from stirwave.cli.console import print_table

    rows = (
        (t.take, t.truth, *map(_in_s, (t.seconds, t.right_s, t.wrong_s, t.delay_s)), t.changes)
        for t in scores.takes
    )
    print_table(["take", "truth", "length", "right", "wrong", "delay", "changes"], rows)
    print(
        f"right {scores.right_share:.1%} of the time, wrong {scores.wrong_share:.1%},"
        f" unknown {scores.unknown_share:.1%}\n"
        f"mean delay {_in_s(scores.occupied_delay_s)} to occupied,"
        f" {_in_s(scores.vacant_delay_s)} to vacant; {scores.changes_per_hour:.1f} changes an hour"
    )
    print_unreadable(scores.unreadable)


def _truth(row: Row) -> Occupancy:
    take = row.columns["take"]
    if state := row.columns.get("state"):
        if state.casefold() not in _STATES:
            raise UserError(f"{take}: `state` is {state!r}, not one of {', '.join(_STATES)}")
        return _STATES[state.casefold()]
    if row.cells is not None:
        return "occupied" if row.cells else "vacant"
    raise UserError(f"{take}: presence is scored against a `state` or `cells` column")


def _replay(row: Row, site: Layout | None) -> list[Spell]:
    take = row.open()
    layout = Layout(links=(site or take.layout()).links)  # with no grid, location stays off
    baseline = open_baseline(row.baseline, layout) if row.baseline else None
    pipeline = Pipeline(layout, baseline=baseline, trust_baseline=True)
    events = [event for event in replay_take(take, pipeline) if isinstance(event, PresenceEvent)]
    return spells(events, take.first_t, pipeline.t)


def _seconds(states: Iterable[Spell]) -> float:
    return round(sum(spell.end_s - spell.start_s for spell in states), 3)


def _mean_delay_s(takes: list[TakeScores], truth: Occupancy) -> float | None:
    delays_s = [t.delay_s for t in takes if t.truth == truth and t.delay_s is not None]
    return sum(delays_s) / len(delays_s) if delays_s else None


def _in_s(seconds: float | None) -> str:
    return shown(seconds, "{:.1f} s")
