"""Model metadata: it is refused with `UserError`, or the pipeline runs with it.

The first byte picks a bundled model, and the rest stands in for its metadata.
"""

import copy
import functools

from stirwave.csi.align import Batch
from stirwave.errors import UserError
from stirwave.inference.binding import bind
from stirwave.inference.model import Model, parse_metadata
from stirwave.sensing.inputs import Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import demo_scene, grid_links, inputs
from stirwave.storage.models import load_model

_LAYOUT = grid_links(rate_hz=400)
_NAMES = ("sen-published-125", "gesture-demo", "location-demo")
_LONG_FIELDS = {"scores": True, "data": {"seen_takes", "description"}}


def seeds() -> list[bytes]:
    return [
        bytes([index]) + _model(index).info.model_dump_json(exclude=_LONG_FIELDS).encode()
        for index in range(len(_NAMES))
    ]


def check(data: bytes) -> None:
    try:
        info = parse_metadata(data[1:].decode(errors="replace"), "fuzzed")
        model = copy.copy(_model(data[0] % len(_NAMES)))
        model.info = info
        pipeline = Pipeline(_LAYOUT, [bind(model, _LAYOUT)])
    except UserError:
        return
    for item in _inputs():
        if isinstance(item, Batch):
            pipeline.push(item)
    pipeline.finish()


@functools.cache
def _model(index: int) -> Model:
    return load_model(f"bundled:{_NAMES[index]}")


@functools.cache
def _inputs() -> list[Batch | Tick]:
    return list(inputs(demo_scene(_LAYOUT), seconds=0.45, tick_s=1))
