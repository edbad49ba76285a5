"""Shows one replay: on the terminal, on the page, or against saved events."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from stirwave.cli.console import print_json, progress
from stirwave.cli.stretch import Stretch, parse_stretch
from stirwave.errors import UserError
from stirwave.evaluation.expectations import first_difference, read_events
from stirwave.events import Event
from stirwave.outputs.lines import format_event
from stirwave.printable import printable
from stirwave.storage.datasets import SITE_FILE
from stirwave.storage.replays import Replay

if TYPE_CHECKING:
    from stirwave.outputs.hub import Outputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Showing:
    start: str | None
    end: str | None
    speed: float | None
    web: bool


def print_events(
    replay: Replay, path: Path, showing: Showing, as_json: bool, name_take: bool
) -> None:
    stretch = parse_stretch(showing.start, showing.end, replay.first_t())
    _say_what_else_there_is(replay, path)
    if name_take and not as_json:
        print(printable(str(path)))
    for event in _events(replay, path, showing, stretch):
        if as_json and name_take:
            print_json({**event.model_dump(), "take": path})
        else:
            line = event.model_dump_json() if as_json else format_event(event)
            print(line, flush=bool(showing.speed))


def check_events(replay: Replay, path: Path, showing: Showing, saved: Path, as_json: bool) -> None:
    stretch = parse_stretch(showing.start, showing.end, replay.first_t())
    expected = stretch.select(read_events(saved))
    difference = first_difference(_events(replay, path, showing, stretch), expected)
    if as_json:
        print_json({"same": difference is None, "difference": difference})
    else:
        print(difference or f"the events are those in {saved}")
    if difference:
        raise typer.Exit(1)


def _events(replay: Replay, path: Path, showing: Showing, stretch: Stretch) -> Iterator[Event]:
    """What comes before the stretch is still sensed, since it decides the events in it."""
    pipeline = replay.pipeline
    with ExitStack() as stack:
        page = _start_page(replay, path, stack) if showing.web else None
        advance = stack.enter_context(progress(path.name, replay.size_bytes, not showing.speed))
        for events in replay.steps(showing.speed, advance, paced_from=stretch.start):
            if page:
                page.publish(events)
                page.publish_spectra(pipeline.spectra.latest)
                pipeline.spectra.watched = page.wants_spectra
            yield from stretch.select(events)
            if pipeline.t > stretch.end:
                break
        if page and sys.stdin.isatty():
            print("The replay has ended. Enter closes the page.", file=sys.stderr)
            sys.stdin.readline()
    if pipeline.t < stretch.start:
        raise UserError(f"{path} ends before --from {showing.start}")


def _start_page(replay: Replay, path: Path, stack: ExitStack) -> Outputs:
    from stirwave.outputs.hub import Outputs
    from stirwave.outputs.state import describe_site
    from stirwave.simulator.takes import is_simulation
    from stirwave.site.outputs import OutputSettings, PublisherSettings, WebSettings

    settings = OutputSettings(web=WebSettings(port=0), publisher=PublisherSettings(enabled=False))
    models = replay.pipeline.models
    is_simulated = is_simulation(path)
    page = Outputs(settings, describe_site(path.name, replay.pipeline.layout, models, is_simulated))
    page.start()
    stack.callback(page.stop)
    log.info("The page is at %s", page.url)
    return page


def _say_what_else_there_is(replay: Replay, path: Path) -> None:
    pipeline = replay.pipeline
    if pipeline.models or pipeline.layout.grid:
        return
    site = path / SITE_FILE
    log.info(
        "Presence only. For gestures or location, add %s.",
        f"--site {site}"
        if site.is_file()
        else "--model FILE (from `stirwave-train`) or --site FILE",
    )
