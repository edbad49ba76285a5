"""Turns takes into clips, through the same feature code as the live spotter."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stirwave.cli.console import progress
from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.errors import UserError
from stirwave.evaluation.gesture_events import Truth, first_record_s, read_truths, truth_path
from stirwave.events import NO_GESTURE
from stirwave.features.bands import BAND_RATE_HZ, bins_to_bands
from stirwave.features.bursts import find_burst
from stirwave.features.doppler import FRAME_RATE_HZ
from stirwave.inference.gesture import GestureSettings
from stirwave.layout import Layout
from stirwave.sensing.gestures import read_take
from stirwave.storage.datasets import Row
from stirwave.storage.playback import take_blocks
from stirwave_models.gesture.clips import Clip, Spool, cut_take, thinned
from stirwave_models.gesture.source import SpectrumTake

MAX_CLIP_S = 20.0
_SHORTEST_S = 0.5
_THINNED_TAKES = 2000  # more would teach nothing new about slow links
_THINNED_SHARES = (0.5, 0.36, 0.5, 0.7)

type Blocks = Iterable[Block | SegmentEnd]


class Reader:
    def __init__(
        self, layout: Layout, settings: GestureSettings, names: Sequence[str] = ()
    ) -> None:
        """`names` are the links to read; by default, all."""
        self.layout, self.settings = layout, settings
        self._links = tuple(map(layout.link_names.index, names or layout.link_names))
        self.unreadable: list[str] = []
        self.fingerprints: list[str] = []
        self.rates_hz: list[float] = []
        self.streams = 1  # the most that a take's packets usually have
        self._sen = settings.load_sen("the new model")
        self._spool = Spool()
        self._rate_hz = BAND_RATE_HZ if settings.kind == "stream" else FRAME_RATE_HZ

    def read(
        self,
        takes: Sequence[Row | SpectrumTake],
        description: str,
        *,
        domain: str | None = None,
        redraw: bool = False,
    ) -> list[Clip]:
        """With `redraw`, a spectrum is drawn afresh each time instead of being kept."""
        clips = []
        with progress(description, len(takes)) as advance:
            for take in takes:
                try:
                    new = (
                        self._row(take) if isinstance(take, Row) else [self._spectrum(take, redraw)]
                    )
                except (UserError, OSError) as error:
                    path = str(take.path) if isinstance(take, Row) else ""
                    self.unreadable.append(str(error) if path in str(error) else f"{path}: {error}")
                else:
                    clips += [replace(c, domain=take.columns.get(domain or "", "")) for c in new]
                advance(1)
        return clips

    def continuous(self, blocks: Blocks, truths: Sequence[Truth]) -> list[Clip]:
        t, values, _ = self._features(blocks)
        return list(cut_take(self._spool, t, [values], truths, self._rate_hz))

    def _features(self, blocks: Blocks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return read_take(blocks, self._links, self.settings, self._sen)

    def _row(self, row: Row) -> list[Clip]:
        take, label, counts = row.open(), label_of(row), list[np.ndarray]()
        t, values, level = self._features(self._count(take_blocks(take, self.layout), counts))
        if np.count_nonzero(level) < _SHORTEST_S * BAND_RATE_HZ or level.max() < 1e-15:
            raise UserError(f"it has under {_SHORTEST_S} s of changing records with two antennas")
        views = [values]
        if self.settings.kind == "stream" and len(self.fingerprints) < _THINNED_TAKES:
            share = _THINNED_SHARES[len(self.fingerprints) % len(_THINNED_SHARES)]
            views += [values, self._features(thinned(take_blocks(take, self.layout), share))[1]]

        if truth_path(take.path).is_file():
            truths = read_truths(truth_path(take.path), first_record_s(take, self.layout))
            clips = list(cut_take(self._spool, t, views, truths, self._rate_hz))
        elif label == NO_GESTURE:
            clips = list(cut_take(self._spool, t, views, [], self._rate_hz))
        elif len(level) > MAX_CLIP_S * BAND_RATE_HZ:
            raise UserError(
                f"it is over {MAX_CLIP_S:g} s; list its gestures in {truth_path(take.path)}"
            )
        else:
            read = self._spool.keep(*(view.swapaxes(0, 1) for view in views))
            clips = [Clip(label, read, self._rate_hz, find_burst(level))]
        self.fingerprints.append(take.fingerprint())
        packets = np.array(counts)
        self.rates_hz.append(float(np.median(packets[packets > 0])) / BLOCK_S)
        return clips

    def _count(self, blocks: Blocks, counts: list[np.ndarray]) -> Iterator[Block | SegmentEnd]:
        for block in blocks:
            if isinstance(block, Block):
                if not counts:
                    self.streams = max(self.streams, block.csi.shape[2])
                counts.append((block.shape != NO_SHAPE).sum(1))
            yield block

    def _spectrum(self, take: SpectrumTake, redraw: bool) -> Clip:
        if self._sen:
            raise UserError("a SEN needs the phase, which spectra do not have")
        is_stream = self.settings.kind == "stream"
        pooled = max(1, round(take.frame_rate_hz / BAND_RATE_HZ)) if is_stream else 1
        read = partial(_spectrum_bands, take, pooled) if is_stream else partial(_magnitudes, take)
        rate_hz = take.frame_rate_hz / pooled
        if not redraw:
            frames = read(None)
            if len(frames) < _SHORTEST_S * rate_hz / 2 or not frames.any():
                raise UserError(
                    f"{take.columns.get('take', take.fingerprint)} is empty or too short"
                )
            return Clip(label_of(take), self._spool.keep(frames), rate_hz, is_measured=False)
        return Clip(label_of(take), read, rate_hz, is_measured=False)


def label_of(take: Row | SpectrumTake) -> str:
    label = take.gesture or NO_GESTURE
    return NO_GESTURE if label.casefold() == NO_GESTURE else label


def _spectrum_bands(take: SpectrumTake, pooled: int, rng: np.random.Generator | None) -> np.ndarray:
    """[frames, links, bands], with each link's usual peak at 1."""
    bands = take.bands(rng) if take.bands else bins_to_bands(take.power(rng))
    if pooled > 1:
        bands = np.add.reduceat(bands, np.arange(0, bands.shape[1], pooled), 1)
    peak = bands.max(2).sum(1) / bands.shape[1]
    return (bands / (peak[:, None, None] + np.float32(1e-30))).swapaxes(0, 1)


def _magnitudes(take: SpectrumTake, rng: np.random.Generator | None) -> np.ndarray:
    """[frames, links, bins]."""
    return np.sqrt(take.power(rng)).swapaxes(0, 1)
