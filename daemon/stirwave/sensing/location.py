"""Which cells people stand in, from a trained model or from the site's geometry alone."""

from typing import TYPE_CHECKING

import numpy as np

from stirwave.csi.block import Block
from stirwave.events import Event, LocationEvent
from stirwave.features.mltf import MltfSettings, MltfStream
from stirwave.features.rows import Rows
from stirwave.inference.binding import BoundModel
from stirwave.layout import Layout

if TYPE_CHECKING:
    from stirwave.sensing.room import Room


class Locator:
    def __init__(self, layout: Layout, model: BoundModel | None) -> None:
        self._model = model
        self._links = model.links if model else range(len(layout.links))
        self._settings = model.model.settings(MltfSettings) if model else MltfSettings()
        self._images = MltfStream(self._links, self._settings)

    def step(
        self, block: Block, rows: Rows, room: "Room", alive: np.ndarray, skip_inference: bool
    ) -> list[Event]:
        image = self._images.step(rows, room.ambient_db(rows.shape), alive)
        if image is None or self._model is None or skip_inference or not image.usable.any():
            return []
        probabilities = self._model.model.run(np.ascontiguousarray(image.mltf[None]))[0][0]
        cells = tuple(np.flatnonzero(probabilities > 0.5) + 1)
        return [
            LocationEvent(t=image.t, cells=cells, count=len(cells), probabilities=probabilities)
        ]

    def interrupt(self, t: float) -> list[Event]:
        self._images = MltfStream(self._links, self._settings)
        return []
