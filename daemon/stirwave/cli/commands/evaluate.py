from pathlib import Path
from typing import Annotated, Any

import typer

from stirwave.cli.console import JsonOption, print_json, progress
from stirwave.errors import UserError

PRESENCE, GEOMETRY = "presence", "geometry"


def evaluate(
    model_file: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help=f"A model file; `{PRESENCE}`; or `{GEOMETRY}`, for location with no model.",
        ),
    ],
    dataset_path: Annotated[Path, typer.Argument(metavar="DATASET")],
    hold_out: Annotated[
        str | None, typer.Option(metavar="COLUMN[=VALUE]", help="Score only these rows.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the confusions or errors here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on rows that it never saw. They go through the live pipeline."""
    from stirwave.evaluation import gestures, location, presence
    from stirwave.outputs.pictures import check_picture
    from stirwave.storage.datasets import open_dataset
    from stirwave.storage.models import load_model

    model = None if model_file in (PRESENCE, GEOMETRY) else load_model(model_file)
    if model and model.info.task == "sen":
        raise UserError(f"{model_file} is a SEN, which has no labels; `inspect` shows its scores")
    if model_file == PRESENCE and (hold_out or picture):
        raise UserError("presence is scored on every row, with no --hold-out or --picture")
    if picture:
        check_picture(picture)
    dataset = gestures.continuous_take(dataset_path) or open_dataset(dataset_path)

    task: Any = presence if model_file == PRESENCE else location
    if model and model.info.task == "gesture":
        task = gestures
    with progress("Scoring", 1) as advance:

        def on_row(_done: int, total: int) -> None:
            advance(1 / total)

        if task is presence:
            scores = task.evaluate(dataset, on_row)
        else:
            scores = task.evaluate(
                model, dataset, hold_out=hold_out, picture=picture, on_row=on_row
            )
    (print_json if as_json else task.print_scores)(scores)
