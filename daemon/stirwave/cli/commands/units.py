from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption, print_json
from stirwave.errors import UserError


def units(
    output: Annotated[Path, typer.Argument(help="The folder.")] = Path("/etc/systemd/system"),
    as_json: JsonOption = False,
) -> None:
    """Write the systemd units for this installation."""
    from stirwave_collector.errors import CollectorError
    from stirwave_collector.units import DAEMON_UNIT, HOST_UNITS, write_units

    try:
        paths = write_units([DAEMON_UNIT, *HOST_UNITS], output)
    except CollectorError as error:
        raise UserError(str(error)) from None
    if as_json:
        print_json({"written": paths})
    else:
        print(*paths, sep="\n")
