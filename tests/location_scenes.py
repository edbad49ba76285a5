"""Simulated visits for the location tests and benchmarks."""

from dataclasses import dataclass

import numpy as np

from stirwave.events import LocationEvent
from stirwave.layout import Layout
from stirwave.simulator import Scene

EMPTY_START_S = 30.0  # long enough for the daemon to learn the room by itself
SETTLING_S = 2.0


@dataclass(frozen=True)
class Visit:
    scene: Scene
    seconds: float
    still_s: list[tuple[float, float]]  # stretches in which nobody walks

    def standing(self, events):
        """The true and the reported cells of each image from shortly after a walker stops."""
        return [
            (self.scene.cells_at(event.t), event.cells)
            for event in events
            if isinstance(event, LocationEvent)
            and any(start_s + SETTLING_S <= event.t < end_s for start_s, end_s in self.still_s)
        ]


def visit(layout: Layout, seed: int, people=3, stand_s=12.0, leave=True, room_seed=0) -> Visit:
    """People walk in one by one to random cells, and stand. Then they leave, in any order."""
    scene, rng = Scene(layout, seed, room_seed=room_seed), np.random.default_rng(seed)
    grid, now_s, still_s = layout.grid, EMPTY_START_S, []
    for cell in rng.choice(grid.cell_count, people, replace=False):
        spot_m = grid.centres_m()[cell] + rng.uniform(-0.2, 0.2, 2) * grid.cell_size_m
        person = scene.add_person().enter(now_s).walk_to(tuple(spot_m))
        now_s = person.now_s + stand_s
        still_s.append((person.now_s, now_s))
    for index in rng.permutation(people) if leave else ():
        person = scene.people[index].wait_until(now_s).leave()
        now_s = person.now_s + stand_s
        still_s.append((person.now_s, now_s))
    return Visit(scene, now_s, still_s)
