"""Training clips: takes as a model's input, kept on disk so that memory does not grow with them."""

import itertools
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.evaluation.gesture_events import Truth
from stirwave.events import NO_GESTURE

MARGIN_S = 1.0
_LONGEST_S = 12.0  # of a piece of a take with no gesture


@dataclass(frozen=True, slots=True)
class Clip:
    label: str
    # float32 [frames, links, values]. Given a generator, it may draw another view of the take.
    read: Callable[[np.random.Generator | None], np.ndarray]
    frame_rate_hz: float
    span_s: tuple[float, float] | None = None  # of the gesture; None where it fills the clip
    is_measured: bool = True  # False for a bare spectrum, which has no level, noise or quiet
    domain: str = ""

    @property
    def is_gesture(self) -> bool:
        return self.label != NO_GESTURE


class Spool:
    """Arrays in a temporary file that has no name, and goes with its last reader."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, *views: np.ndarray) -> Callable[[np.random.Generator | None], np.ndarray]:
        """`views` have one shape. The reader gives the first, or with a generator any of them."""
        offset = self._file.tell()
        self._file.write(np.stack(views, dtype=np.float32).tobytes())
        self._file.flush()
        return partial(self._read, offset, len(views), views[0].shape)

    def _read(
        self, offset: int, count: int, shape: tuple[int, ...], rng: np.random.Generator | None
    ) -> np.ndarray:
        size = 4 * shape[0] * shape[1] * shape[2]
        offset += size * int(rng.integers(count)) if rng else 0
        return np.frombuffer(os.pread(self._file.fileno(), size, offset), np.float32).reshape(shape)


def cut_take(
    spool: Spool,
    t: np.ndarray,
    views: Sequence[np.ndarray],
    truths: Sequence[Truth],
    rate_hz: float,
) -> Iterator[Clip]:
    """A clip of each gesture with its surroundings, and clips of what lies between them.

    `views` are [links, frames, values] at the times `t`, `rate_hz` frames a second.
    """
    spans = sorted(
        (int(t.searchsorted(x.start)), int(t.searchsorted(x.end)), x.label) for x in truths
    )
    margin, longest = round(MARGIN_S * rate_hz), round(_LONGEST_S * rate_hz)

    def cut(first: int, stop: int, label: str, span_s: tuple[float, float] | None) -> Clip:
        read = spool.keep(*(view[:, first:stop].swapaxes(0, 1) for view in views))
        return Clip(label, read, rate_hz, span_s)

    ends = [0, *(end for _, end, _ in spans)]
    starts = [*(start for start, _, _ in spans), len(t)]
    for (start, end, label), before, after in zip(spans, ends, starts[1:], strict=False):
        first, stop = min(start, max(before, start - margin)), max(end, min(after, end + margin))
        if start < end:
            yield cut(first, stop, label, ((start - first) / rate_hz, (end - first) / rate_hz))
    for first, stop in zip(ends, starts, strict=True):
        if stop - first > (3 * margin if spans else 0):
            first += margin // 2 if first else 0
            edges = np.linspace(first, stop, (stop - first) // longest + 2).astype(int).tolist()
            for piece in itertools.pairwise(edges):
                yield cut(*piece, NO_GESTURE, None)


def thinned(blocks: Iterable[Block | SegmentEnd], share: float) -> Iterator[Block | SegmentEnd]:
    """The same blocks as a slower link would give them, with `share` of the packets."""
    for block in blocks:
        if isinstance(block, Block):
            number = np.arange(block.shape.shape[1])
            kept = np.floor(number * share) > np.floor((number - 1) * share)
            block = replace(block, shape=np.where(kept, block.shape, NO_SHAPE))
        yield block
