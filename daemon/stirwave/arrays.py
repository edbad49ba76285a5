"""A whole take's features as arrays, computed by the streams that the daemon runs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.features.doppler import BINS, DopplerSettings, DopplerStream
from stirwave.features.mltf import IMAGE_ROWS, MltfStream
from stirwave.features.rows import ROW_S, amplitude_rows
from stirwave.inference.sen import Sen, SenStream
from stirwave.layout import Layout
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.health import LinkHealth
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room

Steps = Iterable[Block | SegmentEnd]


@dataclass(frozen=True, eq=False)
class Features:
    t: np.ndarray  # float64: stream time of each frame's centre, or of each image's end
    values: np.ndarray  # float32: spectra are [links, frames, 121], images [images, 90, 90, links]
    links: tuple[str, ...]


def doppler_spectra(steps: Steps, layout: Layout, window: int, sen: Sen | None = None) -> Features:
    """Magnitudes from -60 to +60 Hz, sharpened if there is a `sen`."""
    links = range(len(layout.links))
    times, spectra = [np.zeros(0)], [np.zeros((len(links), 0, BINS), np.float32)]
    stream = None
    for step in steps:
        if isinstance(step, SegmentEnd):
            stream = None
            continue
        if stream is None:
            stream = DopplerStream(DopplerSettings(window=window), links)
            magnitudes = SenStream(sen, len(links)).step if sen else np.abs
        t, frames = stream.step(step)
        if kept := np.count_nonzero(t < step.end_s):
            times.append(t[:kept])
            spectra.append(magnitudes(frames[:, :kept]))
    return Features(np.concatenate(times), np.concatenate(spectra, 1), tuple(layout.link_names))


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
            if image.usable.any():
                times.append(image.t)
                images.append(image.mltf)
    if not is_long_enough:
        raise UserError(f"an MLTF image needs {IMAGE_ROWS * ROW_S:g} s of packets without a gap")
    if not images:
        raise UserError(
            "the baseline has none of this take's packet shapes"
            if baseline
            else "MLTF images need the empty room, and this take shows too little; add --baseline"
        )
    return Features(np.array(times), np.stack(images), tuple(layout.link_names))
