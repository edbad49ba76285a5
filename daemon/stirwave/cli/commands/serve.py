"""`stirwave serve`: the daemon."""

from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption


def serve(
    site: Annotated[Path, typer.Argument(help="The site file; `stirwave init` writes one.")],
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Do not print events.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run the daemon: collectors in, events out. SIGHUP reloads the site and its models."""
    from stirwave.ingest.console import foreground_daemon
    from stirwave.site.file import load_site

    with foreground_daemon(load_site(site), as_json=as_json, quiet=quiet) as daemon:
        daemon.run(seconds)
