"""Runs a gesture model on the stream, and says when it cannot."""

from collections.abc import Iterable

import numpy as np

from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT, Shape
from stirwave.errors import UserError
from stirwave.events import Event, GestureEvent, ModelEvent
from stirwave.features.bands import BAND_FRAMES_PER_BLOCK
from stirwave.features.bursts import find_burst, motion_level
from stirwave.inference.binding import BoundModel
from stirwave.inference.doppler_cache import DopplerCache, Links
from stirwave.inference.gesture import STEP_FRAMES, GestureSettings
from stirwave.inference.model import Model, ModelError
from stirwave.layout import Layout
from stirwave.sensing.spectra import Spectra
from stirwave.sensing.spotting import Spot, StreamSpotter, label_chances
from stirwave.sensing.spotting_clips import ClipSpotter, cut_clip, name_clip

NO_GESTURE = "none"
LEAST_RATE_SHARE = 1 / 3
_RECOVERY = 1.1  # a link at the limit does not come and go
_RATE_BLOCKS = 12
_JUDGED_BLOCKS = 4
_SHAPES = map(Shape.from_key, range(SHAPE_COUNT))
# The card's random phase cancels only between two values of one packet.
_HAS_TWO_VALUES = np.array([shape.streams * len(shape.antennas) > 1 for shape in _SHAPES])


class GestureSpotter:
    def __init__(self, layout: Layout, model: BoundModel, spectra: Spectra) -> None:
        self._model, self._links, self._cache = model.model, model.links, spectra.cache
        self._settings = check_model(model.model, len(model.links))
        self._sen = self._settings.load_sen(model.model.name)
        self._names = [layout.links[link].name for link in model.links]
        self._least_hz = LEAST_RATE_SHARE * (model.model.info.rate_hz or 0)
        self._counts = np.zeros((_RATE_BLOCKS, len(model.links)))
        self._blocks = 0
        self._slow = np.zeros(len(model.links), bool)
        self._spotter: StreamSpotter | ClipSpotter | None = None
        self._start_s = 0.0
        self._state: tuple[bool, str] | None = None

    def step(self, block: Block, alive: np.ndarray, skip_inference: bool) -> list[Event]:
        usable, reason = self._judge_links(block, alive)
        if skip_inference:
            usable, reason = np.zeros_like(usable), "the daemon is behind"
        if not usable.any():
            # What ended before the links were lost was seen whole.
            return self._finish(block.end_s) + self._report(block.end_s, False, reason)
        try:
            spots = self._spot(block, usable)
        except ModelError as error:
            self._spotter = None
            return self._report(block.end_s, False, str(error))
        return self._report(block.end_s, True, reason) + self._events(block.end_s, spots)

    def interrupt(self, t: float) -> list[Event]:
        self._blocks = 0
        return self._finish(t)

    def _finish(self, t: float) -> list[Event]:
        spotter, self._spotter = self._spotter, None
        try:
            return self._events(t, spotter.finish()) if spotter else []
        except ModelError as error:
            return self._report(t, False, str(error))

    def _spot(self, block: Block, usable: np.ndarray) -> list[Spot]:
        settings, mask = self._settings, usable[:, None, None]
        if self._spotter is None:
            kind = StreamSpotter if settings.kind == "stream" else ClipSpotter
            self._spotter, self._start_s = kind(self._model, settings, len(usable)), block.start_s
        t, values = read_input(self._cache, self._links, settings, self._sen)
        if isinstance(self._spotter, StreamSpotter):
            return self._spotter.step(t, values * mask)
        level = motion_level(self._cache.bands(self._links)[1] * mask)
        return self._spotter.step(t, values * mask, level)

    def _judge_links(self, block: Block, alive: np.ndarray) -> tuple[np.ndarray, str]:
        """Which links the model may use, and what is wrong with the first that it may not."""
        links = list(self._links)
        shapes = block.shape[links]
        self._counts[self._blocks % _RATE_BLOCKS] = _HAS_TWO_VALUES[shapes].sum(1)
        self._blocks += 1
        counts = self._counts[: self._blocks]
        # Blocks of silence are gaps, which the model knows, and say nothing of the rate.
        rates_hz = counts.sum(0) / np.maximum((counts > 0).sum(0), 1) / BLOCK_S
        if self._blocks >= _JUDGED_BLOCKS:
            self._slow = rates_hz < self._least_hz * np.where(self._slow, _RECOVERY, 1)
        usable = alive[links] & ~self._slow & (rates_hz > 0)
        if usable.all():
            return usable, ""
        worst = int(usable.argmin())
        name, heard = self._names[worst], shapes[worst][shapes[worst] != NO_SHAPE]
        if rates_hz[worst] == 0 and len(heard):
            shape = Shape.from_key(heard[0])
            return (
                usable,
                f"{name} has the shape {shape}, and Doppler needs two antennas or streams",
            )
        if not alive[links[worst]] or rates_hz[worst] == 0:
            return usable, f"{name} is silent"
        trained_hz = self._model.info.rate_hz
        return (
            usable,
            f"the rate of {name} is under a third of the model's {trained_hz:g} packets/s",
        )

    def _report(self, t: float, running: bool, reason: str) -> list[Event]:
        is_settled = running or self._state is not None or self._blocks >= _JUDGED_BLOCKS
        if (running, reason) == self._state or not is_settled:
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
    spotter = StreamSpotter(model, settings, len(values))
    values = np.pad(values, [(0, 0), (values.shape[1] % STEP_FRAMES, 0), (0, 0)])
    power = np.concatenate([values, spotter.silence()[1]], 1)
    answers = spotter.answer(np.zeros(power.shape[1]), power)[1]
    votes = label_chances(answers.astype(float), settings.temperature).sum(0) + 1e-300
    return votes / votes.sum()


def check_model(model: Model, link_count: int) -> GestureSettings:
    """Tries the model on silence, so that one that cannot run is refused before any record."""
    settings, labels = model.settings(GestureSettings), len(model.info.labels)
    if settings.kind == "stream":
        size = link_count, settings.frames + BAND_FRAMES_PER_BLOCK, settings.values
        expected = [1, BAND_FRAMES_PER_BLOCK // STEP_FRAMES, labels + 3]
    else:
        size, expected = (settings.frames, link_count, settings.values), [1, labels]
    try:
        shape = list(model.run(np.zeros((1, *size), np.float32))[0].shape)
    except (ModelError, ValueError) as error:
        raise UserError(f"{model.name} cannot take the input {[1, *size]}: {error}") from None
    if shape != expected or not labels:
        raise UserError(f"{model.name} returns {shape}, and its metadata promises {expected}")
    return settings
