"""Scores a location model, or the geometry alone, by replaying takes through the pipeline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stirwave.errors import UserError
from stirwave.evaluation.location_plots import draw_scores
from stirwave.evaluation.location_scores import CellScores, LocationScores, Pair, score_cells
from stirwave.evaluation.scoring import OnRow, print_unreadable, score_each, shown
from stirwave.events import LocationEvent, ModelEvent
from stirwave.inference.binding import BoundModel, bind
from stirwave.inference.metadata import TrainingData
from stirwave.inference.model import Model
from stirwave.layout import Layout
from stirwave.outputs.pictures import save_figure
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage.datasets import Dataset, Row
from stirwave.storage.given_baselines import Baselines
from stirwave.storage.playback import replay_take
from stirwave.storage.splits import unseen_rows
from stirwave.storage.takes import Take


def evaluate(
    model: Model | None,
    dataset: Dataset,
    *,
    hold_out: str | None = None,
    picture: Path | None = None,
    on_row: OnRow | None = None,
) -> LocationScores:
    """Scores the rows that the model never saw. With no model, it scores the geometry alone."""
    rows = [row for row in dataset if row.cells is not None]
    if not rows:
        raise UserError(f"{dataset.folder} has no `cells` labels to score location on")
    layout = dataset.layout
    if model and model.info.links:
        layout = layout or Layout(links=model.info.links)
        layout = layout.model_copy(update={"grid": layout.grid or model.info.grid})
    if layout is None or layout.grid is None:
        raise UserError(f"{dataset.folder} needs a site.toml or a geometry.json with the grid")
    rows = unseen_rows(
        rows, model.info.data if model else TrainingData(origin="imported"), hold_out
    )
    scores = score_rows(model, rows, layout, on_row, with_fewer_links=True)
    if picture:
        save_figure(draw_scores(scores, layout.grid), picture)
    return scores


def score_rows(
    model: Model | None,
    rows: Sequence[Row],
    layout: Layout,
    on_row: OnRow | None = None,
    with_fewer_links: bool = False,
) -> LocationScores:
    """Each take counts once, by its last image. Fewer links come of silencing some at random."""
    grid = layout.grid
    assert grid is not None
    models = [bind(model, layout)] if model else []
    total = len(layout.links)
    fewer = {total - 1, round(total * 0.75), round(total * 0.55)} - {0, total}
    link_counts = [total, *sorted(fewer if with_fewer_links else (), reverse=True)]
    baselines, rng = Baselines(layout), np.random.default_rng(0)

    def score(row: Row) -> dict[int, Pair]:
        true, take, baseline = row.cells or (), row.open(), baselines.of(row)
        if max(true, default=0) > grid.cell_count:
            raise UserError(f"cell {max(true)} is outside the grid")
        cells, reason = _last_cells(take, layout, models, baseline)
        if cells is None:
            raise UserError(reason)
        by_links: dict[int, Pair] = {total: (true, cells)}
        for count in link_counts[1:]:
            names = rng.permutation(list(take.names_for(layout).values()))[:count]
            rest = replace(take, logs={name: take.logs[name] for name in names})
            by_links[count] = true, _last_cells(rest, layout, models, baseline)[0] or ()
        return by_links

    scored, unreadable = score_each(rows, score, on_row)
    pairs = {count: [by_links[count] for by_links in scored] for count in link_counts}
    by_people = defaultdict(list)
    for pair in sorted(pairs[total], key=lambda pair: len(pair[0])):
        by_people[len(pair[0])].append(pair)
    return LocationScores(
        **vars(score_cells(pairs[total], grid)),
        by_people={people: score_cells(some, grid) for people, some in by_people.items()},
        by_links={count: score_cells(some, grid) for count, some in pairs.items()},
        unreadable=unreadable,
    )


def _last_cells(
    take: Take, layout: Layout, models: Sequence[BoundModel], baseline: Baseline
) -> tuple[tuple[int, ...] | None, str]:
    """The last image's cells or, if there was none, the reason."""
    cells, reason = None, "it holds no records"
    for event in replay_take(
        take, Pipeline(layout, models, baseline=baseline, trust_baseline=True)
    ):
        if isinstance(event, LocationEvent):
            cells = event.cells
        elif isinstance(event, ModelEvent):
            reason = event.reason
    return cells, reason


def print_scores(scores: LocationScores) -> None:
    from stirwave.cli.console import print_table

    def line(name: object, each: CellScores) -> list[object]:
        figures = (each.micro_f1, each.hamming_loss, each.distance_error_m)
        return [name, each.images, *(shown(value, "{:.3f}") for value in figures)]

    header = ["takes", "micro-F1", "Hamming loss", "distance error (m)"]
    by_people = [line(*item) for item in scores.by_people.items()]
    print_table(["people", *header], [*by_people, line("all", scores)])
    if len(scores.by_links) > 1:
        print()
        print_table(["links", *header], [line(*item) for item in scores.by_links.items()])
    print_unreadable(scores.unreadable)
