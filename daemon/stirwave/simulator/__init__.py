"""Simulates rooms, people and Intel 5300 cards, down to the bytes of a log.

scene = Scene(grid_links(rate_hz=100), seed=1)
scene.add_person().enter(10).walk_to(scene.cell_centre(8)).stand(5).gesture("clap").leave()
events = list(run(scene, Pipeline(scene.layout), seconds=40))
"""

from stirwave.simulator.hands import GESTURES
from stirwave.simulator.layouts import grid_links, single_link, widar_links
from stirwave.simulator.person import Activity, Person
from stirwave.simulator.radio import Radio
from stirwave.simulator.scenarios import demo_scene
from stirwave.simulator.scene import Scene
from stirwave.simulator.streams import blocks, inputs, link_packets, run
from stirwave.simulator.takes import write_take
from stirwave.simulator.things import Door, Fan, Furniture

__all__ = [
    "GESTURES",
    "Activity",
    "Door",
    "Fan",
    "Furniture",
    "Person",
    "Radio",
    "Scene",
    "blocks",
    "demo_scene",
    "grid_links",
    "inputs",
    "link_packets",
    "run",
    "single_link",
    "widar_links",
    "write_take",
]
