"""Simulated trials of presence. The tests run them short, and `make accuracy` at full length."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stirwave.csi.align import Batch
from stirwave.evaluation.presence import Spell, spells
from stirwave.events import Event, Occupancy
from stirwave.layout import Layout
from stirwave.sensing.inputs import Calibrate
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import Fan, Furniture, Person, Radio, Scene, grid_links, inputs, single_link

SETUPS = ("nine links", "one link")
SETTLED_S = 45  # the baseline of an empty room is confirmed by then
RECOVERY_S = 300
HOUR_S = 3600


@dataclass(frozen=True)
class Trial:
    scene: Scene
    expected: list[Spell]  # the trial ends with the last
    calibrate_s: float = math.inf

    def run(self) -> list[Event]:
        pipeline = Pipeline(Layout(links=self.scene.layout.links))  # no grid, so no location
        events, calibrate_s = [], self.calibrate_s
        for item in inputs(self.scene, self.expected[-1].end_s, tick_s=2):
            if isinstance(item, Batch):
                pipeline.push(item)
                continue
            events += pipeline.apply(item)
            if item.now_us >= calibrate_s * 1e6:
                events += pipeline.apply(Calibrate())
                calibrate_s = math.inf
        return events

    def mistakes(self, events: list[Event]) -> list[Spell]:
        return [
            spell
            for wanted in self.expected
            for spell in spells(events, wanted.start_s, wanted.end_s)
            if spell.state != wanted.state
        ]


def new_scene(setup: str, seed: int, drift: float = 1.0) -> Scene:
    """Nine 1x3 links at 12.5 packets/s, or one 2x3 link at 10. Each seed is another room."""
    if setup == "nine links":
        return Scene(grid_links(rate_hz=12.5), seed, room_seed=seed, drift=drift)
    radio = Radio(streams=2, jitter=0.5, quarter_turns=True)
    return Scene(single_link(rate_hz=10), seed, radio=radio, room_seed=seed, drift=drift)


def _spot(scene: Scene, number: int = 0) -> tuple[float, float]:
    """Anywhere on the grid, or within 2 m of the one link."""
    low_m, high_m = ((0, 0), (5, 4)) if scene.layout.grid else ((0, -1), (4, 2))
    x_m, y_m = np.random.default_rng([scene.seed, number]).uniform(low_m, high_m)
    return x_m, y_m


def _facing_deg(scene: Scene) -> float:
    return np.random.default_rng(scene.seed).uniform(0, 360)


def _until(state: Occupancy, start_s: float, seconds: float = 20) -> Spell:
    return Spell(state, start_s, start_s + seconds)


def _stay(scene: Scene, rest: Callable[[Person], Person]) -> Trial:
    person = scene.add_person().enter(SETTLED_S).walk_to(_spot(scene)).turn(_facing_deg(scene))
    arrived_s = person.now_s
    stayed = Spell("occupied", arrived_s, rest(person).now_s)
    left_s = person.leave().now_s
    return Trial(scene, [_until("vacant", 25), stayed, _until("vacant", left_s + RECOVERY_S)])


def sits_still(scene: Scene, seconds: float = 1800) -> Trial:
    return _stay(scene, lambda person: person.sit(seconds))


def sleeps(scene: Scene, seconds: float = 8 * HOUR_S) -> Trial:
    return _stay(scene, lambda person: person.sleep(seconds))


def _recovers(scene: Scene, seconds: float) -> Trial:
    return Trial(scene, [_until("vacant", 25), _until("vacant", SETTLED_S + RECOVERY_S, seconds)])


def chair_is_moved(scene: Scene, seconds: float = 600) -> Trial:
    on_a_link_m = (2.5, 1.5) if scene.layout.grid else (2.0, 0.0)
    person = scene.add_person().enter(SETTLED_S).walk_to(_spot(scene))
    start_s = person.now_s
    carried_s = person.walk_to(on_a_link_m).now_s - start_s
    scene.add(Furniture(_spot(scene), top_m=1.3).move(start_s, on_a_link_m, carried_s))
    person.leave()
    return _recovers(scene, seconds)


def router_restarts(scene: Scene, seconds: float = 600) -> Trial:
    scene.restart_router(SETTLED_S)
    return _recovers(scene, seconds)


def channel_changes(scene: Scene, seconds: float = 600) -> Trial:
    scene.change(SETTLED_S, channel=100 if scene.layout.grid else 11)
    return _recovers(scene, seconds)


def power_steps(scene: Scene, seconds: float = 600) -> Trial:
    scene.change(SETTLED_S, power_dbm=Radio.power_dbm + (6 if scene.seed % 2 else -6))
    return _recovers(scene, seconds)


def drifts(scene: Scene, seconds: float = 24 * HOUR_S) -> Trial:
    return Trial(scene, [Spell("vacant", 25, seconds)])


def shapes_change(scene: Scene, seconds: float = HOUR_S) -> Trial:
    """Streams and width change after anything from a packet to some minutes."""
    rng, t_s = np.random.default_rng(scene.seed), 5.0
    while t_s < seconds:
        scene.change(t_s, streams=int(rng.integers(1, 4)), width_mhz=int(rng.choice([20, 40])))
        t_s += math.exp(rng.uniform(math.log(0.1), math.log(seconds / 10)))
    return Trial(scene, [Spell("vacant", 25, seconds)])


def _fan(scene: Scene, sweep_s: float | None, seconds: float) -> Trial:
    """It runs during `calibrate` and stops half-way through."""
    turns_hz = np.random.default_rng(scene.seed).uniform(12, 22)
    scene.add(Fan(_spot(scene), turns_hz, end_s=120 + seconds / 2, sweep_s=sweep_s))
    return Trial(scene, [_until("vacant", 120, seconds)], calibrate_s=0)


def fan_runs(scene: Scene, seconds: float = HOUR_S) -> Trial:
    return _fan(scene, None, seconds)


def fan_sweeps(scene: Scene, seconds: float = HOUR_S) -> Trial:
    return _fan(scene, 11.0, seconds)


def starts_occupied(scene: Scene, seconds: float = 600) -> Trial:
    """Somebody sits there from the start, leaves, and comes back to sit elsewhere."""
    person = scene.add_person().place(_spot(scene), _facing_deg(scene)).sit(seconds)
    sat = Spell("occupied", 45, person.now_s)
    away = _until("vacant", person.leave().now_s + 90, 60)
    back_s = person.enter(away.end_s).walk_to(_spot(scene, 1)).now_s
    return Trial(scene, [sat, away, Spell("occupied", back_s, person.sit(seconds).now_s)])


def links_fall_silent(scene: Scene, seconds: float = 600) -> Trial:
    scene.silence(SETTLED_S, SETTLED_S + seconds)
    silent = Spell("unknown", SETTLED_S + 3, SETTLED_S + seconds + 15)
    return Trial(scene, [_until("vacant", 25), silent, _until("vacant", silent.end_s + 10)])


TRIALS: tuple[Callable[[Scene], Trial], ...] = (
    sits_still,
    sleeps,
    chair_is_moved,
    router_restarts,
    channel_changes,
    power_steps,
    drifts,
    shapes_change,
    fan_runs,
    fan_sweeps,
    starts_occupied,
    links_fall_silent,
)
KNOWN_LIMITS = ((fan_sweeps, "one link"),)  # measured, but not expected to pass in every room
