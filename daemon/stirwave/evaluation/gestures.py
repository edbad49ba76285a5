"""Scores a gesture model through the live pipeline: as a namer of clips, and as a spotter."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stirwave.errors import UserError
from stirwave.evaluation.gesture_events import (
    EventScores,
    Truth,
    first_record_s,
    read_truths,
    score_events,
    truth_path,
)
from stirwave.evaluation.scoring import OnRow, print_unreadable, score_each, shown
from stirwave.events import NO_GESTURE, Event, ModelEvent
from stirwave.inference.binding import BoundModel, bind
from stirwave.inference.model import Model
from stirwave.layout import Layout
from stirwave.outputs.pictures import new_figure, save_figure
from stirwave.sensing.gestures import classify_clip
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage.datasets import Dataset, Row
from stirwave.storage.playback import replay_take, take_blocks
from stirwave.storage.replays import layout_from_models
from stirwave.storage.splits import unseen_rows
from stirwave.storage.takes import Take

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_JUDGED_WITHIN_S = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GestureScores:
    """A figure is None where there was nothing to measure it on."""

    clips: int
    accuracy: float | None  # of a forced choice on each clip that holds a gesture
    labels: tuple[str, ...]  # the model's, then any others that the clips have
    confusion: list[list[int]]  # [true, chosen]
    takes: int = 0  # replayed for events: the clips, `none` takes and continuous takes
    seconds: float = 0.0
    gestures: int = 0
    recall: float | None = None
    precision: float | None = None
    f1: float | None = None
    false_events: int = 0
    false_per_hour: float | None = None
    delay_s: float | None = None
    worst_delay_s: float | None = None
    unreadable: tuple[str, ...] = ()

    def as_metadata(self) -> dict[str, float]:
        names = ("accuracy", "recall", "precision", "f1", "false_per_hour", "delay_s")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def evaluate(
    model: Model,
    dataset: Dataset,
    *,
    hold_out: str | None = None,
    picture: Path | None = None,
    on_row: OnRow | None = None,
) -> GestureScores:
    """Scores the rows that the model never saw. `picture` gets the confusion matrix."""
    if not any(row.gesture for row in dataset.rows):
        raise UserError(f"{dataset.folder} has no gesture labels to score {model.name} on")
    named = {row.gesture.casefold() for row in dataset.rows if row.gesture} - {NO_GESTURE}
    if named and named.isdisjoint(label.casefold() for label in model.info.labels):
        raise UserError(
            f"{model.name} knows {', '.join(model.info.labels)},"
            f" and {dataset.folder} has only {', '.join(sorted(named))}"
        )
    rows = unseen_rows([row for row in dataset.rows if row.gesture], model.info.data, hold_out)
    figure = new_figure(*[3.5 + 0.4 * len(model.info.labels)] * 2) if picture else None
    scores = score_rows(model, rows, dataset.layout, on_row)
    if picture and figure:
        draw_confusion(scores, figure.add_subplot())
        save_figure(figure, picture)
    return scores


def continuous_take(path: Path) -> Dataset | None:
    """A lone take with a truth file, as a dataset of one row."""
    if not truth_path(path).is_file():
        return None
    return Dataset(path, (Row(path, NO_GESTURE, None, {"take": path.name}),), None)


def score_rows(
    model: Model, rows: Sequence[Row], layout: Layout | None = None, on_row: OnRow | None = None
) -> GestureScores:
    """Each take is replayed alone. One with a truth file is continuous, and any other is a clip."""
    layout = layout and Layout(links=layout.links)  # with a grid, the pipeline would locate too
    fitted = bind(model, layout) if layout else None

    def score(row: Row) -> tuple[str, EventScores, str | None]:
        take, label = row.open(), row.gesture or NO_GESTURE
        links = layout or layout_from_models(take, [model])
        return label, *_score_take(fitted or bind(model, links), links, take, label)

    scored, unreadable = score_each(rows, score, on_row)
    events = sum((take_events for _, take_events, _ in scored), EventScores())
    true = [label for label, _, choice in scored if choice]
    chosen = [choice for _, _, choice in scored if choice]
    figures = ["seconds", "gestures", "recall", "precision", "f1", "false_events"]
    figures += ["false_per_hour", "delay_s", "worst_delay_s"]
    return replace(
        score_choices(model.info.labels, true, chosen),
        takes=len(scored),
        unreadable=unreadable,
        **{name: getattr(events, name) for name in figures},
    )


def score_choices(
    labels: Sequence[str], true: Sequence[str], chosen: Sequence[str]
) -> GestureScores:
    """A clip of a gesture that the model does not have counts as wrong."""
    spellings = {name.casefold(): name for name in labels}
    others = {name.casefold(): name for name in true if name.casefold() not in spellings}
    if others:
        names = ", ".join(sorted(others.values()))
        log.warning("warning: the model has no %s; those clips count as wrong", names)
    spellings |= dict(sorted(others.items()))
    index = {name: number for number, name in enumerate(spellings)}
    confusion = np.zeros((len(index), len(index)), int)
    for was, named in zip(true, chosen, strict=True):
        confusion[index[was.casefold()], index[named.casefold()]] += 1
    accuracy = float(confusion.trace() / len(true)) if len(true) else None
    return GestureScores(len(true), accuracy, tuple(spellings.values()), confusion.tolist())


def _score_take(
    bound: BoundModel, layout: Layout, take: Take, label: str
) -> tuple[EventScores, str | None]:
    """The events' scores, and the forced choice if the take is a clip of a gesture."""
    first_s = first_record_s(take, layout)
    is_continuous = truth_path(take.path).is_file()
    truths = [Truth(label, -math.inf, math.inf, is_timed=False)]
    if is_continuous:
        truths = read_truths(truth_path(take.path), first_s)

    pipeline = Pipeline(layout, [bound])
    events = list(replay_take(take, pipeline))
    require_running(events, first_s)
    scores = score_events(events, truths, pipeline.t - first_s)
    if is_continuous or label.casefold() == NO_GESTURE:
        return scores, None
    chances = classify_clip(bound, take_blocks(take, layout))
    return scores, bound.model.info.labels[int(chances.argmax())]


