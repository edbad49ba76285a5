"""Runs a gesture model on the stream, and says when it cannot."""

from collections.abc import Iterable

import numpy as np

from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.events import NO_GESTURE, Event, GestureEvent, ModelEvent
from stirwave.features.bands import BAND_FRAMES_PER_BLOCK
from stirwave.features.bursts import find_burst, motion_level
from stirwave.inference.binding import BoundModel
from stirwave.inference.doppler_cache import DopplerCache, Links
from stirwave.inference.gesture import STEP_FRAMES, GestureSettings
from stirwave.inference.model import Model, ModelError
from stirwave.layout import Layout
from stirwave.sensing.gestures_links import SETTLING_BLOCKS, LinkFitness
from stirwave.sensing.spectra import Spectra
from stirwave.sensing.spotting import FLUSH_FRAMES, Spot, StreamSpotter, label_chances
from stirwave.sensing.spotting_clips import ClipSpotter, cut_clip, name_clip


class GestureSpotter:
    def __init__(self, layout: Layout, model: BoundModel, spectra: Spectra) -> None:
        self._model, self._links, self._cache = model.model, model.links, spectra.cache
        self._settings = check_model(model.model, len(model.links))
        self._sen = self._settings.load_sen(model.model.name)
        self._fitness = LinkFitness(layout, model)
        self._spotter: StreamSpotter | ClipSpotter | None = None
        self._blocks = 0
        self._start_s = 0.0
        self._state: tuple[bool, str] | None = None

    def step(self, block: Block, alive: np.ndarray, skip_inference: bool) -> list[Event]:
        """A model goes on while it has one link, and its state's reason names one that it lacks."""
        self._blocks += 1
        problems = self._fitness.step(block, alive)
        reason = "the daemon is behind" if skip_inference else next(filter(None, problems), "")
        if skip_inference or all(problems):
            # What ended before this block was seen whole.
            return self._finish(block.end_s) + self._report(block.end_s, False, reason)
        try:
            spots = self._spot(block, [not problem for problem in problems])
        except ModelError as error:
            self._spotter = None
            return self._report(block.end_s, False, str(error))
        return self._report(block.end_s, True, reason) + self._events(block.end_s, spots)

    def interrupt(self, t: float) -> list[Event]:
        return self._finish(t)

    def _finish(self, t: float) -> list[Event]:
        spotter, self._spotter = self._spotter, None
        try:
            return self._events(t, spotter.finish()) if spotter else []
        except ModelError as error:
            return self._report(t, False, str(error))

    def _spot(self, block: Block, usable: list[bool]) -> list[Spot]:
        settings = self._settings
        if self._spotter is None:
            kind = StreamSpotter if settings.kind == "stream" else ClipSpotter
            self._spotter, self._start_s = kind(self._model, settings, len(usable)), block.start_s

        def masked(values: np.ndarray) -> np.ndarray:
            return values if all(usable) else values * np.array(usable)[:, None, None]

        t, values = read_input(self._cache, self._links, settings, self._sen)
        if isinstance(self._spotter, StreamSpotter):
            return self._spotter.step(t, masked(values))
        level = motion_level(masked(self._cache.bands(self._links)[1]))
        return self._spotter.step(t, masked(values), level)

    def _report(self, t: float, running: bool, reason: str) -> list[Event]:
        # Links take a moment to arrive, and their rates to show.
        if (running, reason) == self._state or self._blocks < SETTLING_BLOCKS:
            return []
        self._state = running, reason
        name = self._model.name
        if running:
            return [ModelEvent(t=t, model=name, task="gesture", state="running", reason=reason)]
        return [ModelEvent(t=t, model=name, task="gesture", state="suspended", reason=reason)]

    def _events(self, t: float, spots: list[Spot]) -> list[Event]:
        events: list[Event] = []
        for spot in spots:
            best = int(spot.probabilities.argmax())
            label, confidence = self._model.info.labels[best], float(spot.probabilities[best])
            start, end = max(self._start_s, round(spot.start, 3)), min(t, round(spot.end, 3))
            if label.casefold() != NO_GESTURE and start < end:
                confidence = round(confidence, 3)
                events.append(
                    GestureEvent(t=t, label=label, confidence=confidence, start=start, end=end)
                )
        return events


def read_input(
    cache: DopplerCache, links: Links, settings: GestureSettings, sen: Model | None
) -> tuple[np.ndarray, np.ndarray]:
    """Frame centres, and the block's share of the model's input: [links, frames, values]."""
    if settings.kind == "stream":
        t, bands = cache.bands(links, settings.doppler, sen)
        return t, np.concatenate([bands, cache.drift(links)], 2) if settings.drift else bands
    assert settings.doppler is not None
    return cache.magnitudes(links, settings.doppler, sen)


def read_take(
    blocks: Iterable[Block | SegmentEnd], links: Links, settings: GestureSettings, sen: Model | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A whole take's frame centres, input [links, frames, values] and motion level."""
    cache, parts = DopplerCache(), []
    for block in blocks:
        if isinstance(block, SegmentEnd):
            cache.interrupt()
            continue
        cache.advance(block)
        parts.append((*read_input(cache, links, settings, sen), cache.bands(links)[1]))
    if not parts:
        raise UserError("it holds no records")
    t, values, power = zip(*parts, strict=True)
    return np.concatenate(t), np.concatenate(values, 1), motion_level(np.concatenate(power, 1))


def classify_clip(bound: BoundModel, blocks: Iterable[Block | SegmentEnd]) -> np.ndarray:
    """A forced choice on a take that holds one gesture: probabilities [labels] that add up to 1."""
    model = bound.model
    settings = check_model(model, len(bound.links))
    _, values, level = read_take(blocks, bound.links, settings, settings.load_sen(model.name))
    return classify_input(model, settings, values, find_burst(level))


def classify_input(
    model: Model, settings: GestureSettings, values: np.ndarray, span_s: tuple[float, float] | None
) -> np.ndarray:
    """As `classify_clip`, from the model's input [links, frames, values]."""
    if settings.kind == "clip":
        return name_clip(model, settings, cut_clip(values, span_s, settings.frames))
    values = np.pad(values, [(0, 0), (values.shape[1] % STEP_FRAMES, FLUSH_FRAMES), (0, 0)])
    answers = StreamSpotter(model, settings, len(values)).answer(values)
    votes = label_chances(answers.astype(float), settings.temperature).sum(0) + 1e-300
    return votes / votes.sum()


def check_model(model: Model, link_count: int) -> GestureSettings:
    """Tries the model on silence, so that one that cannot run is refused before any record."""
    settings, labels = model.settings(GestureSettings), len(model.info.labels)
    is_stream = settings.kind == "stream"
    size = (link_count, BAND_FRAMES_PER_BLOCK) if is_stream else (settings.frames, link_count)
    silence = np.zeros((*size, settings.values), np.float32)
    expected = (BAND_FRAMES_PER_BLOCK // STEP_FRAMES, labels + 3) if is_stream else (1, labels)
    try:
        if is_stream:
            shape = StreamSpotter(model, settings, link_count).answer(silence).shape
        else:
            shape = model.run(silence[None])[0].shape
    except (ModelError, ValueError, IndexError, TypeError) as error:
        raise UserError(f"{model.name} cannot take the input {silence.shape}: {error}") from None
    if shape != expected or not labels:
        raise UserError(f"{model.name} returns {shape}, and its metadata promises {expected}")
    return settings
