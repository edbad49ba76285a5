"""The options of the commands that read takes."""

import math
from pathlib import Path
from typing import Annotated

import typer

from stirwave.errors import UserError

SiteOption = Annotated[
    Path | None, typer.Option("--site", metavar="FILE", help="The site's links, grid and models.")
]
BaselineOption = Annotated[
    Path | None,
    typer.Option(metavar="EMPTY_TAKE", help="A take of the empty room, or a saved baseline."),
]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="Packets a second, where the card's clock is dead."),
]
OffsetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--offset", metavar="LINK=SECONDS", help="How late a link's log started. Repeatable."
    ),
]

_MAX_OFFSET_S = 4e9


def parse_offsets(options: list[str] | None) -> dict[str, float]:
    offsets_s = {}
    for option in options or []:
        link, _, seconds = option.rpartition("=")
        try:
            offsets_s[link] = float(seconds)
        except ValueError:
            offsets_s[link] = math.nan
        if not link or not abs(offsets_s[link]) < _MAX_OFFSET_S:
            raise UserError(f"--offset {option} is not LINK=SECONDS, such as link2=1.5")
    return offsets_s
