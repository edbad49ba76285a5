"""A whole take's features as arrays, computed by the streams that the daemon runs."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import BLOCK_US, NO_PACKETS, Block, decode_block
from stirwave.errors import UserError
from stirwave.features.doppler import FRAME_RATE_HZ, DopplerSettings, DopplerStream
from stirwave.features.mltf import IMAGE_ROWS, MltfStream
from stirwave.features.rows import ROW_S, amplitude_rows
from stirwave.inference.sen import Sen, SenStream
from stirwave.layout import Layout
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.health import LinkHealth
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room

type Steps = Iterable[Block | SegmentEnd]

_HALF_FRAME_S = 0.5 / FRAME_RATE_HZ


@dataclass(frozen=True, eq=False)
class Features:
    t: np.ndarray  # float64: stream time of each frame's centre, or of each image's end
    values: np.ndarray  # float32: spectra are [links, frames, 121], images [images, 90, 90, links]
    links: tuple[str, ...]


def doppler_spectra(steps: Steps, layout: Layout, window: int, sen: Sen | None = None) -> Features:
    """Magnitudes from -60 to +60 Hz, sharpened if there is a `sen`."""
    links = range(len(layout.links))
    times, spectra = [], []
    for is_end, blocks in itertools.groupby(steps, lambda step: isinstance(step, SegmentEnd)):
        if not is_end:
            magnitudes = SenStream(sen, len(links)).step if sen else np.abs
            for t, frames in _segment_frames(cast(Iterable[Block], blocks), links, window):
                times.append(t)
                spectra.append(magnitudes(frames))
    return Features(np.concatenate(times), np.concatenate(spectra, 1), tuple(layout.link_names))


def _segment_frames(
    blocks: Iterable[Block], links: range, window: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Frames trail the packets, so silence follows a segment until its last packet has a frame."""
    stream = DopplerStream(DopplerSettings(window=window), links)
    last_packet_s = 0.0
    for block in blocks:
        if block.counts.any():
            last_packet_s = block.start_s + float(block.offset_s.max())
        t, frames = stream.step(block)
        if len(t):
            yield t, frames
    start_us = block.start_us
    while not len(t) or t[-1] < last_packet_s:
        start_us += BLOCK_US
        t, frames = stream.step(
            decode_block(start_us, start_us + BLOCK_US, [NO_PACKETS] * len(links))
        )
        if kept := np.count_nonzero(t <= last_packet_s + _HALF_FRAME_S):
            yield t[:kept], frames[:, :kept]


def mltf_images(steps: Steps, layout: Layout, baseline: Baseline | None) -> Features:
    """With no `baseline`, the rolling one serves, and images start once it has been learnt."""
    links = range(len(layout.links))
    health, stream = LinkHealth(layout), MltfStream(links)
    room = Room(layout, PresenceSettings(), baseline, baseline is not None)
    times, images, is_long_enough = [], [], False
    for step in steps:
        if isinstance(step, SegmentEnd):
            room.interrupt(step.t_us / 1e6)
            stream = MltfStream(links)
            continue
        health.step(step)
        rows = amplitude_rows(step)
        room.step(step, rows, health.alive)
        if image := stream.step(rows, room.ambient_db(rows.shape), health.alive):
            is_long_enough = True
            if baseline and (unknown := health.alive & ~image.usable & rows.counts.any(1)).any():
                names = ", ".join(np.array(layout.link_names)[unknown])
                raise UserError(f"the baseline lacks {names}, or has other packet shapes there")
            if image.usable.any():
                times.append(image.t)
                images.append(image.mltf)
    if not is_long_enough:
        raise UserError(f"an MLTF image needs {IMAGE_ROWS * ROW_S:g} s of packets without a gap")
    if not images:
        raise UserError("this take shows too little of the empty room for MLTF; add --baseline")
    return Features(np.array(times), np.stack(images), tuple(layout.link_names))
