"""Pictures of location scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stirwave.evaluation.location_scores import CellScores, LocationScores
from stirwave.layout import Grid
from stirwave.outputs.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FIGURES = {
    "micro_f1": "micro-F1",
    "hamming_loss": "Hamming loss",
    "distance_error_m": "mean distance error (m)",
}
_MAX_NUMBERED_CELLS = 100


def draw_scores(scores: LocationScores, grid: Grid) -> Figure:
    figure = new_figure(15, 7)
    panels = figure.subplot_mosaic([[*"abc", "cells"], [*"def", "cells"]])
    draw_curves([panels[name] for name in "abc"], "people", {"": scores.by_people})
    draw_curves([panels[name] for name in "def"], "links", {"": scores.by_links})
    draw_cell_errors(scores, grid, panels["cells"])
    return figure


def draw_curves(
    panels: Sequence[Axes], against: str, curves: Mapping[str, Mapping[Any, CellScores]]
) -> None:
    """A panel for each of the three scores, as far as there are panels, and a curve a method."""
    for axes, (name, title) in zip(panels, _FIGURES.items(), strict=False):
        for method, scores in curves.items():
            values = np.array([getattr(each, name) for each in scores.values()], float)
            axes.plot(list(scores), values, "o-", label=method, clip_on=False)
            axes.set_xticks(list(scores))
        axes.set(xlabel=against, ylabel=title, ylim=(0, 1 if name == "micro_f1" else None))
        axes.grid(alpha=0.3)
    if len(curves) > 1:
        panels[0].legend()


def draw_f1_by_people(scores: LocationScores, axes: Axes) -> None:
    draw_curves([axes], "people", {"": scores.by_people})


def draw_cell_errors(scores: CellScores, grid: Grid, axes: Axes) -> None:
    errors = np.add(scores.missed, scores.false_alarms).reshape(grid.rows, grid.columns)
    (left_m, bottom_m), size_m = grid.origin_m, grid.cell_size_m
    extent = (left_m, left_m + grid.columns * size_m, bottom_m, bottom_m + grid.rows * size_m)
    top = 1.6 * max(errors.max(), 1)  # black text stays legible on the darkest cell
    axes.imshow(errors, cmap="Oranges", origin="lower", extent=extent, vmin=0, vmax=top)
    if grid.cell_count <= _MAX_NUMBERED_CELLS:
        for cell, (x_m, y_m) in enumerate(grid.centres_m()):
            text = f"{scores.missed[cell]} / {scores.false_alarms[cell]}"
            axes.text(x_m, y_m, text, ha="center", va="center", fontsize=8)
    axes.set(title="Missed / false alarms, by cell", xlabel="x (m)", ylabel="y (m)")
