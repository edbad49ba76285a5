"""Simulated people who make no gesture, so that a model knows them with no `none` takes."""

from collections.abc import Iterator, Sequence

import numpy as np

from stirwave.layout import Layout, Link
from stirwave.simulator.hands import GESTURES
from stirwave.simulator.person import Person
from stirwave.simulator.radio import Radio
from stirwave.simulator.scene import Scene

SCENE_S = 40.0
_FASTEST_HZ = 200.0  # more packets would only lower the noise, which training varies anyway


def pass_time(person: Person, scene: Scene, rng: np.random.Generator) -> None:
    """Adds one everyday activity to the person's script."""
    kind = rng.random()
    if kind < 0.45:
        person.walk_to(scene.room.random_spot(rng), rng.uniform(0.4, 1.4))
    elif kind < 0.55:
        x_m, y_m = person.position_m + rng.uniform(-0.6, 0.6, 2)
        person.walk_to((x_m, y_m))
    elif kind < 0.65:
        person.turn(rng.uniform(0, 360))
    elif kind < 0.8:
        person.sit(rng.uniform(0.5, 3)).stand(0.1)
    elif kind < 0.9:
        person.sway(rng.uniform(2, 6), rng.uniform(0.01, 0.05))
    else:
        person.fidget(rng.uniform(3, 6), rng.uniform(0.02, 0.07))
    if rng.random() < 0.6:
        person.stand(rng.uniform(0.2, 2.5))


def bystander_scenes(
    links: Sequence[Link], rate_hz: float, streams: int, count: int, seed: int
) -> Iterator[Scene]:
    """Each lasts `SCENE_S`, in a room of its own. Links of unknown place or channel get any."""
    rng = np.random.default_rng([seed, 2])
    for scene in _empty_scenes(rng, links, rate_hz, streams, count):
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            person = scene.add_person().place(scene.room.random_spot(rng)).stand(1)
            while person.now_s < SCENE_S:
                pass_time(person, scene, rng)
        yield scene


def arm_scenes(
    links: Sequence[Link], rate_hz: float, streams: int, count: int, seed: int
) -> Iterator[Scene]:
    """The same kind of room, where somebody among the links makes gestures.

    A velocity profile is far more blurred than any simulated body. Beside profiles alone,
    bystanders would teach a network that whatever is sharp is no gesture.
    """
    rng = np.random.default_rng([seed, 3])
    for scene in _empty_scenes(rng, links, rate_hz, streams, count):
        ends_m = scene.room.ends_m.reshape(-1, 3)[:, :2]
        x_m, y_m = rng.normal(ends_m.mean(0), 0.6).tolist()
        person = scene.add_person().place((x_m, y_m), rng.uniform(0, 360)).stand(1)
        while person.now_s < SCENE_S:
            person.gesture(str(rng.choice(GESTURES))).stand(rng.uniform(1, 1.5))
        yield scene


def _empty_scenes(
    rng: np.random.Generator, links: Sequence[Link], rate_hz: float, streams: int, count: int
) -> Iterator[Scene]:
    for _ in range(count):
        channel, sender_m = int(rng.choice([6, 6, 64])), (0.0, 0.0)
        scene_hz = min(rate_hz * rng.choice([1, 1, 0.5, 0.4]), _FASTEST_HZ)
        placed = []
        for link in links:
            guess: dict[str, object] = {"rate_hz": scene_hz, "channel": link.channel or channel}
            if not link.is_placed:
                guess |= {"tx_m": sender_m, "rx_m": tuple(rng.uniform((1.5, -2), (4, 2)).tolist())}
            placed.append(link.model_copy(update=guess))
        scene_seed, room_seed = rng.integers(1 << 31, size=2).tolist()
        radio = Radio(streams=streams, snr_db=rng.uniform(20, 35), jitter=rng.uniform(0, 0.5))
        yield Scene(Layout(links=tuple(placed)), scene_seed, radio=radio, room_seed=room_seed)
