"""Reads a dataset's takes into the images and phases that the daemon would see."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.cli.console import progress
from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.features.mltf import IMAGE_ROWS, MltfStream
from stirwave.features.rows import ROW_S, amplitude_rows
from stirwave.features.sway import SwayStream
from stirwave.layout import Layout
from stirwave.sensing.health import LinkHealth
from stirwave.sensing.location_evidence import Phases, with_phases
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room
from stirwave.storage.datasets import Row
from stirwave.storage.given_baselines import Baselines
from stirwave.storage.playback import take_blocks

# Images a second apart share most of their rows, and one take must not swamp the others.
_IMAGE_STEP, _IMAGES_PER_TAKE = 4, 8


@dataclass(frozen=True, eq=False)
class Sample:
    row: Row
    cells: tuple[int, ...]
    session: Path | None  # takes with one baseline met one room, and one start of the cards
    phases: Phases
    heard: np.ndarray  # bool [links]
    mltf: np.ndarray | None  # float16 [90, 90, links]


def read_samples(
    rows: Sequence[Row], layout: Layout, keep_images: bool
) -> tuple[list[Sample], list[str]]:
    """The samples, and a line for each take that gave none."""
    baselines = Baselines(layout)
    samples, unreadable = [], []
    with progress("Reading", len(rows)) as advance:
        for row in rows:
            try:
                room = Room(layout, PresenceSettings(), baselines.of(row), trust_baseline=True)
                found = _take_samples(row, layout, room, keep_images)
                if not (some := list(itertools.islice(found, _IMAGES_PER_TAKE))):
                    needs = f"{IMAGE_ROWS * ROW_S:g} s of packets, in a shape that its baseline has"
                    raise UserError(f"it gives no image, which needs {needs}")
                samples += some
            except (UserError, OSError) as error:
                unreadable.append(row.blame(error))
            advance(1)
    return samples, unreadable


def _take_samples(row: Row, layout: Layout, room: Room, keep_images: bool) -> Iterator[Sample]:
    links = range(len(layout.links))
    health, numbers = LinkHealth(layout), itertools.count()
    images, sway = MltfStream(links), SwayStream(links, IMAGE_ROWS)
    for block in take_blocks(row.open(), layout):
        if not isinstance(block, Block):
            images = MltfStream(links)
            continue
        health.step(block)
        sway.step(block)
        rows = amplitude_rows(block)
        image = images.step(rows, room.ambient_db(rows.shape), health.alive)
        if image and image.usable.any() and next(numbers) % _IMAGE_STEP == 0:
            latest = sway.latest()
            phases = with_phases(image, latest, room.ambient_csi(latest.shape))
            mltf = image.mltf.astype(np.float16) if keep_images else None
            yield Sample(row, row.cells or (), row.baseline, phases, image.usable, mltf)


def occupancy(samples: Sequence[Sample], cell_count: int) -> np.ndarray:
    """bool [samples, cells]"""
    cells = np.arange(1, cell_count + 1)
    return np.array([np.isin(cells, sample.cells) for sample in samples]).reshape(-1, cell_count)
