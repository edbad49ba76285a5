"""Works out a foreign model's metadata, wraps it, and checks that its answers have not changed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy.special import expit, softmax

from stirwave.errors import UserError
from stirwave.features.doppler import BINS, DopplerSettings
from stirwave.features.mltf import IMAGE_ROWS, MltfSettings
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.metadata import ModelInfo, Task, TrainingData
from stirwave.inference.model import Model, ModelError
from stirwave.inference.sen import SenSettings
from stirwave.layout import Grid, Layout, Link
from stirwave.schema import describe_problem
from stirwave_models.adopt.axes import ORDERS, Axes, recognise
from stirwave_models.adopt.graph import Foreign, wrap
from stirwave_models.saving import with_metadata

DEFAULT_FRAMES = 300
COMUTE_GRID = Grid(columns=5, rows=4)
_SAMPLES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Description:
    """What the user says of the model. Whatever is missing is taken from its shapes."""

    task: Task | None = None
    labels: Sequence[str] = ()
    layout: Layout | None = None
    links: Sequence[str] = ()
    frames: int | None = None
    window: int = 125
    rate_hz: float | None = None


def adopt_model(foreign: Foreign, said: Description) -> Model:
    try:
        axes = recognise(foreign.shape, said.task)
        links = () if axes.task == "sen" else _links(foreign, axes, said)
        if axes.frames and said.frames and said.frames != axes.frames:
            raise UserError(f"{foreign.name} takes {axes.frames} frames, not {said.frames}")
        usual_frames = IMAGE_ROWS if axes.task == "location" else DEFAULT_FRAMES
        axes = replace(axes, frames=axes.frames or said.frames or usual_frames, links=len(links))
        features = _features(axes, said)

        samples = _samples(axes)
        ending, answers = _read_answers(foreign, axes, samples)
        width = answers.shape[1]
        info = ModelInfo(
            task=axes.task,
            arch="adopted",
            labels=_labels(foreign, width, said) if axes.task == "gesture" else (),
            links=links,
            grid=_grid(foreign, width, said) if axes.task == "location" else None,
            rate_hz=said.rate_hz,
            features=features,
            data=TrainingData(origin="imported", description=f"trained elsewhere: {foreign.name}"),
        )
    except ValidationError as error:
        raise UserError(f"cannot adopt {foreign.name}: {describe_problem(error)}") from None
    model = with_metadata(wrap(foreign, axes, ending, width), info, foreign.name)
    try:
        wrapped = np.concatenate([model.run(batch)[0] for batch in samples])
    except ModelError as error:
        raise UserError(f"cannot adopt {foreign.name}: {error}") from None
    if axes.task == "gesture":
        wrapped = softmax(wrapped, axis=1)
    if not np.allclose(wrapped, answers, rtol=0.01, atol=0.005):
        raise UserError(f"{foreign.name} answers the same sample differently; is dropout still on?")
    return model


def _samples(axes: Axes) -> np.ndarray:
    """Batches in stirwave's order. Only a SEN is ever given more than one input at a time."""
    batch = 8 if axes.task == "sen" else 1
    size = (_SAMPLES, batch, *axes.shape(ORDERS[axes.task][0]))
    values = np.random.default_rng(0).standard_normal(size, np.float32)
    if axes.task == "gesture":
        return values**2
    return values * (5 if axes.task == "location" else 0.3)


def _read_answers(foreign: Foreign, axes: Axes, samples: np.ndarray) -> tuple[str, np.ndarray]:
    """What the output needs at its end, and the probabilities or magnitudes that it stands for."""
    if axes.task == "gesture":
        samples = samples - samples.min((3, 4), keepdims=True)
        samples /= samples.max((3, 4), keepdims=True)
    shape = axes.shape(axes.order)
    inputs = (batch.transpose(axes.permutation()).reshape(-1, *shape) for batch in samples)
    outputs = [np.atleast_1d(foreign.run(batch)) for batch in inputs]
    own_shape = [size for size in outputs[0].shape[1:] if size != 1]
    fitting = [[BINS], [2, BINS], [BINS, 2]] if axes.task == "sen" else [own_shape[:1]]
    if not own_shape or own_shape not in fitting or len(outputs[0]) != samples.shape[1]:
        wanted = f"[batch, 2, {BINS}]" if axes.task == "sen" else "one score for each class or cell"
        raise UserError(f"{foreign.name} returns {list(outputs[0].shape)}, not {wanted}")

    output = np.concatenate(outputs).reshape(-1, *own_shape)
    if axes.task == "sen" and len(own_shape) == 2:
        parts = own_shape.index(2)
        return ("PB", "BP")[parts], np.linalg.norm(output, axis=1 + parts)
    are_shares = output.min() >= 0 and output.max() <= 1
    if axes.task == "sen" or (axes.task == "location" and are_shares):
        return "none", output
    if axes.task == "location":
        return "sigmoid", expit(output)
    if are_shares and output.sum(1).all():
        return "log", output / output.sum(1, keepdims=True)
    return "none", softmax(output, axis=1)


def _features(axes: Axes, said: Description) -> dict[str, Any]:
    assert axes.frames is not None
    if axes.task == "sen":
        return SenSettings(window=said.window).model_dump()
    if axes.task == "location":
        return MltfSettings(rows=axes.frames).model_dump()
    doppler = DopplerSettings(window=said.window)
    return GestureSettings(kind="clip", frames=axes.frames, doppler=doppler).model_dump()


def _links(foreign: Foreign, axes: Axes, said: Description) -> tuple[Link, ...]:
    known = {link.name: link for link in said.layout.links} if said.layout else {}
    if known and (missing := [name for name in said.links if name not in known]):
        raise UserError(f"the site has no link {missing[0]}; its links are {', '.join(known)}")
    names = said.links or list(known) or [f"link{n + 1}" for n in range(axes.links or 0)]
    if not names or len(names) != (axes.links or len(names)):
        takes = f"{foreign.name} takes {axes.links or 'any number of'} links"
        raise UserError(f"{takes}, and {len(names)} are given; name them in order with --links")
    return Layout(links=tuple(known.get(name) or Link(name=name) for name in names)).links


def _labels(foreign: Foreign, count: int, said: Description) -> tuple[str, ...]:
    if not said.labels:
        log.warning("warning: no --labels, so the gestures are named by number")
        return tuple(f"gesture-{number + 1}" for number in range(count))
    if len(said.labels) != count:
        raise UserError(
            f"{foreign.name} has {count} outputs, and --labels {len(said.labels)} names"
        )
    if len({label.casefold() for label in said.labels}) != count:
        raise UserError("--labels names one gesture twice")
    return tuple(said.labels)


def _grid(foreign: Foreign, cells: int, said: Description) -> Grid:
    grid = said.layout.grid if said.layout else None
    if grid is None and cells == COMUTE_GRID.cell_count:
        log.warning("warning: no grid is given, so it is taken to be CoMuTe's 5 by 4 cells of 1 m")
        return COMUTE_GRID
    if grid is None or grid.cell_count != cells:
        raise UserError(f"{foreign.name} has {cells} outputs; give a --site with that many cells")
    return grid
