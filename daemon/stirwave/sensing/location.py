"""Which cells people are in, from a trained model or from the site's geometry alone."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.errors import UserError
from stirwave.events import Event, LocationEvent, ModelEvent
from stirwave.features.mltf import Image, MltfStream
from stirwave.features.rows import ROW_S, Rows
from stirwave.features.sway import SwayStream
from stirwave.inference.binding import BoundModel
from stirwave.inference.model import ModelError
from stirwave.layout import Layout
from stirwave.sensing.location_evidence import LocationSettings, Phases, is_lifeless, with_phases
from stirwave.sensing.location_methods import Classifier, Fix, Follower
from stirwave.sensing.room import Room
from stirwave.sensing.zones import Zones

GEOMETRY = "geometry"  # the model's name in events, where there is no trained one
_MAX_SKIPPED_IMAGES = 3
_SILENT = "none of its links is delivering packets"
_NO_BASELINE = "there is no baseline of the empty room yet"
_LIFELESS = "links differ from the baseline, but nothing stirs"


class Locator:
    """Silent on a site that has neither a grid nor a location model."""

    def __init__(self, layout: Layout, model: BoundModel | None) -> None:
        self._name = model.model.name if model else GEOMETRY
        self._settings = model.model.settings(LocationSettings) if model else LocationSettings()
        placed = [index for index, link in enumerate(layout.links) if link.is_placed]
        self._links = np.array(model.links if model else placed, int)
        self._site_link_count = len(layout.links)
        self._link_names = [layout.links[index].name for index in self._links]
        self._is_wanted = model is not None or layout.grid is not None
        self._method = _choose_method(layout, model, self._links, self._settings)
        self._zones = Zones(layout.zones)
        self._problem: str | None = None  # why it is suspended
        self._has_reported = False
        self._skipped = 0
        self._is_filling = False  # rows wait for a baseline before they count towards an image
        self._restart()

    def step(
        self, block: Block, rows: Rows, room: Room, alive: np.ndarray, skip_inference: bool
    ) -> list[Event]:
        t = block.end_s
        if self._method is None:
            return self._suspend(t, "no link has a tx_m and an rx_m") if self._is_wanted else []
        ambient_db = room.ambient_db(rows.shape)
        events: list[Event] = []
        if not self._is_filling:
            if np.isnan(ambient_db[self._links]).all():
                return self._wait(t, rows, alive)
            self._is_filling = True
            image_s = self._settings.rows * ROW_S
            filling = f"collecting {image_s:g} s of packets for an image"
            events += self._suspend(t, filling) if self._has_reported else self._zones.lose(t)
        if self._method.needs_phase:
            self._sway.step(block)
        image = self._images.step(rows, ambient_db, alive)
        if image is not None:
            events += self._locate(image, room, alive, skip_inference)
        return events

    def take_over(self, t: float) -> list[Event]:
        """After a reload, the last locator's answers must not stand until the first image."""
        return self._suspend(t, "starting afresh after a reload") if self._is_wanted else []

    def interrupt(self, t: float) -> list[Event]:
        """The end of a segment says nothing of the room. The next block suspends the model."""
        events = []
        if self._is_filling and not self._has_reported:
            image_s = self._settings.rows * ROW_S
            events = self._suspend(t, f"the packets ended before the {image_s:g} s of one image")
        self._restart()
        return events

    def _restart(self) -> None:
        self._images = MltfStream(self._links.tolist(), self._settings)
        self._sway = SwayStream(self._links.tolist(), self._settings.rows)
        self._is_filling = False
        if self._method:
            self._method.forget()

    def _wait(self, t: float, rows: Rows, alive: np.ndarray) -> list[Event]:
        if (rows.shape[self._links] != NO_SHAPE).any():
            return self._suspend(t, _NO_BASELINE)
        return self._zones.lose(t) if alive[self._links].any() else self._suspend(t, _SILENT)

    def _locate(
        self, image: Image, room: Room, alive: np.ndarray, skip_inference: bool
    ) -> list[Event]:
        assert self._method is not None
        t, alive = image.t, alive[self._links]
        if not image.usable.any():
            self._restart()
            return self._suspend(t, _NO_BASELINE if alive.any() else _SILENT)
        if room.doubts_baseline:
            self._method.forget()
            return self._suspend(t, "the room differs from a baseline that may be out of date")
        self._skipped = self._skipped + 1 if skip_inference else 0
        if skip_inference:
            is_stale = self._skipped >= _MAX_SKIPPED_IMAGES
            return self._suspend(t, "the daemon is behind, and skips inference") if is_stale else []
        try:
            phases = partial(self._phases, image, room)
            fix = self._method.locate(image, phases, room.state == "vacant")
        except ModelError as error:
            self._method.forget()
            return self._suspend(t, str(error))
        return [*self._report_state(t, None), *self._report_fix(fix, image, room, alive)]

    def _report_fix(self, fix: Fix, image: Image, room: Room, alive: np.ndarray) -> list[Event]:
        assert self._method is not None
        t, is_degraded, covered = image.t, not image.usable.all(), self._method.covered
        reasons = [_degradation(self._link_names, image.usable, alive)] if is_degraded else []
        is_unseen = ~covered[:, image.usable].any(1) & (covered.any() or is_degraded)
        if fix.occupied.any() and room.state == "vacant":
            fix = fix.without_people()
        elif fix.occupied.any() and not room.shows_life(t) and is_lifeless(image):
            # Only presence, which listens for longer, can call these cells vacant.
            is_unseen |= fix.occupied
            fix = fix.without_people()
            reasons.append(_LIFELESS)
        cells = (np.flatnonzero(fix.occupied) + 1).tolist()
        # A person whom no cell shows may be part of a provisional baseline.
        is_unseen |= not (cells or room.has_confirmed_baseline)
        location = LocationEvent(
            t=t,
            cells=tuple(cells),
            count=len(cells),
            probabilities=tuple(fix.probabilities.astype(float).round(3).tolist()),
            degraded=is_degraded,
            reason="; ".join(reasons),
        )
        return [location, *self._zones.update(t, cells, (np.flatnonzero(is_unseen) + 1).tolist())]

    def _phases(self, image: Image, room: Room) -> Phases:
        sway = self._sway.latest()
        shapes = np.full(self._site_link_count, NO_SHAPE, np.uint8)
        shapes[self._links] = sway.shape
        return with_phases(image, sway, room.ambient_csi(shapes)[self._links])

    def _suspend(self, t: float, reason: str) -> list[Event]:
        return [*self._report_state(t, reason), *self._zones.lose(t)]

    def _report_state(self, t: float, problem: str | None) -> list[Event]:
        if self._has_reported and problem == self._problem:
            return []
        self._has_reported, self._problem = True, problem
        state = "running" if problem is None else "suspended"
        return [
            ModelEvent(t=t, model=self._name, task="location", state=state, reason=problem or "")
        ]


def _choose_method(
    layout: Layout, bound: BoundModel | None, indices: np.ndarray, settings: LocationSettings
) -> Classifier | Follower | None:
    links = [layout.links[index] for index in indices]
    if bound is None:
        return Follower(links, layout.grid, None, settings.rows) if layout.grid and links else None
    model, grid = bound.model, bound.model.info.grid or layout.grid
    if grid is None:
        raise UserError(f"location model {model.name} has no grid, and the site gives none")
    method = Classifier if settings.input == "image" else Follower
    return method(model.info.links or links, grid, model, settings.rows)


def _degradation(names: Sequence[str], usable: np.ndarray, alive: np.ndarray) -> str:
    causes = (("silent", ~alive), ("without a baseline or too slow", alive & ~usable))
    parts = [
        f"{cause}: {', '.join(np.array(names)[links])}" for cause, links in causes if links.any()
    ]
    return f"degraded to {usable.sum()} of {len(names)} links; {'; '.join(parts)}"
