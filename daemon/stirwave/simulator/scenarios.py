"""Ready-made scenes."""

import numpy as np

from stirwave.layout import Layout
from stirwave.simulator.hands import GESTURES
from stirwave.simulator.layouts import Spot, grid_links
from stirwave.simulator.radio import Radio
from stirwave.simulator.scene import Scene

EMPTY_START_S = 10.0
# The demo's person gestures in these cells of the nine-link room, facing along the y axis.
DEMO_CELLS = (7, 8, 13, 14, 9, 12)
DEMO_FACING_DEG = 90.0
DEMO_GESTURE_LINKS = ("link1", "link3", "link5", "link6", "link7", "link9")
_DEMO_ROUNDS = 3


def demo_scene(
    layout: Layout | None = None, seed: int = 0, radio: Radio | None = None, away_s: float = 0.0
) -> Scene:
    """After an empty start, a person walks from spot to spot for ever, and gestures twice at each.

    With `away_s`, they leave for that long after each round of six spots, which takes a minute.
    The room is the same for every seed, because the bundled models know it.
    """
    scene = Scene(layout or grid_links(), seed, radio=radio)
    rng = np.random.default_rng([seed, 7])
    spots_m = _demo_spots(scene, rng)
    person = scene.add_person().enter(EMPTY_START_S).walk_to(spots_m[0]).turn(DEMO_FACING_DEG)
    tour_start_s = person.now_s
    labels = [str(label) for _ in range(2 * _DEMO_ROUNDS) for label in rng.permutation(GESTURES)]
    for next_m in [*spots_m[1:], spots_m[0]] * _DEMO_ROUNDS:
        person.stand(1.5).gesture(labels.pop()).stand(1.8).gesture(labels.pop()).stand(1.5)
        if away_s and next_m is spots_m[0]:
            person.leave().enter(person.now_s + away_s)
        person.walk_to(next_m).turn(DEMO_FACING_DEG)
    person.repeat_from(tour_start_s)
    return scene


def _demo_spots(scene: Scene, rng: np.random.Generator) -> list[Spot]:
    grid = scene.layout.grid
    if grid is None:
        return [gesture_spot(scene, rng) for _ in DEMO_CELLS]
    if (grid.columns, grid.rows) == (5, 4):
        return [scene.cell_centre(cell) for cell in DEMO_CELLS]
    return [scene.cell_centre(cell + 1) for cell in rng.integers(grid.cell_count, size=6).tolist()]


def gesture_spot(scene: Scene, rng: np.random.Generator) -> Spot:
    """A place among the links, or up to a metre beside a single one."""
    ends_m = scene.room.ends_m.reshape(-1, 3)[:, :2]
    reach_m = np.maximum(0.3 * np.ptp(ends_m, axis=0), np.ptp(ends_m, axis=0) < 1)
    x_m, y_m = (ends_m.min(0) + ends_m.max(0)) / 2 + rng.uniform(-reach_m, reach_m)
    return float(x_m), float(y_m)
