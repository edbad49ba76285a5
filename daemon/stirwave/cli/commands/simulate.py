"""`stirwave simulate`"""

import enum
import math
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stirwave.cli.console import JsonOption, print_json, progress
from stirwave.errors import UserError
from stirwave.storage.paths import exists

if TYPE_CHECKING:
    from stirwave.layout import Layout

MAX_SECONDS = 31 * 86_400


class DatasetKind(enum.StrEnum):
    gestures = "gestures"
    location = "location"


def simulate(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    seconds: Annotated[float, typer.Option(help="The length of the take.")] = 60.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same bytes.")] = 0,
    layout: Annotated[
        str, typer.Option(help="comute (nine links), widar (six), single, or a site file.")
    ] = "comute",
    rate: Annotated[
        float | None,
        typer.Option(help="Packets/s on each link. Default: 1000, or 12.5 for a location dataset."),
    ] = None,
    cell_size: Annotated[float, typer.Option(help="Cell width of comute, in metres.")] = 1.0,
    streams: Annotated[int, typer.Option(min=1, max=3, help="Transmit streams.")] = 1,
    quarter_turns: Annotated[
        bool, typer.Option("--quarter-turns", help="Add the card's phase jumps at 2.4 GHz.")
    ] = False,
    dataset: Annotated[
        DatasetKind | None, typer.Option(help="Write labelled takes instead of one take.")
    ] = None,
    people: Annotated[
        int,
        typer.Option(
            min=1, max=100, help="Who gesture, or the most who stand in the room at once."
        ),
    ] = 4,
    repetitions: Annotated[
        int,
        typer.Option(min=1, max=200, help="Of each gesture by each person, or days of location."),
    ] = 5,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier simulation.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated take or dataset. A take has its truth and its site file."""
    from stirwave.simulator import Radio, datasets, demo_scene, takes

    if not 0 < seconds <= MAX_SECONDS:
        raise UserError(f"--seconds must be above 0 and at most {MAX_SECONDS}")
    default_rate_hz = 12.5 if dataset == DatasetKind.location else 1000.0
    room = _choose_layout(layout, rate, default_rate_hz, cell_size)
    radio = Radio(streams=streams, quarter_turns=quarter_turns)
    if dataset is None:
        scene = demo_scene(room, seed, radio)
        _prepare_folder(out, room, seconds, streams, force)
        with progress("Simulating", seconds) as advance:
            takes.write_take(scene, out, seconds, advance)
        count, hint = 1, f"stirwave replay {out} --site {out / takes.SITE_FILE}"
    else:
        is_gestures = dataset == DatasetKind.gestures
        examples = list(
            datasets.gesture_examples(room, people, repetitions, seed, radio)
            if is_gestures
            else datasets.location_examples(room, repetitions, people, seed, radio)
        )
        seconds = sum(example.seconds for example in examples)
        _prepare_folder(out, room, seconds, streams, force)
        with progress("Simulating", len(examples)) as advance:
            count = datasets.write_dataset(examples, out, advance)
        hint = f"stirwave-train {'gesture' if is_gestures else 'locate'} {out} -o model.onnx"

    if as_json:
        print_json({"path": out, "takes": count, "links": room.link_names, "seconds": seconds})
    else:
        what = "a simulated take" if dataset is None else f"{count} simulated takes"
        print(f"Wrote {what} to {out}: {seconds:.0f} s on {len(room.links)} link(s).\nNext: {hint}")


def _choose_layout(name: str, rate_hz: float | None, default_hz: float, cell_m: float) -> Layout:
    from stirwave.layout import MAX_RATE_HZ
    from stirwave.simulator import grid_links, single_link, widar_links
    from stirwave.site.file import load_site

    if rate_hz is not None and not 0.1 <= rate_hz <= MAX_RATE_HZ:
        raise UserError(f"--rate must be from 0.1 to {MAX_RATE_HZ} packets/s")
    if not 0.1 <= cell_m <= 10:
        raise UserError("--cell-size must be from 0.1 to 10 metres")
    ready = {"comute": lambda: grid_links(cell_m), "widar": widar_links, "single": single_link}
    if name in ready:
        layout, rate_hz = ready[name](), rate_hz or default_hz
    elif exists(Path(name)):
        layout = load_site(Path(name)).layout
    else:
        raise UserError(f"--layout {name} is not {', '.join(ready)} or a site file")
    links = tuple(
        link.model_copy(update={"rate_hz": rate_hz or link.rate_hz or default_hz})
        for link in layout.links
    )
    return layout.model_copy(update={"links": links})


def _prepare_folder(out: Path, layout: Layout, seconds: float, streams: int, force: bool) -> None:
    """Simulated logs must never replace or mix with recorded ones."""
    from stirwave.simulator.takes import remove_simulation
    from stirwave_collector.framing import HEADER_BYTES, matrix_bytes

    if out.exists() and not out.is_dir():
        raise UserError(f"{out} exists and is not a folder")
    packets = seconds * math.fsum(link.rate_hz or 0 for link in layout.links)
    size_bytes = packets * (HEADER_BYTES + matrix_bytes(3, streams))
    free_bytes = shutil.disk_usage(
        next(p for p in (out, *out.absolute().parents) if p.exists())
    ).free
    if size_bytes > free_bytes:
        raise UserError(
            f"the logs need {size_bytes / 1e9:.1f} GB, and {free_bytes / 1e9:.1f} GB are free"
        )
    if out.exists() and any(out.iterdir()):
        if not force:
            raise UserError(
                f"{out} is not empty; choose another, or replace a simulation with --force"
            )
        remove_simulation(out)
