"""Builds the bundled gesture model for the simulator's room: `python -m` this, with its path."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from stirwave.cli.console import progress
from stirwave.evaluation.gesture_events import Truth
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.inference.model import Model
from stirwave.layout import Layout
from stirwave.simulator.hands import GESTURES
from stirwave.simulator.layouts import grid_links
from stirwave.simulator.scenarios import DEMO_CELLS, DEMO_FACING_DEG, DEMO_GESTURE_LINKS
from stirwave.simulator.scene import Scene
from stirwave.simulator.streams import blocks
from stirwave.storage.atomic import atomic_write
from stirwave_models import loop
from stirwave_models.gesture.bystanders import pass_time
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.default import train_default
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.reading import Reader
from stirwave_models.options import Run
from stirwave_models.saving import with_metadata

PEOPLE = 100
VALIDATION_PEOPLE = 10
# Minutes of validation cannot show one false event an hour, or the worst delay. Simulated gestures
# are clear enough for the shortest wait and a higher threshold than calibration would dare.
SPOTTING = {"patience_s": 0.08, "threshold": 0.95, "least_confidence": 0.95}
SETTINGS = GestureSettings(kind="stream", frames=CONTEXT_FRAMES)
_FIRST_SEED = 1_000_000  # far from any that a user would try


def silence_other_links(scene: Scene) -> None:
    """Saves simulating those that the model does not use."""
    names = scene.layout.link_names
    scene.silence(
        0, math.inf, [n for n, name in enumerate(names) if name not in DEMO_GESTURE_LINKS]
    )


def visit(number: int) -> Scene:
    """One person walks to three of the demo's spots, and makes each gesture once."""
    scene = Scene(grid_links(), _FIRST_SEED + number, age_s=number * 600.0)
    silence_other_links(scene)
    rng = np.random.default_rng(scene.seed)
    person = scene.add_person().place(scene.room.random_spot(rng)).stand(0.5)
    for labels in rng.permutation(GESTURES).reshape(3, 2).tolist():
        if rng.random() < 0.4:
            pass_time(person, scene, rng)
        x_m, y_m = scene.cell_centre(int(rng.choice(DEMO_CELLS))) + rng.normal(0, 0.1, 2)
        person.walk_to((x_m, y_m)).turn(DEMO_FACING_DEG + rng.normal(0, 8))
        for label in labels:
            person.stand(rng.uniform(0.7, 1.5)).gesture(label)
        person.stand(rng.uniform(0.7, 1.3))
    return scene


def demo_layout() -> Layout:
    return Layout(links=tuple(x for x in grid_links().links if x.name in DEMO_GESTURE_LINKS))


def simulate_visits(people: int) -> Iterator[list[Clip]]:
    reader = Reader(grid_links(), SETTINGS, DEMO_GESTURE_LINKS)
    with progress("Simulating gestures", people) as advance:
        for scene in map(visit, range(people)):
            seconds = scene.people[0].now_s
            truths = [Truth(str(g.label), g.start_s, g.end_s) for g in scene.gestures(seconds)]
            yield reader.continuous(blocks(scene, seconds), truths)
            advance(1)


def train_demo(visits: list[list[Clip]], run: Run) -> Model:
    loop.prepare(run)
    links = demo_layout().links
    info = ModelInfo(
        task="gesture",
        arch="default",
        labels=GESTURES,
        links=links,
        rate_hz=links[0].rate_hz,
        data=TrainingData(
            origin="simulated", description=f"{len(visits)} people in the demo's room"
        ),
    )
    validation = [clip for clips in visits[:VALIDATION_PEOPLE] for clip in clips]
    training = [clip for clips in visits[VALIDATION_PEOPLE:] for clip in clips]
    return _made_strict(train_default(info, SETTINGS, training, validation, [], run)[0])


def _made_strict(model: Model) -> Model:
    info = model.info.model_copy(update={"features": model.info.features | SPOTTING})
    return with_metadata(onnx.load_from_string(model.content), info)


if __name__ == "__main__":
    atomic_write(Path(sys.argv[1]), train_demo(list(simulate_visits(PEOPLE)), Run()).content)
