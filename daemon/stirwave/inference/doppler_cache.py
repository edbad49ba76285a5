"""Doppler features, each computed once a block however many readers ask for it."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from stirwave.csi.block import Block
from stirwave.features.bands import (
    BAND_FRAMES_PER_BLOCK,
    BandStream,
    bins_to_bands,
    heard_frames,
)
from stirwave.features.doppler import BINS, DopplerSettings, DopplerStream
from stirwave.features.drift import DriftStream
from stirwave.features.echoes import Echoes, EchoStream
from stirwave.inference.model import Model
from stirwave.inference.sen import Sen, SenStream

type Links = tuple[int, ...]
type Frames = tuple[np.ndarray, np.ndarray]  # centres [frames], and values [links, frames, ...]


class DopplerCache:
    """A stream that nobody read for a block is dropped, and starts afresh when next asked for."""

    def __init__(self) -> None:
        self._current: dict[Hashable, tuple[Any, Any]] = {}
        self._previous = self._current

    def advance(self, block: Block) -> None:
        self._block, self._previous, self._current = block, self._current, {}

    def interrupt(self) -> None:
        self._current = {}

    def echoes(self, links: Links) -> Echoes:
        return self._once(links, lambda: EchoStream(links), lambda s: s.step(self._block))

    def doppler(self, links: Links, settings: DopplerSettings) -> Frames:
        """complex64 [links, 16, 121]."""
        return self._once(
            (links, settings),
            lambda: DopplerStream(settings, links),
            lambda stream: stream.transform(self.echoes(links)),
        )

    def magnitudes(self, links: Links, settings: DopplerSettings, sen: Model | None) -> Frames:
        """float32 [links, 16, 121], through `sen` if there is one."""
        t, frames = self.doppler(links, settings)
        if sen is None:
            return t, np.abs(frames)
        return t, self._once(
            (links, settings, sen.content),
            lambda: SenStream(Sen(sen), len(links)),
            lambda stream: stream.step(frames),
        )

    def bands(
        self, links: Links, settings: DopplerSettings | None = None, sen: Model | None = None
    ) -> Frames:
        """Power, float32 [links, 4, 32]: of all the echoes or, given `settings`, of the DFS."""
        echoes = self.echoes(links)
        if settings is None:
            return self._once(
                (links, "bands"), lambda: BandStream(len(links)), lambda s: s.step(echoes)
            )
        t, magnitudes = self.magnitudes(links, settings, sen)
        power = (magnitudes**2).reshape(len(links), BAND_FRAMES_PER_BLOCK, -1, BINS).mean(2)
        t = t.reshape(BAND_FRAMES_PER_BLOCK, -1).mean(1)
        return t, bins_to_bands(power) * heard_frames(echoes)[..., None]

    def drift(self, links: Links) -> np.ndarray:
        """float32 [links, 4, slow bands and pattern]."""
        return self._once(
            (links, "drift"),
            lambda: DriftStream(len(links)),
            lambda stream: stream.step(self.echoes(links)),
        )

    def _once[Stream, Result](
        self, key: Hashable, start: Callable[[], Stream], step: Callable[[Stream], Result]
    ) -> Result:
        if key not in self._current:
            stream = self._previous[key][0] if key in self._previous else start()
            self._current[key] = stream, step(stream)
        return self._current[key][1]
