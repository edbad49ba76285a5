"""`stirwave-train locate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave_models import options
from stirwave_models.saving import check_output


class Arch(StrEnum):
    COMPACT = "compact"
    COMUTE = "comute"


def locate(
    dataset: Annotated[
        Path,
        typer.Argument(metavar="DATASET", help="Takes labelled with `cells`, and the room's grid."),
    ],
    output: options.Output,
    arch: Annotated[
        Arch, typer.Option(help="compact uses the room's geometry; comute is as published.")
    ] = Arch.COMPACT,
    phase: Annotated[
        bool,
        typer.Option(help="Let compact take bearings from phase, on links where that works."),
    ] = True,
    simulated: options.Simulated = False,
    hold_out: options.HoldOut = None,
    epochs: options.Epochs = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Train a model that says which cells people stand in."""
    run = options.Run(seed, epochs, minutes, device)
    check_output(output, [dataset])
    from stirwave_models.location.train import train

    train(dataset, output, arch, phase, hold_out, run, simulated, as_json)
