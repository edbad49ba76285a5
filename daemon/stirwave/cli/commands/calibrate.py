"""`stirwave calibrate`: a new baseline of the empty room."""

import logging
import time
from typing import TYPE_CHECKING, Annotated

import typer

from stirwave.cli.console import JsonOption, RunningSite, print_json, progress
from stirwave.errors import UserError

if TYPE_CHECKING:
    from stirwave.client import Client
    from stirwave.events import BaselineEvent

_NO_LINK = "every link is silent, so no baseline can be taken; `stirwave status` says why"

log = logging.getLogger(__name__)


def calibrate(
    site: RunningSite = None,
    delay: Annotated[float, typer.Option(min=0, max=3600, help="Seconds to leave the room.")] = 0,
    wait: Annotated[bool, typer.Option(help="Follow it to its end.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Take a new baseline. The room must be empty. Exits 1 if it does not stay quiet."""
    from stirwave.client import Client
    from stirwave.outputs.lines import format_event

    client = Client.for_site(site)
    _wait_for_a_link(client)
    if delay:
        log.info("Leave the room. Calibration starts in %g s.", delay)
        time.sleep(delay)
    outcome = _calibrate(client, wait)
    if as_json:
        print_json(outcome)
    else:
        print(format_event(outcome))
    if outcome.state == "failed":
        raise typer.Exit(1)


def _wait_for_a_link(client: Client) -> None:
    """Collectors may have been started a moment ago."""
    deadline_s = time.monotonic() + 5
    while all(link.state == "silent" for link in client.status().links):
        if time.monotonic() > deadline_s:
            raise UserError(_NO_LINK)
        time.sleep(0.5)


def _calibrate(client: Client, wait: bool) -> BaselineEvent:
    from stirwave.events import BaselineEvent, LinkEvent

    stream = client.follow(reconnect=False)
    next(stream)  # listen first, so that no step is missed
    client.calibrate()
    latest: BaselineEvent | None = None
    with progress("learning the empty room", total=1) as advance:
        for board, events in stream:
            for event in (event for event in events if isinstance(event, BaselineEvent)):
                if latest is None and event.state not in ("learning", "waiting"):
                    continue  # from before the request
                if not wait or event.state in ("ready", "failed"):
                    return event
                if latest is None or event.reason != latest.reason:
                    log.info("%s: %s", event.state, event.reason)
                advance(event.progress - (latest.progress if latest else 0))
                latest = event
            if board.stalled:
                break
            if all(link.state == "silent" for link in board.all(LinkEvent)):
                raise UserError(_NO_LINK)
    raise UserError("the daemon has stalled")
