"""Tells from a model's input shape what it is for, and in which order it wants its axes."""

from collections.abc import Sequence
from dataclasses import dataclass

from stirwave.errors import UserError
from stirwave.features.doppler import BINS
from stirwave.features.rows import ROW_VALUES
from stirwave.inference.metadata import Task

type Size = int | None  # None where the model leaves it free

# After the batch: Time, Links, Bins, Values of a packet, Parts of a complex number, 1 for a
# channel. The first of each task is stirwave's own order.
ORDERS: dict[Task, tuple[str, ...]] = {
    "sen": ("PB", "1PB", "BP"),
    "gesture": ("TLB", "TLB1", "1TLB", "T1LB", "LTB", "LBT", "TBL", "TB"),
    "location": ("TVL", "LTV"),
}
_FIXED = {"B": BINS, "V": ROW_VALUES, "P": 2, "1": 1}
_SHORTEST = 10


@dataclass(frozen=True)
class Axes:
    task: Task
    order: str
    frames: Size
    links: Size

    def permutation(self) -> list[int]:
        """Transposes stirwave's order to the model's, with the axes of size 1 left to a reshape."""
        own = ORDERS[self.task][0]
        letters = sorted(own, key=self.order.find)
        return [0, *(1 + own.index(letter) for letter in letters)]

    def shape(self, order: str) -> list[int]:
        sizes = _FIXED | {"T": self.frames or 0, "L": self.links or 0}
        return [sizes[letter] for letter in order]


def recognise(shape: Sequence[Size], task: Task | None) -> Axes:
    for candidate in [task] if task else ORDERS:
        for order in ORDERS[candidate]:
            if len(order) == len(shape) - 1 and _fits(order, shape[1:]):
                sizes = dict(zip(order, shape[1:], strict=True))
                return Axes(candidate, order, sizes.get("T"), sizes.get("L", 1))
    raise UserError(
        f"the input shape {list(shape)} is not that of a {task or 'known'} model: a gesture model"
        f" takes [batch, time, links, {BINS}, 1], a location model [batch, 90, 90, links] and a SEN"
        f" [batch, 2, {BINS}]"
    )


def _fits(order: str, shape: Sequence[Size]) -> bool:
    if any(_FIXED.get(letter, size) != size for letter, size in zip(order, shape, strict=True)):
        return False
    sizes = dict(zip(order, shape, strict=True))
    frames, links = sizes.get("T"), sizes.get("L")
    # Time is the longer axis, which tells the two apart.
    return frames is None or (frames >= _SHORTEST and frames > (links or 0))
