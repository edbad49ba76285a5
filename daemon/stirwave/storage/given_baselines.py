"""Opens the baseline that a user names: a take of the empty room, or a saved file."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path

from stirwave.csi.block import BLOCK_S, Block
from stirwave.errors import UserError
from stirwave.features.rows import amplitude_rows
from stirwave.layout import Layout, match_names
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.baseline_taking import take_baseline
from stirwave.sensing.history import join_views
from stirwave.storage.baselines import load_baseline
from stirwave.storage.datasets import Row
from stirwave.storage.logs import first_records
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import Take, open_take

TAKE_LIMIT_S = 120  # more adds nothing, and memory must not grow with the take

log = logging.getLogger(__name__)


def baseline_from_take(take: Take, layout: Layout) -> Baseline:
    """The user vouches that the room was empty, so stray motion is left out and not refused."""
    blocks = (block for block in take_blocks(take, layout) if isinstance(block, Block))
    rows, packets = [], {}
    for block in islice(blocks, round(TAKE_LIMIT_S / BLOCK_S)):
        rows.append(amplitude_rows(block))
        for link, name in enumerate(layout.link_names):
            packets[name, int(block.shape[link, 0])] = block.csi[link, 0, 0].flatten()
    if not any(row.shape.any() for row in rows):
        raise UserError("the baseline take has no usable packet")
    baseline, moved = take_baseline(layout.link_names, *join_views(rows))
    if moved:
        log.warning("something moves in %s; a baseline should be of the empty room", take.path)
    ambients = (replace(a, csi=packets.get((a.link, a.shape), a.csi)) for a in baseline.ambients)
    return replace(baseline, ambients=tuple(ambients), learned_t=take.first_t)


def open_baseline(path: Path, layout: Layout) -> Baseline:
    """`path` is a take of the empty room, or a baseline that the daemon saved."""
    if is_saved(path):
        return _renamed(load_baseline(path), layout, path)
    return baseline_from_take(open_take(path), layout)


def is_saved(path: Path) -> bool:
    if not path.is_file() or first_records(path):
        return False
    with path.open("rb") as file:
        return path.suffix == ".json" or file.read(64).lstrip().startswith(b"{")


def _renamed(baseline: Baseline, layout: Layout, path: Path) -> Baseline:
    """With the layout's names for its links, which are matched as a take's logs are."""
    saved = list(dict.fromkeys(ambient.link for ambient in baseline.ambients))
    names = match_names(saved, layout.link_names)
    if not names:
        raise UserError(
            f"{path} is a baseline of {', '.join(saved) or 'no link'},"
            f" but the links are {', '.join(layout.link_names)}"
        )
    machines = baseline.machines.items()
    return Baseline(
        tuple(replace(a, link=names[a.link]) for a in baseline.ambients if a.link in names),
        {(names[link], stream): found for (link, stream), found in machines if link in names},
        baseline.learned_t,
    )


class Baselines:
    """Reads each empty take once."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._read: dict[Path, Baseline] = {}

    def of(self, row: Row) -> Baseline:
        if row.baseline is None:
            raise UserError("it has no baseline: add an empty take of its day, or a `baseline`")
        if row.baseline not in self._read:
            self._read[row.baseline] = open_baseline(row.baseline, self._layout)
        return self._read[row.baseline]
