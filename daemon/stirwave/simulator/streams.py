"""Plays a scene as records, a piece at a time, so that memory does not grow with its length."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from stirwave.csi.align import Aligner, Batch, SegmentEnd
from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.clock import US_PER_S
from stirwave.events import Event
from stirwave.sensing.inputs import Tick
from stirwave.simulator.card import Card, Packets
from stirwave.simulator.channel import Channel
from stirwave.simulator.scene import Scene

if TYPE_CHECKING:
    from stirwave.sensing.pipeline import Pipeline

_PIECE_PACKETS = 1000


def link_packets(scene: Scene, link: int, seconds: float = math.inf) -> Iterator[Packets]:
    """All that one link hears. Links do not depend on each other, and a piece may be empty."""
    card = Card(np.random.default_rng([scene.seed, 6, link]))
    changes_s = [t_s for t_s in scene.change_times_s() if 0 < t_s < seconds]
    for start_s, stop_s in itertools.pairwise([0.0, *changes_s, seconds]):
        radio = scene.radio_at(link, start_s)
        if radio.loss >= 1:
            continue
        channel = Channel(scene.room, link, radio, scene.room_seed, scene.drift)
        while start_s < stop_s:
            end_s = min(start_s + _PIECE_PACKETS / radio.rate_hz, stop_s)
            t_s = card.packet_times(start_s, end_s, radio)
            if len(t_s):
                figures = [figure for actor in scene.actors if (figure := actor.figure(t_s))]
                yield card.receive(t_s, channel.response(scene.age_s + t_s, figures), radio)
            start_s = end_s


def inputs(
    scene: Scene, seconds: float = math.inf, tick_s: float = BLOCK_S, start_us: int = 0
) -> Iterator[Batch | Tick]:
    """Every `tick_s`, a batch from each link that heard something, and then a tick.

    Host times and ticks count from `start_us`. The last tick comes after the last record.
    """
    readers = [
        _Reader(link_packets(scene, link, seconds)) for link in range(len(scene.layout.links))
    ]
    for now_us in itertools.count(round(tick_s * US_PER_S), round(tick_s * US_PER_S)):
        for link, reader in enumerate(readers):
            records, host_us = reader.take_before(now_us)
            if records:
                yield Batch(link, records, host_us + start_us)
        yield Tick(start_us + now_us)
        if now_us >= seconds * US_PER_S and all(reader.is_spent for reader in readers):
            return


def run(
    scene: Scene, pipeline: Pipeline, seconds: float, tick_s: float = BLOCK_S
) -> Iterator[Event]:
    """The pipeline's events. It gets records and ticks only, and its `t` is the scene's time."""
    for item in inputs(scene, seconds, tick_s):
        if isinstance(item, Batch):
            pipeline.push(item)
        else:
            yield from pipeline.apply(item)
    yield from pipeline.finish()


def blocks(scene: Scene, seconds: float) -> Iterator[Block | SegmentEnd]:
    """Decoded and aligned blocks, for making features with no file in between."""
    aligner = Aligner(scene.layout.links)
    for item in inputs(scene, seconds, tick_s=1.0):
        if isinstance(item, Batch):
            aligner.add(item)
        elif item.now_us < seconds * US_PER_S:
            yield from aligner.advance(item.now_us)
    yield from aligner.finish()


class _Reader:
    """Cuts one link's pieces at any host times."""

    def __init__(self, pieces: Iterator[Packets]) -> None:
        self._pieces = pieces
        self._records: list[bytes] = []
        self._host_us = np.zeros(0, np.int64)
        self._is_last = False

    @property
    def is_spent(self) -> bool:
        return self._is_last and not self._records

    def take_before(self, end_us: int) -> tuple[list[bytes], np.ndarray]:
        while not self._is_last and (not self._records or self._host_us[-1] < end_us):
            if (piece := next(self._pieces, None)) is None:
                self._is_last = True
            else:
                self._records += piece.records()
                self._host_us = np.concatenate([self._host_us, piece.host_us])
        count = self._host_us.searchsorted(end_us)
        taken = self._records[:count], self._host_us[:count]
        del self._records[:count]
        self._host_us = self._host_us[count:]
        return taken
