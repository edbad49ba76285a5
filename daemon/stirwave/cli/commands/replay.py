from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave.cli.take_options import (
    BaselineOption,
    OffsetOption,
    RateOption,
    SiteOption,
    parse_offsets,
)
from stirwave.errors import UserError

_MOMENT = "Seconds from the start, Unix seconds, a time of day, or an ISO date and time."


def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", show_default=False)],
    site_file: SiteOption = None,
    model_files: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="FILE", help="A model to run. Repeatable."),
    ] = None,
    baseline: BaselineOption = None,
    speed: Annotated[
        float | None, typer.Option(help="1 is real time. By default, as fast as it can.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help=_MOMENT)] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="As --from.")] = None,
    expect: Annotated[
        Path | None,
        typer.Option(metavar="EVENTS", help="Compare with saved --json output; exit 1 if unlike."),
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve the page, in real time.")] = False,
    rate_hz: RateOption = None,
    offsets: OffsetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run logs through the pipeline. Each PATH is a take or a recording."""
    from stirwave.cli.replaying import Showing, check_events, print_events
    from stirwave.site.file import load_site
    from stirwave.storage.models import load_model
    from stirwave.storage.replays import open_replay

    if speed is not None and not speed > 0:
        raise UserError("--speed must be above 0")
    if len(paths) > 1 and (expect or web):
        raise UserError(f"{'--expect' if expect else '--web'} takes one PATH")
    site = load_site(site_file) if site_file else None
    models = [load_model(file) for file in model_files or []]
    showing = Showing(start, end, speed or (1 if web else None), web)
    for path in paths:
        opened = open_replay(path, site, models, baseline, rate_hz, parse_offsets(offsets))
        if expect:
            check_events(opened, path, showing, expect, as_json)
        else:
            print_events(opened, path, showing, as_json, name_take=len(paths) > 1)
