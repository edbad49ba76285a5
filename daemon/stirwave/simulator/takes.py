"""Writes a scene as files: a log for each link, the truth, and a site file."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from stirwave.errors import UserError
from stirwave.evaluation.gesture_events import GESTURES_FILE
from stirwave.layout import Layout
from stirwave.simulator.layouts import grid_links
from stirwave.simulator.scenarios import DEMO_GESTURE_LINKS
from stirwave.simulator.scene import Scene
from stirwave.simulator.streams import link_packets
from stirwave.site.file import load_site
from stirwave.site.text import layout_text, toml_table
from stirwave.storage.atomic import atomic_open, atomic_write
from stirwave.storage.datasets import LABELS_FILE, SITE_FILE, is_dataset, open_dataset
from stirwave.storage.labels import write_labels

TRUTH_FILE = "truth.json"
TRUTH_VERSION = 1
_SITE_COMMENT = "A simulated room."
_SEN = "bundled:sen-published-125"

type Models = Sequence[tuple[str, Sequence[str]]]  # each one's path and links


def write_logs(
    scene: Scene, folder: Path, seconds: float, advance: Callable[[float], None] | None = None
) -> list[Path]:
    """Makes `folder` a take. The amounts that `advance` is told of add up to `seconds`."""
    names = scene.layout.link_names
    if unfit := [name for name in names if "/" in name or name.startswith(".")]:
        raise UserError(f"link {unfit[0]!r} cannot be the name of a log file")
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.dat" for name in names]
    for link, path in enumerate(paths):
        done_s = 0.0
        with atomic_open(path) as file:
            for packets in link_packets(scene, link, seconds):
                file.write(packets.rows.tobytes())
                if advance and len(packets.host_us):
                    now_s = min(packets.host_us[-1] / 1e6, seconds)
                    advance((now_s - done_s) / len(paths))
                    done_s = now_s
        if advance:
            advance((seconds - done_s) / len(paths))
    return paths


def write_take(
    scene: Scene, folder: Path, seconds: float, advance: Callable[[float], None] | None = None
) -> list[Path]:
    """The logs, a site file, the truth, and the gestures as `stirwave evaluate` reads them."""
    write_site(folder, scene.layout, demo_models(scene.layout))
    paths = write_logs(scene, folder, seconds, advance)
    atomic_write(folder / TRUTH_FILE, json.dumps(truth(scene, seconds), indent=1).encode())
    gestures = [
        {"gesture": str(each.label), "start": f"{each.start_s:.3f}", "end": f"{each.end_s:.3f}"}
        for each in scene.gestures(seconds)
    ]
    if gestures:
        write_labels(folder / GESTURES_FILE, gestures)
    return paths


def write_site(folder: Path, layout: Layout, models: Models = ()) -> None:
    """Comes before the logs, so that an interrupted simulation is still known as one."""
    folder.mkdir(parents=True, exist_ok=True)
    atomic_write(folder / SITE_FILE, site_text(layout, models).encode())


def is_simulation(folder: Path) -> bool:
    """Whether this take or dataset was written by the simulator."""
    site = folder / SITE_FILE
    return site.is_file() and site.read_bytes().startswith(f"# {_SITE_COMMENT}".encode())


def remove_simulation(folder: Path) -> None:
    """Deletes the files of a simulated take or dataset, and leaves any others."""
    if not is_simulation(folder):
        raise UserError(f"{folder} holds files that are not a simulation; choose another folder")
    takes = [row.path for row in open_dataset(folder)] if is_dataset(folder) else [folder]
    for take, name in itertools.product(takes, load_site(folder / SITE_FILE).link_names):
        if (log := take / f"{name}.dat").resolve().is_relative_to(folder.resolve()):
            log.unlink(missing_ok=True)
    for name in (TRUTH_FILE, GESTURES_FILE, LABELS_FILE, SITE_FILE):
        (folder / name).unlink(missing_ok=True)


def truth(scene: Scene, seconds: float) -> dict[str, object]:
    """What each person did. The last activity may end after the take does."""
    grid = scene.layout.grid
    people = [
        [
            dataclasses.asdict(activity) | {"cell": grid.cell_at(*activity.to_m) if grid else None}
            for activity in person.activities(seconds)
        ]
        for person in scene.people
    ]
    return {"version": TRUTH_VERSION, "seed": scene.seed, "seconds": seconds, "people": people}


def demo_models(layout: Layout) -> Models:
    """The bundled models that fit, each with its links. Two of them know the demo's room only."""

    def geometry(layout: Layout) -> object:
        return layout.grid, [link.model_copy(update={"rate_hz": None}) for link in layout.links]

    if geometry(layout) != geometry(grid_links()):
        return [(_SEN, layout.link_names[:6])]
    return [
        (_SEN, DEMO_GESTURE_LINKS),
        ("bundled:gesture-demo", DEMO_GESTURE_LINKS),
        ("bundled:location-demo", layout.link_names),
    ]


def site_text(layout: Layout, models: Models = ()) -> str:
    tables = [toml_table("[[models]]", {"path": path, "links": links}) for path, links in models]
    return "\n".join([layout_text(layout, _SITE_COMMENT, name="simulated"), *tables])
