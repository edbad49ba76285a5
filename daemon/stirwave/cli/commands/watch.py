"""`stirwave watch`: a running daemon's room at a glance, or its events as lines."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave.errors import UserError


def watch(
    site: Annotated[
        Path | None, typer.Argument(help="The site file that the daemon serves on this machine.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="The page's address, instead.")] = None,
    token_file: Annotated[Path | None, typer.Option(help="The token for --url.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Print lines, as when piped.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a running daemon's room live."""
    from stirwave.client import Client
    from stirwave.outputs.credentials import read_token
    from stirwave.outputs.lines import format_event

    if site and (url or token_file):
        raise UserError("give a site file or --url and --token-file, not both")
    token = read_token(token_file) if token_file else None
    client = Client.for_site(site) if site else Client(url, token)
    with contextlib.suppress(KeyboardInterrupt):
        if plain or as_json or not sys.stdout.isatty():
            for event in client.events():
                print(event.model_dump_json() if as_json else format_event(event), flush=True)
        else:
            from stirwave.outputs.dashboard import show_dashboard

            show_dashboard(board for board, _ in client.follow())
