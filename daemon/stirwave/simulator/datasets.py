"""Labelled takes for training and evaluation."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.errors import UserError
from stirwave.events import NO_GESTURE
from stirwave.layout import Layout
from stirwave.simulator.hands import GESTURES
from stirwave.simulator.radio import Radio
from stirwave.simulator.scenarios import DEMO_FACING_DEG, gesture_spot
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import write_logs, write_site
from stirwave.storage.datasets import LABELS_FILE
from stirwave.storage.labels import write_labels

LOCATION_TAKE_S = 7.6  # a little over one image
_BASELINE_TAKE_S = 15.0
_GESTURE_SPOTS = 5
_DAY_S = 86_400


@dataclass(frozen=True, eq=False)
class Example:
    scene: Scene
    seconds: float
    columns: dict[str, str]  # its row of labels.csv


def gesture_examples(
    layout: Layout, people: int = 4, repetitions: int = 5, seed: int = 0, radio: Radio | None = None
) -> Iterator[Example]:
    """Each person makes each gesture, and something that is none, at five spots in turn."""
    rng = np.random.default_rng([seed, 8])
    spots_m = [gesture_spot(Scene(layout), rng) for _ in range(_GESTURE_SPOTS)]
    habits = rng.integers(1 << 31, size=people).tolist()
    labels = [*GESTURES, NO_GESTURE]
    for number, repetition, label in itertools.product(range(people), range(repetitions), labels):
        scene = Scene(layout, int(rng.integers(1 << 31)), radio=radio, age_s=number * _DAY_S)
        spot = (number + repetition) % _GESTURE_SPOTS
        person = scene.add_person(habits[number])
        at_m = spots_m[spot] + rng.uniform(-0.1, 0.1, 2)
        person.place((at_m[0], at_m[1]), DEMO_FACING_DEG + rng.uniform(-15, 15))
        person.stand(rng.uniform(0.6, 1.0))
        if label != NO_GESTURE:
            person.gesture(label)
        elif (number + repetition) % 3 == 0:
            person.walk_to(scene.room.random_spot(rng))
        elif (number + repetition) % 3 == 1:
            person.sit(0)
        else:
            person.fidget(2)
        columns = {
            "take": f"p{number + 1}/{label}-{repetition + 1}",
            "gesture": label,
            "person": f"p{number + 1}",
            "location": str(spot + 1),
            "repetition": str(repetition + 1),
        }
        yield Example(scene, person.now_s + rng.uniform(0.6, 1.0), columns)


def location_examples(
    layout: Layout, days: int = 4, crowd: int = 3, seed: int = 0, radio: Radio | None = None
) -> Iterator[Example]:
    """Each day: two empty takes, one person in each cell, and five takes of each larger group."""
    if layout.grid is None:
        raise UserError("a location dataset needs a layout with a grid")
    rng = np.random.default_rng([seed, 9])
    count, stray_m = layout.grid.cell_count, 0.2 * layout.grid.cell_size_m
    for day in range(1, days + 1):
        sizes = np.repeat(np.arange(2, min(crowd, count) + 1), 5)
        groups: list[list[int]] = [[], [], *([cell + 1] for cell in range(count))]
        groups += [sorted((rng.choice(count, size, replace=False) + 1).tolist()) for size in sizes]
        for number, cells in enumerate(groups):
            age_s = day * _DAY_S + number * 30
            scene = Scene(layout, int(rng.integers(1 << 31)), radio=radio, age_s=age_s)
            for cell in cells:
                x_m, y_m = scene.cell_centre(cell) + rng.uniform(-stray_m, stray_m, 2)
                scene.add_person().place((x_m, y_m), rng.uniform(0, 360))
            name = f"take{number - 1:03}" if cells else f"empty{number + 1}"
            columns = {
                "take": f"day{day}/{name}",
                "cells": " ".join(map(str, cells)),
                "day": str(day),
            }
            yield Example(scene, LOCATION_TAKE_S if number else _BASELINE_TAKE_S, columns)


def write_dataset(
    examples: Iterable[Example], folder: Path, advance: Callable[[float], None] | None = None
) -> int:
    """Returns the number of takes. `advance` is told of each."""
    rows: list[dict[str, str]] = []
    for example in examples:
        if not rows:
            write_site(folder, example.scene.layout)
        write_logs(example.scene, folder / example.columns["take"], example.seconds)
        rows.append({**example.columns, "origin": "simulated"})
        if advance:
            advance(1)
    write_labels(folder / LABELS_FILE, rows)
    return len(rows)