def require_running(events: Sequence[Event], first_s: float) -> None:
    """Refuses a take on which the model was suspended from the start: it says nothing of it."""
    states = [e for e in events if isinstance(e, ModelEvent) and e.task != "location"]
    if states and states[-1].state == "suspended" and states[-1].t < first_s + _JUDGED_WITHIN_S:
        raise UserError(f"{states[-1].model} cannot run on it: {states[-1].reason}")


def print_scores(scores: GestureScores) -> None:
    from stirwave.cli.console import print_table

    if scores.clips:
        print(f"Accuracy {shown(scores.accuracy, '{:.1%}')} on {scores.clips} clips")
        rows = ([name, *row] for name, row in zip(scores.labels, scores.confusion, strict=True))
        print_table(["true \\ chosen", *scores.labels], rows)
        print()
    print(f"Events on {scores.takes} takes: {scores.gestures} gestures in {scores.seconds:.0f} s")
    print(f"  recall        {shown(scores.recall, '{:.1%}')}")
    print(f"  precision     {shown(scores.precision, '{:.1%}')}")
    print(f"  F1            {shown(scores.f1, '{:.3f}')}")
    print(
        f"  false events  {scores.false_events} ({shown(scores.false_per_hour, '{:.1f}')} an hour)"
    )
    median, worst = (shown(value, "{:.2f} s") for value in (scores.delay_s, scores.worst_delay_s))
    print(f"  delay         median {median}, worst {worst}")
    print_unreadable(scores.unreadable)


def draw_confusion(scores: GestureScores, axes: Axes) -> None:
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for true, chosen in np.argwhere(counts).tolist():
        colour = "white" if shares[true, chosen] > 0.5 else "black"
        axes.text(chosen, true, str(counts[true, chosen]), ha="center", va="center", color=colour)
    places = range(len(scores.labels))
    axes.set_xticks(places, scores.labels, rotation=45, ha="right")
    axes.set_yticks(places, scores.labels)
    title = (
        "No clips" if scores.accuracy is None else f"{scores.accuracy:.1%} of {scores.clips} clips"
    )
    axes.set(title=title, xlabel="chosen", ylabel="true")
