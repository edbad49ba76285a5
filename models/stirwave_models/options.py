"""The options that every training command takes. Imports no PyTorch, so --help is quick."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from stirwave.errors import UserError

MAX_SEED = 2**32 - 1

Output = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        metavar="MODEL.onnx",
        help="The model to write. One that is already there is kept under a numbered name.",
        show_default=False,
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=MAX_SEED, help="The same seed gives the same model again.")
]
Epochs = Annotated[
    int | None,
    typer.Option(min=1, help="Passes over the training data. Each network has its own default."),
]
Minutes = Annotated[
    float | None,
    typer.Option(help="Train for this much computing time. A seed then no longer fixes the model."),
]
Device = Annotated[str, typer.Option(help="Where PyTorch trains: cpu, cuda, cuda:1, mps.")]
Simulated = Annotated[
    bool, typer.Option("--simulated", help="Say in the model that the takes are not real.")
]
HoldOut = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN[=VALUE]",
        help="The test rows. By default split=test where present, else a whole person or day.",
    ),
]


@dataclass(frozen=True)
class Run:
    """How to train. With both `epochs` and `minutes`, the first to run out ends the training."""

    seed: int = 0
    epochs: int | None = None
    minutes: float | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise UserError(f"--minutes must be above 0, not {self.minutes}")
