"""`stirwave check`: is a site file right, and does it match the room?"""

import dataclasses
import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stirwave.cli.console import JsonOption, print_json, print_table

if TYPE_CHECKING:
    from stirwave.ingest.capture import Captured
    from stirwave.ingest.review import Review
    from stirwave.ingest.walk import Finding
    from stirwave.layout import Layout

_STAND_S = 2.0

log = logging.getLogger(__name__)


def check(
    site: Annotated[Path, typer.Argument(help="The site file.")] = Path("site.toml"),
    walk: Annotated[
        bool, typer.Option("--walk", help="Also test the links' positions. The daemon must run.")
    ] = False,
    pause: Annotated[float, typer.Option(min=0, max=600, help="Seconds to reach each spot.")] = 5,
    as_json: JsonOption = False,
) -> None:
    """Validate a site file, its keys and its models. Exits 1 if a walk finds a fault."""
    from stirwave.ingest.review import review_site
    from stirwave.site.file import load_site

    loaded = load_site(site)
    review = review_site(loaded)
    if not as_json:
        _print_review(review)
    findings = _walk(site, loaded.layout, pause) if walk else []
    if as_json:
        print_json(dataclasses.asdict(review) | ({"walk": findings} if walk else {}))
    elif walk:
        print_table(["link", "position", "why"], map(dataclasses.astuple, findings))
    if any(finding.verdict != "ok" for finding in findings):
        raise typer.Exit(1)


def _print_review(review: Review) -> None:
    print(f"{review.site} is a valid site.")
    print(f"links       {', '.join(review.links)}")
    print(f"collectors  {', '.join(review.collectors)}")
    print(f"models      {', '.join(review.models) or 'none'}")
    print(f"listens on  {review.listen}{', with CURVE' if review.authenticated else ''}")
    for warning in review.warnings:
        print(f"warning: {warning}")


def _walk(site: Path, layout: Layout, pause_s: float) -> list[Finding]:
    from stirwave.client import Client
    from stirwave.errors import UserError
    from stirwave.ingest.capture import unpack
    from stirwave.ingest.walk import changes, judge_walk, plan_walk

    client, stops = Client.for_site(site), plan_walk(layout)
    if all(link.state == "silent" for link in client.status().links):
        raise UserError("every link is silent, so a walk would show nothing; see `stirwave status`")

    def measure(prompt: str) -> Captured:
        log.info("%s%s", "\a" if sys.stderr.isatty() else "", prompt)
        time.sleep(pause_s)
        return unpack(client.capture(_STAND_S))

    log.info("Be alone in the room. At each prompt, go to the spot and stand until the next.")
    empty = measure("Stand clear of every link.")
    seen = []
    for number, stop in enumerate(stops, 1):
        x_m, y_m = stop.spot_m
        prompt = f"{number}/{len(stops)}: stand at x = {x_m:g} m, y = {y_m:g} m, on {stop.link}."
        seen.append(changes(empty, measure(prompt)))
    return judge_walk(stops, seen)
