"""A simulated week of a one-link home through the pipeline, with its answers checked.

One person comes home, moves about, sits, shifts a chair, sleeps and goes out again, through a door
that is left at a new angle each time. The router restarts every second night and every second noon.
The daemon restarts twice a day, once during sleep, and keeps nothing but its saved baseline.
"""

import argparse
import sys
import time
from dataclasses import astuple, dataclass, field

import numpy as np
import psutil

from stirwave.cli.console import print_json, print_table, progress
from stirwave.csi.align import Batch
from stirwave.evaluation.presence import spells
from stirwave.events import Event, PresenceEvent
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import Door, Furniture, Person, Radio, Scene, inputs, single_link
from stirwave.storage.baselines import baseline_from_bytes, baseline_to_bytes

HOUR_S = 3600
DAY_S = 24 * HOUR_S
START_HOUR = 10  # of the clock on the wall, when each simulated day starts
CLEARING_S = 300  # after somebody has left, the room may take this long to read vacant
MAX_GROWTH_MB = 10
_DOWNTIME_S = 20

Span = tuple[float, float]


@dataclass
class Day:
    false_occupancies: int = 0
    false_occupied_s: float = 0
    vacant_asleep_s: float = 0
    vacant_awake_s: float = 0
    unknown_s: float = 0
    memory_mb: float = 0
    cpu_s: float = 0


@dataclass
class Outcome:
    presence: list[PresenceEvent] = field(default_factory=list)
    days: list[Day] = field(default_factory=list)
    simulated: int = 0
    sensed: int = 0
    late_or_dropped: int = 0
    while_down: int = 0


def home(days: int, seed: int) -> tuple[Scene, list[float]]:
    """The scene, and the times at which the daemon restarts."""
    rng = np.random.default_rng(seed)
    scene = Scene(single_link(rate_hz=10), seed, radio=Radio(streams=2, jitter=0.5), room_seed=seed)
    person, door = scene.add_person(), scene.add(Door(scene.room.door_m))
    chair = scene.add(Furniture(scene.room.random_spot(rng)))
    bed_m = scene.room.random_spot(rng)
    restarts_s = []
    for day in range(days):

        def at(hour: float, day: int = day) -> float:
            return day * DAY_S + (hour - START_HOUR + rng.uniform(-0.5, 0.5)) * HOUR_S

        person.enter(at(13 if day % 7 >= 5 else 18))
        door.swing(person.now_s - 1, 85).swing(person.now_s + 2, rng.choice([0, 20, 85]))
        person.walk_to(scene.room.random_spot(rng))
        chair.move(person.now_s, person.position_m)
        _potter(scene, person, at(23), rng)
        person.walk_to(bed_m).turn(rng.uniform(0, 360)).sleep(at(31) - person.now_s)
        _potter(scene, person, at(32.2), rng)
        person.leave()
        door.swing(person.now_s - 2, 85).swing(person.now_s + 0.5, rng.choice([0, 20]))
        scene.restart_router(at(11.5 if day % 2 else 27), seconds=rng.uniform(40, 120))
        restarts_s += [at(rng.uniform(11, 22)), at(rng.uniform(25, 30))]
    return scene, restarts_s


def _potter(scene: Scene, person: Person, until_s: float, rng: np.random.Generator) -> None:
    while person.now_s < until_s:
        for _ in range(rng.integers(1, 5)):
            person.walk_to(scene.room.random_spot(rng)).stand(rng.uniform(2, 40))
        rest_s = min(rng.uniform(120, 1800), until_s - person.now_s)
        person.sit(rest_s).fidget(rng.uniform(2, 10))


