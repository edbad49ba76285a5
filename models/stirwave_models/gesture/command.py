"""`stirwave-train gesture`."""

import math
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave.errors import UserError
from stirwave.inference.sen import MAX_WINDOW, MIN_WINDOW
from stirwave_models import options
from stirwave_models.saving import check_output

if TYPE_CHECKING:
    from stirwave_models.gesture.source import Source


class Arch(StrEnum):
    DEFAULT = "default"
    CNN = "cnn"
    CNN_GRU = "cnn-gru"
    ADVERSARIAL = "adversarial"


def gesture(
    output: options.Output,
    dataset: Annotated[
        Path | None,
        typer.Argument(
            metavar="DATASET", help="Takes labelled with `gesture`, Widar3.0 logs or .mat files."
        ),
    ] = None,
    arch: Annotated[
        Arch, typer.Option(help="default finds gestures itself; the others are as published.")
    ] = Arch.DEFAULT,
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Adapt this model; a few takes are enough."),
    ] = None,
    widar_bvp: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Train on Widar3.0's profiles, projected onto the links."),
    ] = None,
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The links to train for, with their places.")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="With --widar-bvp: where gestures are made, in metres."),
    ] = None,
    facing: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="With --widar-bvp: the facing, anticlockwise from x."),
    ] = None,
    gestures: Annotated[
        str | None, typer.Option(metavar="A,B|all", help="Train on these gestures only.")
    ] = None,
    domain: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What --arch adversarial learns to ignore.")
    ] = None,
    sen: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Sharpen the spectra first, as with bundled:sen-125."),
    ] = None,
    window: Annotated[
        int | None,
        typer.Option(
            min=MIN_WINDOW, max=MAX_WINDOW, help="Use the DFS, with a window of this many ms."
        ),
    ] = None,
    drift: Annotated[
        bool, typer.Option(help="Let the default network see slow change as well as Doppler.")
    ] = True,
    simulated: options.Simulated = False,
    hold_out: options.HoldOut = None,
    epochs: options.Epochs = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Train a model that spots gestures and names them."""
    run = options.Run(seed, epochs, minutes, device)
    check_output(output, [dataset, base, sen, site])
    if (at is not None or facing is not None) and not widar_bvp:
        raise UserError("--at and --facing are for --widar-bvp")
    from stirwave.storage.models import load_model

    base_model, sen_model = (load_model(path) if path else None for path in (base, sen))
    names = gestures.split(",") if gestures else None
    source = _open_source(dataset, widar_bvp, site, names, at, facing, hold_out)
    if simulated:
        source = replace(source, origin="simulated")

    from stirwave.evaluation.gestures import draw_confusion
    from stirwave_models.gesture.train import Recipe, train_gesture
    from stirwave_models.report import save_and_report

    recipe = Recipe(arch.value, hold_out, domain, base_model, sen_model, window, drift)
    trained = train_gesture(source, recipe, run)
    panels = [partial(draw_confusion, trained.test)] if trained.test else []
    details = {"confusion": trained.test.confusion} if trained.test else {}
    save_and_report(
        trained.model,
        output,
        trained.history,
        trained.summary,
        panels,
        as_json=as_json,
        details=details,
    )


def _open_source(
    dataset: Path | None,
    widar_bvp: Path | None,
    site: Path | None,
    gestures: list[str] | None,
    at: str | None,
    facing_deg: float | None,
    hold_out: str | None,
) -> Source:
    from stirwave.storage.datasets import is_dataset
    from stirwave_models.gesture.source import open_labelled

    if dataset and not widar_bvp and (is_dataset(dataset) or not dataset.is_dir()):
        return open_labelled(dataset, site, gestures)
    from stirwave_models.widar.poses import Stance
    from stirwave_models.widar.sources import open_source

    if facing_deg is not None and not math.isfinite(facing_deg):
        raise UserError(f"--facing must be an angle, not {facing_deg}")
    stance = Stance(_parse_spot(at), facing_deg)
    return open_source(dataset, widar_bvp, site, gestures, stance, hold_out)


def _parse_spot(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        x_m, y_m = map(float, text.split(","))
    except ValueError:
        x_m = y_m = math.nan
    if not math.isfinite(x_m + y_m):
        raise UserError(f"--at must be two numbers, as in 1.5,2, not {text!r}")
    return x_m, y_m
