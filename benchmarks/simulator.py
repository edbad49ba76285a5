"""How many times faster than real time the simulator runs, by CPU time."""

import time

from stirwave.cli.console import print_table
from stirwave.simulator import Scene, grid_links, inputs


def speed(rate_hz: float, people: int, seconds: float) -> float:
    scene = Scene(grid_links(rate_hz=rate_hz))
    for number in range(people):
        person = scene.add_person().place(scene.cell_centre(number + 1))
        person.walk_to((4.5, 3.5)).gesture("sweep").walk_to(scene.cell_centre(number + 1))
    start_s = time.process_time()
    for _ in inputs(scene, seconds, tick_s=1):
        pass
    return seconds / (time.process_time() - start_s)


def main() -> None:
    cases = [(1000, 0, 12), (1000, 1, 12), (1000, 3, 12), (12.5, 1, 1200)]
    rows = [
        (rate_hz, people, round(speed(rate_hz, people, seconds)))
        for rate_hz, people, seconds in cases
    ]
    print_table(["packets/s on nine links", "people", "times real time"], rows)


if __name__ == "__main__":
    main()
