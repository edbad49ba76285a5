"""The baseline file: it is refused with `UserError`, or the pipeline runs with it."""

import functools

from stirwave.csi.align import Batch
from stirwave.errors import UserError
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import Scene, grid_links, inputs, run
from stirwave.storage.baselines import baseline_from_bytes, baseline_to_bytes

_LAYOUT = grid_links(rate_hz=10, columns=1, rows=1)


def seeds() -> list[bytes]:
    pipeline = Pipeline(_LAYOUT)
    list(run(Scene(_LAYOUT), pipeline, seconds=60, tick_s=10))
    return [baseline_to_bytes(pipeline.room.snapshot())]


def check(data: bytes) -> None:
    try:
        pipeline = Pipeline(_LAYOUT, baseline=baseline_from_bytes(data))
    except UserError:
        return
    for batch in _batches():
        pipeline.push(batch)
    pipeline.finish()


@functools.cache
def _batches() -> list[Batch]:
    return [item for item in inputs(Scene(_LAYOUT), 2.6, tick_s=5) if isinstance(item, Batch)]
