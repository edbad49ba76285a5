"""The baseline file, and baselines made from a take of the empty room."""

from pathlib import Path

import msgpack
import numpy as np

from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.errors import UserError
from stirwave.features.rows import amplitude_rows
from stirwave.layout import Layout
from stirwave.sensing.baseline import Ambient, Baseline
from stirwave.storage.atomic import atomic_write
from stirwave.storage.takes import Take, take_blocks

VERSION = 1


def baseline_to_bytes(baseline: Baseline) -> bytes:
    ambients = [[a.link, a.shape, a.amplitude.tolist()] for a in baseline.ambients]
    return msgpack.packb({"version": VERSION, "ambients": ambients})


def baseline_from_bytes(data: bytes) -> Baseline:
    try:
        ambients = msgpack.unpackb(data)["ambients"]
        return Baseline(tuple(Ambient(n, s, np.array(a, np.float32)) for n, s, a in ambients))
    except (ValueError, TypeError, KeyError) as error:
        raise UserError("the baseline is damaged") from error


def save_baseline(path: Path, baseline: Baseline) -> None:
    atomic_write(path, baseline_to_bytes(baseline))


def load_baseline(path: Path) -> Baseline:
    return baseline_from_bytes(path.read_bytes())


def baseline_from_take(take: Take, layout: Layout) -> Baseline:
    rows = [amplitude_rows(b) for b in take_blocks(take, layout) if isinstance(b, Block)]
    amplitude = np.concatenate([r.amplitude for r in rows], 1)
    shapes = np.concatenate([r.shape for r in rows], 1)
    return Baseline(
        tuple(
            Ambient(name, int(shape), amplitude[link, shapes[link] == shape].mean(0))
            for link, name in enumerate(layout.link_names)
            for shape in np.unique(shapes[link])
            if shape != NO_SHAPE
        )
    )
