"""The end of every training run: the model is saved, and its scores are printed and drawn."""

import importlib.util
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stirwave.cli.console import print_json
from stirwave.inference.model import Model
from stirwave.outputs.pictures import new_figure, save_figure
from stirwave_models.loop import History
from stirwave_models.saving import save_model
from stirwave_models.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger(__name__)

type Panel = Callable[[Axes], None]


def save_and_report(
    model: Model,
    path: Path,
    history: History,
    summary: Summary | None = None,
    panels: Sequence[Panel] = (),
    *,
    as_json: bool = False,
    details: Mapping[str, object] | None = None,
) -> None:
    """Each of `panels` draws one picture beside the learning curve; `details` go into the JSON."""
    save_model(model, path)
    picture = _draw([partial(_draw_learning, history), *panels], path.with_suffix(".report.png"))
    info = model.info
    seconds = history.epochs[-1].seconds
    if as_json:
        report = {
            "model": str(path),
            "task": info.task,
            "arch": info.arch,
            "labels": info.labels,
            "origin": info.data.origin,
            "hold_out": info.data.hold_out,
            "scores": info.scores,
            "epochs": len(history.epochs),
            "best_epoch": history.best + 1,
            "training_s": seconds,
            "interrupted": history.interrupted,
            "data": summary,
            "picture": picture,
        }
        print_json(report | dict(details or {}))
        return

    print(f"Saved {path}: {info.task} model, {info.arch}, {len(model.content) / 1e6:.2f} MB")
    ending = "stopped early" if history.interrupted else "trained"
    kept = " and ".join(map(str, history.kept_numbers()))
    print(f"Kept epoch {kept} of {len(history.epochs)}, {ending} after {seconds:.0f} s")
    if info.scores:
        print(f"Scores on {info.data.hold_out or 'held-out'} ({info.data.origin} data):")
        width = max(map(len, info.scores))
        for name, value in info.scores.items():
            print(f"  {name:{width}}  {value:.4g}")
    else:
        print("Nothing was held out, so there are no scores.")
    if picture:
        print(f"Pictures: {picture}")


def _draw(panels: Sequence[Panel], path: Path) -> Path | None:
    if importlib.util.find_spec("matplotlib") is None:
        log.warning("For a report with pictures: pip install 'stirwave[plot]'")
        return None
    figure = new_figure(5 * len(panels), 4.5)
    for number, panel in enumerate(panels, 1):
        panel(figure.add_subplot(1, len(panels), number))
    save_figure(figure, path)
    return path


def _draw_learning(history: History, axes: Axes) -> None:
    numbers = range(1, len(history.epochs) + 1)
    axes.plot(numbers, [epoch.loss for epoch in history.epochs], ".-", label="training loss")
    if figures := [epoch.validation for epoch in history.epochs if epoch.validation is not None]:
        axes.plot(numbers, figures, ".-", label="validation")
    full_height = axes.get_xaxis_transform()
    axes.vlines(history.kept_numbers(), 0, 1, "grey", ":", label="kept", transform=full_height)
    axes.set(title="Learning", xlabel="epoch")
    axes.legend()
