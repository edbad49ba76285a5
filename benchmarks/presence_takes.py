"""What the real recordings must read as, whole and made harder."""

import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from stirwave.csi.block import Block
from stirwave.evaluation.presence import Spell, spells
from stirwave.events import Event
from stirwave.features.rows import amplitude_rows
from stirwave.layout import Layout, Link
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import open_take

# These empty takes hold some motion, and are vacant only between its bursts.
_QUIET_STRETCHES_S = {"breathing/sno1.dat": (25.9, 26.1), "room-a/0p.dat": (85, 120)}
_FROM_S = {"moving": 5, "occupied": 5, "still": 30, "empty": 25}


def read_takes(folder: Path) -> Iterator[tuple[str, str, list[Block]]]:
    """Each take's name, label and blocks."""
    with (folder / "labels.csv").open() as labels:
        for row in csv.DictReader(labels):
            steps = take_blocks(open_take(folder / row["take"]))
            yield row["take"], row["state"], [step for step in steps if isinstance(step, Block)]


def sense(blocks: list[Block], calibrate: bool = False) -> list[Event]:
    room, alive = Room(Layout(links=(Link(name="link"),)), PresenceSettings()), np.ones(1, bool)
    if calibrate:
        room.calibrate(0)
    return [event for block in blocks for event in room.step(block, amplitude_rows(block), alive)]


def is_right(take: str, label: str, events: list[Event], start_s: float, end_s: float) -> bool:
    def states(from_s: float, to_s: float) -> list[Spell]:
        return spells(events, from_s, to_s)

    if take in _QUIET_STRETCHES_S:
        from_s, to_s = _QUIET_STRETCHES_S[take]
        return all(spell.state == "vacant" for spell in states(max(from_s, start_s + 25), to_s))
    if label == "empty" and any(spell.state == "occupied" for spell in states(start_s, end_s)):
        return False
    wanted = "vacant" if label == "empty" else "occupied"
    return all(spell.state == wanted for spell in states(start_s + _FROM_S[label], end_s))


def _thinned(rate_hz: float) -> Callable[[list[Block]], list[Block]]:
    def thin(blocks: list[Block]) -> list[Block]:
        kept, last_slot = [], -1
        for block in blocks:
            shape = block.shape.copy()
            for packet in range(block.counts[0]):
                slot = math.floor((block.start_s + block.offset_s[0, packet]) * rate_hz)
                shape[0, packet] *= slot > last_slot
                last_slot = slot
            kept.append(replace(block, shape=shape))
        return kept

    return thin


def _only(streams: int, antennas: str) -> Callable[[list[Block]], list[Block]]:
    mask = np.array([name in antennas for name in "ABC"])[:, None]
    return lambda blocks: [replace(block, csi=block.csi[:, :, :streams] * mask) for block in blocks]


def _late(seconds: float) -> Callable[[list[Block]], list[Block]]:
    return lambda blocks: [block for block in blocks if block.start_s >= seconds]


VARIANTS = {
    "as recorded": list,
    "started 1 s late": _late(1),
    "started 2.3 s late": _late(2.3),
    "10 packets/s at most": _thinned(10),
    "4 packets/s at most": _thinned(4),
    "one stream": _only(1, "ABC"),
    "antennas A and B": _only(2, "AB"),
    "antennas A and C": _only(2, "AC"),
    "antennas B and C": _only(2, "BC"),
    "one stream, antenna A": _only(1, "A"),
    "one stream, antenna B": _only(1, "B"),
    "one stream, antenna C": _only(1, "C"),
}


def misses(takes: list[tuple[str, str, list[Block]]], variant: str) -> list[str]:
    """The takes that read wrong at any time when they must be right."""
    wrong = []
    for take, label, recorded in takes:
        blocks = VARIANTS[variant](recorded)
        if not is_right(take, label, sense(blocks), blocks[0].start_s, blocks[-1].end_s):
            wrong.append(take)
    return wrong
