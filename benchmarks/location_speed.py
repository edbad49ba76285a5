"""What location costs in the demo's room, where somebody always moves, beside presence."""

import time

import numpy as np

from stirwave.cli.console import print_table
from stirwave.csi.block import Block
from stirwave.features.rows import amplitude_rows
from stirwave.inference.binding import bind
from stirwave.sensing.location import Locator
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room
from stirwave.simulator import blocks, demo_scene
from stirwave.storage.models import load_model

SECONDS, START_S = 140, 20


def main() -> None:
    scene = demo_scene()
    layout, alive = scene.layout, np.ones(len(scene.layout.links), bool)
    room = Room(layout, PresenceSettings())
    locators = {
        "location, bundled model": Locator(
            layout, bind(load_model("bundled:location-demo"), layout)
        ),
        "location, geometry alone": Locator(layout, None),
    }
    spent_s = dict.fromkeys(["presence", *locators], 0.0)
    for block in blocks(scene, SECONDS):
        if not isinstance(block, Block):
            continue
        rows = amplitude_rows(block)
        for name in spent_s:
            start_s = time.thread_time()
            if name in locators:
                locators[name].step(block, rows, room, alive, False)
            else:
                room.step(block, rows, alive)
            spent_s[name] += (time.thread_time() - start_s) * (block.end_s > START_S)
    print_table(
        ["nine links at 1000 packets/s", "ms a stream second", "times presence"],
        [
            (
                name,
                f"{1000 * cost_s / (SECONDS - START_S):.2f}",
                f"{cost_s / spent_s['presence']:.2f}",
            )
            for name, cost_s in spent_s.items()
        ],
    )


if __name__ == "__main__":
    main()
