"""`stirwave-train sen`."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave.inference.sen import MAX_WINDOW, MIN_WINDOW, Sen
from stirwave_models.options import Device, Epochs, Minutes, Output, Run, Seed
from stirwave_models.saving import check_output


class Arch(StrEnum):
    SPARSE = "sparse"
    PUBLISHED = "published"


def sen(
    output: Output,
    arch: Annotated[Arch, typer.Option(help="Our network, or the published one.")] = Arch.SPARSE,
    window: Annotated[
        int,
        typer.Option(min=MIN_WINDOW, max=MAX_WINDOW, help="The Gaussian window's length, in ms."),
    ] = 125,
    seed: Seed = 0,
    epochs: Epochs = None,
    minutes: Minutes = None,
    device: Device = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Train a network that sharpens Doppler spectra. It needs no recordings."""
    run = Run(seed, epochs, minutes, device)
    check_output(output)
    from stirwave_models.report import save_and_report
    from stirwave_models.sen.scores import draw_example
    from stirwave_models.sen.train import train_sen

    model, history = train_sen(arch.value, window, run)
    panel = partial(draw_example, Sen(model).run, window)
    save_and_report(model, output, history, panels=[panel], as_json=as_json)
