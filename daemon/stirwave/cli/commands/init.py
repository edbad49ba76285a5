"""`stirwave init`: a site file, its keys and the hosts' folders."""

import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption, print_json
from stirwave.errors import UserError


class Arrangement(StrEnum):
    COMUTE = "comute"
    WIDAR = "widar"
    SINGLE = "single"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write, or a name in .toml.")] = Path(),
    layout: Annotated[
        Arrangement,
        typer.Option(
            case_sensitive=False,
            help="comute: nine routers across a 5 x 4 m grid. widar: one injector and six "
            "receivers. single: one router.",
        ),
    ] = Arrangement.COMUTE,
    host: Annotated[
        str, typer.Option(help="This machine's address or name, as the collectors reach it.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=1, max=65533, help="For collectors. The outputs take the next two.")
    ] = 7430,
    channel: Annotated[int, typer.Option(min=1, max=177, help="The Wi-Fi channel.")] = 36,
    rate_hz: Annotated[
        float | None,
        typer.Option(min=1, max=5000, help="By default 100 from a router, 1000 from an injector."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a site and its keys.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a site file, its keys, and a folder for each host."""
    from stirwave.simulator.layouts import grid_links, single_link, widar_links
    from stirwave.site.listen import is_loopback
    from stirwave.site.template import INJECTOR, write_site

    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*|[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7}", host, re.ASCII):
        raise UserError(f"--host takes an address or a name with no port, not {host!r}")
    if host in ("0.0.0.0", "::"):
        raise UserError(f"collectors cannot connect to {host}; give this machine's own address")
    is_injected = layout == Arrangement.WIDAR
    build = {"comute": grid_links, "widar": widar_links, "single": single_link}[layout]
    room = build(rate_hz=rate_hz or (1000 if is_injected else 100), channel=channel)  # type: ignore[operator]
    radio = {"width_mhz": 20, "sender": INJECTOR if is_injected else None}
    room = room.model_copy(update={"links": [x.model_copy(update=radio) for x in room.links]})

    path = folder if folder.suffix == ".toml" else folder / "site.toml"
    site = write_site(path, room, host, port, force)
    if as_json:
        print_json(site)
        return
    quoted = shlex.quote(str(path))
    print(f"Wrote {path}, its keys, and folders for {', '.join(site.hosts)}.\n")
    print(f"1. Put your positions in the site file, and run: stirwave check {quoted}")
    print(f"2. Start the daemon: stirwave serve {quoted}")
    print(f"3. Move each folder of {next(iter(site.hosts.values())).parent} to its host.")
    print("   There, run: stirwave-collector setup FOLDER && stirwave-collector run FOLDER")
    traffic = "inject FOLDER (on the injector)" if is_injected else "ping FOLDER"
    print(f"   For traffic, run: stirwave-collector {traffic}")
    print(f"4. See how the links are doing: stirwave status {quoted}")
    if is_loopback(host):
        print("\nOnly this machine can connect. For others, run again with --host ADDRESS --force.")
