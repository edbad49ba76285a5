import datetime
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption, print_json
from stirwave.errors import UserError

GESTURE_REPETITIONS, GESTURE_TAKE_S = 20, 3.5
CELL_REPETITIONS, CELL_TAKE_S = 5, 8.0
_MIN_CELL_TAKE_S = 7.4  # one MLTF image


def _defaults(for_gestures: float, for_cells: float) -> str:
    return f"[default: {for_gestures:g} gestures, {for_cells:g} cells]"


def record(
    dataset: Annotated[Path, typer.Argument(help="A new folder, or a dataset to add to.")],
    gestures: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Gestures to record, with commas between.")
    ] = None,
    cells: Annotated[
        str | None,
        typer.Option(metavar="NUMBERS", help="Cells to record: `all`, or as in 1,2,7-9."),
    ] = None,
    repetitions: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help=f"Of each. {_defaults(GESTURE_REPETITIONS, CELL_REPETITIONS)}"
        ),
    ] = None,
    people: Annotated[int, typer.Option(min=1, help="How many can stand in cells at once.")] = 1,
    person: Annotated[str, typer.Option(help="Who is recorded.")] = "p1",
    day: Annotated[str | None, typer.Option(help="[default: today's date]")] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=2, max=60, help=f"Of a take. {_defaults(GESTURE_TAKE_S, CELL_TAKE_S)}"),
    ] = None,
    countdown: Annotated[float, typer.Option(min=0, help="Seconds before a take.")] = 3,
    pause: Annotated[
        bool | None,
        typer.Option(
            help="Wait for Enter before each take, and offer a redo. [default: on a terminal]"
        ),
    ] = None,
    site_file: Annotated[
        Path | None, typer.Option("--site", metavar="FILE", help="Whose daemon to record through.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record labelled takes through a running daemon. The same command resumes."""
    from stirwave.client import Client
    from stirwave.prompting.dataset_writer import DatasetWriter
    from stirwave.prompting.plan import cell_plan, gesture_plan, remaining
    from stirwave.prompting.session import Session

    if (gestures is None) == (cells is None):
        raise UserError("give either --gestures or --cells")
    day = day or datetime.date.today().isoformat()
    names = _gesture_names(gestures) if gestures is not None else []
    for name in (*names, person, day):
        # A spreadsheet would run a name that starts with = + - or @.
        if not re.fullmatch(r"\w[^\x00-\x1f]{0,63}", name):
            raise UserError(f"{name!r} must start with a letter or digit, and have 64 at most")
    client = Client.for_site(site_file)
    site = client.state().site
    layout = site.layout
    if cells is None:
        plan = gesture_plan(names, repetitions or GESTURE_REPETITIONS, day + person)
    elif layout.grid is None:
        raise UserError("--cells needs a [grid] in the daemon's site file")
    elif (seconds or CELL_TAKE_S) < _MIN_CELL_TAKE_S:
        raise UserError(f"a take of cells needs {_MIN_CELL_TAKE_S} s, to fill one image")
    else:
        numbers = _cell_numbers(cells, layout.grid.cell_count)
        plan = cell_plan(numbers, repetitions or CELL_REPETITIONS, people, day + person)

    writer = DatasetWriter(
        dataset, layout, day, person, "simulated" if site.simulated else "recorded"
    )
    prompts = remaining(plan, writer.done(plan[0].column))
    seconds = seconds or (GESTURE_TAKE_S if cells is None else CELL_TAKE_S)
    pauses = bool(prompts) and (sys.stdin.isatty() if pause is None else pause)
    left = Session(client, layout, writer, seconds, countdown, pauses, as_json).run(prompts)
    if as_json:
        print_json({"type": "end", "recorded": len(prompts) - left, "left": left})
    elif left:
        print(f"{left} takes are left. The same command resumes.")
    else:
        task = "gesture" if cells is None else "locate"
        print(
            f"All {len(plan)} takes are there. Next: stirwave-train {task} {dataset} -o MODEL.onnx"
        )


def _gesture_names(text: str) -> list[str]:
    names = {name.strip().casefold(): name.strip() for name in text.split(",") if name.strip()}
    if not names or "none" in names:
        raise UserError("--gestures takes names such as push,clap; takes of `none` are added")
    return list(names.values())


def _cell_numbers(text: str, count: int) -> list[int]:
    if text.lower() == "all":
        return list(range(1, count + 1))
    words = text.replace(",", " ").split()
    spans = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word) for word in words]
    ends = [(int(span[1]), int(span[2] or span[1])) if span else (0, 0) for span in spans]
    if not ends or not all(1 <= first <= last <= count for first, last in ends):
        raise UserError(f"--cells takes `all`, or numbers from 1 to {count} as in 1,3-5")
    return sorted({cell for first, last in ends for cell in range(first, last + 1)})
