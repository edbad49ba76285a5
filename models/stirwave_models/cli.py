"""The `stirwave-train` command."""

import functools
from collections.abc import Callable

from stirwave.cli.console import new_app, run
from stirwave.errors import UserError
from stirwave_models.adopt.command import adopt
from stirwave_models.gesture.command import gesture
from stirwave_models.location.command import locate
from stirwave_models.sen.command import sen

TRAIN_EXTRA = ("torch", "onnx", "sklearn")


def main() -> None:
    app = new_app("Train stirwave's models and export them to ONNX.")
    for command in (gesture, locate, sen, adopt):
        app.command()(_needing_train_extra(command))
    run(app, "stirwave-train")


def _needing_train_extra(command: Callable[..., None]) -> Callable[..., None]:
    """Commands import PyTorch only when they run, so that --help is quick and works without it."""

    @functools.wraps(command)
    def checked(**options: object) -> None:
        try:
            command(**options)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
                raise
            fix = "install the train extra: pip install 'stirwave[train]'"
            raise UserError(f"{error.name} is missing; {fix}") from None

    return checked
