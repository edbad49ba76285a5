"""From a dataset of takes labelled with cells to a scored location model."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from stirwave.cli.console import progress
from stirwave.errors import UserError
from stirwave.evaluation.location import score_rows
from stirwave.evaluation.location_plots import draw_cell_errors, draw_f1_by_people
from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.layout import Layout
from stirwave.storage.datasets import Dataset, Row, open_dataset
from stirwave.storage.splits import hold_out, set_aside
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.location.command import Arch
from stirwave_models.location.compact import train_compact
from stirwave_models.location.comute import train_comute
from stirwave_models.location.samples import Sample, read_samples
from stirwave_models.options import Run
from stirwave_models.report import Panel, save_and_report
from stirwave_models.saving import with_scores
from stirwave_models.summary import Summary, summarise

_VALIDATION_SHARE = 0.2
_THIN_TAKES = 3

log = logging.getLogger(__name__)


def train(
    path: Path,
    output: Path,
    arch: Arch,
    use_phase: bool,
    test_choice: str | None,
    run: Run,
    is_simulated: bool = False,
    as_json: bool = False,
) -> None:
    loop.prepare(run)
    dataset = open_dataset(path)
    rows = [row for row in dataset if row.cells is not None and not row.is_baseline]
    layout = _layout(dataset, rows)
    grid, links = layout.grid, layout.links
    assert grid is not None
    split = hold_out(rows, test_choice, _kind, run.seed)
    samples, unreadable = read_samples(split.train, layout, keep_images=arch is Arch.COMUTE)
    if not any(sample.cells for sample in samples):
        cause = f": {unreadable[0]}" if unreadable else ""
        raise UserError(f"{path} has no usable training take with somebody in it{cause}")
    read = list({sample.row.path: sample.row for sample in samples}.values())
    parts = set_aside(read, _VALIDATION_SHARE, _kind, run.seed)
    summary = _summarise(grid.cell_count, *parts, split.test, unreadable=unreadable)
    training, validation = (_of_rows(samples, part) for part in parts)

    if arch is Arch.COMUTE:
        trained = train_comute(training, validation, len(links), grid.cell_count, run)
    else:
        trained = train_compact(training, validation, links, grid, use_phase, run)
    info = ModelInfo(
        task="location",
        arch=arch,
        links=tuple(link.model_copy(update={"collector": None, "sender": None}) for link in links),
        grid=grid,
        rate_hz=min(filter(None, (link.rate_hz for link in links)), default=None),
        features=trained.settings.model_dump(),
        data=TrainingData(
            origin="simulated" if is_simulated else dataset.origin,
            description=f"{len(read)} takes of {dataset.folder.resolve().name}",
            hold_out=split.hold_out,
            seen_takes=tuple(row.open().fingerprint() for row in read),
        ),
    )
    free = {name: {0: "batch"} for name in [*trained.inputs, trained.outputs[0]]}
    model = export_onnx(trained.network, info, trained.inputs, trained.outputs, free)

    panels: list[Panel] = []
    try:
        with progress("Scoring", len(split.test)) as advance:
            scores = score_rows(model, split.test, layout, lambda *_: advance(1))
    except UserError as error:  # the model is worth saving even so
        log.warning(f"warning: {error}")
    except KeyboardInterrupt:
        log.warning("Stopped: saving the model without scores.")
    else:
        model = with_scores(model, scores.as_metadata())
        panels = [partial(draw_f1_by_people, scores), partial(draw_cell_errors, scores, grid)]
    save_and_report(model, output, trained.history, summary, panels, as_json=as_json)


def _layout(dataset: Dataset, rows: Sequence[Row]) -> Layout:
    if not any(row.cells for row in rows):
        raise UserError(f"{dataset.folder} has no take with `cells` in its labels")
    if dataset.layout is None or dataset.layout.grid is None:
        raise UserError(f"{dataset.folder} needs a site.toml or a geometry.json with the grid")
    return dataset.layout


def _kind(row: Row) -> object:
    """Takes are set aside from each cell, and from each size of group."""
    return row.cells if len(row.cells or ()) == 1 else len(row.cells or ())


def _of_rows(samples: Sequence[Sample], rows: Sequence[Row]) -> list[Sample]:
    paths = {row.path for row in rows}
    return [sample for sample in samples if sample.row.path in paths]


def _summarise(cell_count: int, *parts: Sequence[Row], unreadable: Sequence[str]) -> Summary:
    visits = ([set(map(str, row.cells or ())) for row in part] for part in parts)
    return summarise(
        [str(cell + 1) for cell in range(cell_count)],
        dict(zip(("train", "validation", "test"), visits, strict=True)),
        unreadable=unreadable,
        thin=_THIN_TAKES,
        noun="cell",
    )
