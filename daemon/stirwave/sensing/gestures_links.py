"""Which of its links a gesture model can use."""

from dataclasses import dataclass

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT, Shape
from stirwave.inference.binding import BoundModel
from stirwave.layout import Layout

LEAST_RATE_SHARE = 1 / 3
SETTLING_BLOCKS = 4
_RECOVERY = 1.1  # a link at the limit does not come and go
_RATE_BLOCKS = 12
# The card's random phase cancels only between two values of one packet.
_IS_SINGLE = [
    shape.streams * len(shape.antennas) == 1 for shape in map(Shape.from_key, range(SHAPE_COUNT))
]


@dataclass
class _Link:
    index: int
    name: str
    blocks: int = 0  # with packets. The others are gaps, which the model knows
    rate_hz: float = 0.0
    single_share: float = 0.0
    single_shape: int = NO_SHAPE
    is_slow: bool = False


class LinkFitness:
    def __init__(self, layout: Layout, bound: BoundModel) -> None:
        self._links = [_Link(index, layout.links[index].name) for index in bound.links]
        self._trained_hz = bound.model.info.rate_hz or 0

    def step(self, block: Block, alive: np.ndarray) -> list[str]:
        """What is wrong with each link, or an empty string."""
        counts, shapes, heard = block.counts.tolist(), block.shape[:, 0].tolist(), alive.tolist()
        problems = []
        for link in self._links:
            if counts[link.index]:
                self._update(link, counts[link.index], shapes[link.index])
            problems.append(self._problem(link) if heard[link.index] else f"{link.name} is silent")
        return problems

    def _update(self, link: _Link, count: int, shape: int) -> None:
        link.blocks += 1
        share = 1 / min(link.blocks, _RATE_BLOCKS)
        link.rate_hz += share * (count / BLOCK_S - link.rate_hz)
        link.single_share += share * (_IS_SINGLE[shape] - link.single_share)
        if _IS_SINGLE[shape]:
            link.single_shape = shape
        if link.blocks >= SETTLING_BLOCKS:
            least_hz = LEAST_RATE_SHARE * self._trained_hz * (_RECOVERY if link.is_slow else 1)
            link.is_slow = link.rate_hz < least_hz

    def _problem(self, link: _Link) -> str:
        if link.single_share > 0.5:
            shape = Shape.from_key(link.single_shape)
            return f"{link.name} has the shape {shape}, and Doppler needs two antennas or streams"
        if link.is_slow:
            return (
                f"{link.name}'s rate is under a third of the model's {self._trained_hz:g} packets/s"
            )
        return ""