def live_through(scene: Scene, days: int, restarts_s: list[float]) -> Outcome:
    outcome, process = Outcome(), psutil.Process()
    pipeline: Pipeline | None = Pipeline(scene.layout)
    saved, up_at_s, cpu_s = None, 0.0, time.process_time()

    def keep(events: list[Event]) -> None:
        outcome.presence += [event for event in events if isinstance(event, PresenceEvent)]

    def stop(pipeline: Pipeline) -> bytes | None:
        keep(pipeline.finish())
        keep([PresenceEvent(t=pipeline.t, state="unknown", motion=False, reason="no daemon")])
        outcome.sensed += pipeline.counts[0].sensed
        outcome.late_or_dropped += pipeline.counts[0].late + pipeline.counts[0].dropped
        baseline = pipeline.room.snapshot()
        return baseline_to_bytes(baseline) if baseline else saved

    with progress("Living", days * DAY_S) as advance:
        for item in inputs(scene, days * DAY_S, tick_s=10):
            if isinstance(item, Batch):
                outcome.simulated += len(item.records)
                if pipeline:
                    pipeline.push(item)
                else:
                    outcome.while_down += len(item.records)
                continue
            advance(10)
            now_s = item.now_us / 1e6
            if pipeline:
                keep(pipeline.apply(item))
                if restarts_s and now_s >= restarts_s[0]:
                    saved, pipeline, up_at_s = stop(pipeline), None, restarts_s.pop(0) + _DOWNTIME_S
            elif now_s >= up_at_s:
                pipeline = Pipeline(
                    scene.layout, baseline=baseline_from_bytes(saved) if saved else None
                )
            if now_s >= (len(outcome.days) + 1) * DAY_S:
                before_s, cpu_s = cpu_s, time.process_time()
                day = Day(memory_mb=process.memory_info().rss / 1e6, cpu_s=cpu_s - before_s)
                outcome.days.append(day)
                _score(day, len(outcome.days) - 1, scene.people[0], outcome.presence)
                # Answers that have been scored must not count as the pipeline's growth.
                del outcome.presence[:-1]
    if pipeline:
        stop(pipeline)
    return outcome


def _score(day: Day, index: int, person: Person, presence: list[PresenceEvent]) -> None:
    start_s, end_s = index * DAY_S, (index + 1) * DAY_S
    activities = list(person.activities(end_s))
    away = [(a.start_s + CLEARING_S, a.end_s - 2) for a in activities if a.name == "away"]
    asleep = [(a.start_s, a.end_s) for a in activities if a.name == "sleep"]
    awake = [(a.start_s, a.end_s) for a in activities if a.name in ("sit", "stand", "fidget")]
    for state, from_s, to_s in map(astuple, spells(presence, start_s, end_s)):
        if state == "unknown":
            day.unknown_s += to_s - from_s
        elif state == "occupied" and (wrong_s := _overlap_s((from_s, to_s), away)):
            day.false_occupancies += 1
            day.false_occupied_s += wrong_s
            print(f"occupied while empty, from {from_s:.0f} to {to_s:.0f} s", file=sys.stderr)
        elif state == "vacant":
            asleep_s, awake_s = (_overlap_s((from_s, to_s), spans) for spans in (asleep, awake))
            day.vacant_asleep_s += asleep_s
            day.vacant_awake_s += awake_s
            if asleep_s or awake_s:
                print(f"vacant while at home, from {from_s:.0f} to {to_s:.0f} s", file=sys.stderr)
    print(f"day {index + 1}: {day}", file=sys.stderr, flush=True)


def _overlap_s(span: Span, others: list[Span]) -> float:
    return sum(max(0, min(span[1], end_s) - max(span[0], start_s)) for start_s, end_s in others)


def checks(outcome: Outcome) -> dict[str, bool]:
    days = outcome.days
    counted = outcome.sensed + outcome.late_or_dropped + outcome.while_down
    return {
        "one false occupancy a day at most": all(day.false_occupancies <= 1 for day in days),
        "no vacancy during sleep": not any(day.vacant_asleep_s for day in days),
        "unknown for under 1% of each day": all(day.unknown_s < DAY_S / 100 for day in days),
        "memory stays flat": days[-1].memory_mb - days[0].memory_mb < MAX_GROWTH_MB,
        "the record counts add up": counted == outcome.simulated,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    scene, restarts_s = home(args.days, args.seed)
    outcome = live_through(scene, args.days, restarts_s)
    rows = [[n, *map(round, vars(day).values())] for n, day in enumerate(outcome.days, 1)]
    print_table(["day", *vars(Day())], rows)
    counts = {name: value for name, value in vars(outcome).items() if isinstance(value, int)}
    print_json({"records": counts, "checks": checks(outcome)})
    sys.exit(not all(checks(outcome).values()))


if __name__ == "__main__":
    main()
