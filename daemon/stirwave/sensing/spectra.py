"""The site's Doppler spectra: runs its SEN, and keeps the latest frames for the page."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import Block
from stirwave.events import Event, ModelEvent
from stirwave.features.doppler import DopplerSettings
from stirwave.inference.binding import BoundModel
from stirwave.inference.doppler_cache import DopplerCache
from stirwave.inference.model import ModelError
from stirwave.inference.sen import Sen
from stirwave.layout import Layout

MAX_WATCHED_LINKS = 16


@dataclass(frozen=True, eq=False)
class LatestSpectra:
    """One block's magnitudes, relative to the static channel, from -60 to 60 Hz."""

    t: np.ndarray  # [frames], 100 a second
    links: tuple[int, ...]
    raw: np.ndarray  # float32 [links, frames, 121]
    enhanced: np.ndarray | None  # the same, through the site's first SEN


class Spectra:
    def __init__(self, layout: Layout, sen_models: Sequence[BoundModel]) -> None:
        self.cache = DopplerCache()
        self.watched = False
        self.latest: LatestSpectra | None = None
        self._all_links = tuple(range(min(len(layout.links), MAX_WATCHED_LINKS)))
        self._sens = [(bound, _settings(bound)) for bound in sen_models]
        self._failures = [""] * len(sen_models)

    def step(self, block: Block, alive: np.ndarray, skip_inference: bool) -> list[Event]:
        self.cache.advance(block)
        self.latest = None
        events: list[Event] = []
        for index, (bound, settings) in enumerate(() if skip_inference else self._sens):
            try:
                t, enhanced = self.cache.magnitudes(bound.links, settings, bound.model)
            except ModelError as error:
                events += self._report(index, block.end_s, str(error))
                continue
            events += self._report(index, block.end_s, "")
            if self.watched and self.latest is None:
                raw = self.cache.magnitudes(bound.links, settings, None)[1]
                self.latest = LatestSpectra(t, bound.links, raw, enhanced)
        if self.watched and self.latest is None and not skip_inference:
            t, raw = self.cache.magnitudes(self._all_links, DopplerSettings(), None)
            self.latest = LatestSpectra(t, self._all_links, raw, None)
        return events

    def interrupt(self) -> None:
        self.cache.interrupt()

    def _report(self, index: int, t: float, failure: str) -> list[Event]:
        was_failing, self._failures[index] = bool(self._failures[index]), failure
        if was_failing == bool(failure):
            return []
        name = self._sens[index][0].model.name
        if failure:
            return [ModelEvent(t=t, model=name, task="sen", state="suspended", reason=failure)]
        return [ModelEvent(t=t, model=name, task="sen", state="running", reason="")]


def _settings(bound: BoundModel) -> DopplerSettings:
    return DopplerSettings(window=Sen(bound.model).window)
